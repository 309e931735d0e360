"""From the deals' scores to rates, intervals and ratings.

The rotations of one deal share its cards, so they are not independent. The deal is the unit of
every interval here, and its score is the number of rotations won.
"""

import math
from collections.abc import Sequence

import numpy as np

from knockout_env.game import Floats, Ints

from ..reports.results import Adjusted, HeadToHead, Interval, Rating, WinRate

ELO = 400 / math.log(10)
BOOTSTRAPS = 400
ALPHA = 0.05
Z_POWER = 1.96 + 0.84  # to see an effect at the 5% level four times out of five
FIRST_GUESS_DEALS = 8  # what the first guess of the weights counts for
FEWEST_GAINS = 60  # games; with fewer, one that gains much more than the rest is too often missed
MIXTURE = 1.0  # a confidence sequence is tightest once the squared deviations add up to 8 of these


class Scores:
    """The sums of the first powers of the deals' scores."""

    def __init__(self, players: int) -> None:
        self.players = players
        self._sums = np.zeros(4)

    def add(self, scores: Floats | Ints) -> None:
        self._sums += np.vander(scores.astype(float), 4, increasing=True).sum(axis=0)

    @property
    def deals(self) -> int:
        return int(self._sums[0])

    @property
    def rate(self) -> float:
        return float(self._sums[1] / (self.deals * self.players))

    @property
    def variance(self) -> float:
        """Of one deal's rate."""
        _, mean, square, _ = self._sums / self.deals
        spread = float(square - mean**2)
        return spread / self.players**2 if spread > 1e-12 else 0.0

    @property
    def error(self) -> float:
        """The squared standard error of the rate."""
        return self.variance / max(self.deals - 1, 1)

    def interval(self, unseen: float = 1.0) -> Interval:
        """Student's, and longer on the side of the rare large scores.

        Where few deals differ, a low count brings a low variance with it. So that end is the score
        interval's for a variance that grows with the mean, as a count's does. Up to three
        deals in all may have gone another way without showing, each by as much as `unseen`.
        """
        if not self.variance:  # the rule of three: up to 3 deals in all may go another way, unseen
            half_width = min(3 / self.deals, 1.0) * (1 + abs(self.rate))
            return [self.rate - half_width, self.rate + half_width]
        _, mean, square, cube = self._sums / self.deals
        skew = float(cube - 3 * mean * square + 2 * mean**3) / self.players**3 / self.variance
        t = _student(self.deals - 1)
        half_width = max(t * math.sqrt(self.error), 3 * unseen / self.deals / self.players)
        shift = t**2 * skew / self.deals / 2
        longer = abs(shift) + math.hypot(t * math.sqrt(self.error), shift)
        below, above = (
            (half_width, max(half_width, longer))
            if skew > 0
            else (max(half_width, longer), half_width)
        )
        return [self.rate - below, self.rate + above]

    def anytime_half_width(self) -> float:
        """Half of an interval that misses at most 5% of the time, however often it is looked at.

        It is the asymptotic confidence sequence of Waudby-Smith et al. (arXiv 2103.06476).
        """
        spread = self.deals * self.variance + MIXTURE
        return math.sqrt(spread * math.log(spread / MIXTURE / ALPHA**2)) / self.deals


class AdjustedScores(Scores):
    """Scores less a weighted sum of control variates, each of which has a mean of zero.

    A shard's weights are fitted to the shards before it, so they bring in no bias.
    """

    def __init__(self, players: int, guess: Sequence[float]) -> None:
        super().__init__(players)
        self._guess = np.array(guess)
        self._products = np.zeros((len(guess) + 1,) * 2)  # of the controls, and last the score

    def add_less_luck(self, scores: Ints, luck: Floats) -> Floats:
        """`luck` is (deals, controls). Returns the adjusted scores."""
        among = self._products[:-1, :-1]
        with_score = self._products[:-1, -1]
        pull = FIRST_GUESS_DEALS * among.diagonal().mean() / max(self.deals, 1) + 1.0
        weights = np.linalg.solve(
            among + pull * np.eye(len(among)), with_score + pull * self._guess
        )
        adjusted = scores - luck @ weights
        self.add(adjusted)
        columns = np.column_stack([luck, scores - scores.mean()])
        self._products += columns.T @ columns
        return adjusted


def _student(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(freedom, 1), 1 - ALPHA / 2))


def clipped(interval: Sequence[float], lowest: float) -> Interval:
    return [min(max(end, lowest), 1.0) for end in interval]


def win_rate(scores: Scores) -> WinRate:
    """The interval is at least Wilson's, for as many independent games as have the same error."""
    rate = scores.rate
    games = scores.deals * scores.players
    varied = scores.variance > 0
    # If every deal went alike, their spread says nothing.
    worth = rate * (1 - rate) / scores.error if varied else games if 0 < rate < 1 else scores.deals
    pull = _student(scores.deals - 1) ** 2 / worth
    middle = (rate + pull / 2) / (1 + pull)
    half_width = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    low, high = middle - half_width, middle + half_width
    if varied and pull < 0.01:  # Wilson's then leans too little to allow for a few odd deals
        below, above = scores.interval()
        low, high = (min(low, below), high) if below + above < 2 * rate else (low, max(high, above))
    return {
        "win_rate": rate,
        "ci95": clipped([low, high], 0.0),
        "games": games,
        "deals": scores.deals,
        "duplicate_gain": worth / games if varied else None,
    }


def adjusted_rate(scores: Scores, plain: Scores) -> Adjusted:
    low, high = scores.interval() if scores.variance else win_rate(plain)["ci95"]
    error = ((high - low) / 2 / _student(scores.deals - 1)) ** 2
    worth = plain.rate * (1 - plain.rate) / error / (scores.deals * scores.players)
    return {"win_rate": scores.rate, "ci95": clipped([low, high], 0.0), "worth": worth}


def gain_interval(gains: Floats) -> Interval | None:
    """For a mean of games' gains, most of which may be zero. None if they are too few to say."""
    if len(gains) < FEWEST_GAINS:
        return None
    size_is_known = np.count_nonzero(gains) >= FEWEST_GAINS / 2
    scores = Scores(1)
    scores.add(gains)
    return scores.interval(float(np.abs(gains).max()) if size_is_known else 1.0)


def head_to_head(differences: Scores, first: str, second: str) -> HeadToHead:
    difference = differences.rate
    low, high = differences.interval()
    settled = not low <= 0 <= high
    more = None
    if not settled and abs(difference) > 1e-12:
        half_width = difference - low if difference > 0 else high - difference
        times = (Z_POWER * half_width / 1.96 / difference) ** 2
        more = max(math.ceil(differences.deals * (times - 1)), 1) * differences.players
    return {
        "agents": [first, second],
        "difference": difference,
        "ci95": clipped([low, high], -1.0),
        "better": (first if difference > 0 else second) if settled else None,
        "more_games": more,
    }


def half_width_between_runs(differences: Floats, noise: float) -> float:
    """Half of an interval for the runs' spread, given `differences` (one side's runs, the other's).

    It is Welch's with Hsu's degrees of freedom, the smaller side's, which holds for any numbers of
    runs. Each difference is uncertain by `noise`, which is added to the spread: the runs would
    otherwise look alike by luck at one of the many looks. A side of one run is that very agent.
    """
    sides = [side for side in (differences.mean(axis=1), differences.mean(axis=0)) if len(side) > 1]
    if not sides:
        return 0.0
    error = sum((float(side.std(ddof=1)) + noise) ** 2 / len(side) for side in sides)
    return _student(min(map(len, sides)) - 1) * math.sqrt(error)


def ratings(beat: Floats, deals: int) -> dict[int, Rating]:
    """Luce strengths on the Elo scale, by the agents' indices and best first.

    `beat[group, a, b]` counts a's wins with b at the table, in one group of the `deals`. The
    intervals are a Bayesian bootstrap's, in which a deal of a kind never seen is drawn as well.
    """
    import choix

    agents = beat.shape[1]
    rng = np.random.default_rng(0)
    others = (1 - np.eye(agents)) / (agents - 1)
    in_a_deal = max(beat.sum() / deals / agents, 1)  # an agent's wins

    def fit(wins: Floats, start: Floats | None = None) -> Floats:
        options = {"initial_params": start, "max_iter": 10_000, "tol": 1e-5 * agents}
        return np.asarray(choix.ilsr_pairwise_dense(wins, **options))

    def drawn() -> Floats:
        unseen = in_a_deal * np.outer(*rng.exponential(size=(2, agents))) + 0.01
        weights = rng.exponential(size=len(beat))
        return np.asarray(np.tensordot(weights, beat, 1) + others * unseen)

    # Half a win and half a loss keep the rating of an agent that never won finite.
    best = fit(beat.sum(axis=0) + others / 2)
    order = (-best).argsort(kind="stable")
    draws = np.array([fit(drawn(), best) for _ in range(BOOTSTRAPS)])
    # With few groups its spread is too small, and is itself uncertain.
    groups = max(int(beat.any(axis=(1, 2)).sum()), 2)
    widening = _student(groups - 1) / 1.96 * math.sqrt((groups + 1) / (groups - 1))
    draws = ELO * (best + widening * (draws - best))
    low, high = np.percentile(draws, [2.5, 97.5], axis=0)
    leads = np.percentile(-np.diff(draws[:, order], axis=1), 2.5, axis=0)
    return {
        n: {
            "rating": (rating := float(ELO * best[n])),
            "ci95": [min(float(low[n]), rating), max(float(high[n]), rating)],
            "ahead_of_next": ahead,
        }
        for n, ahead in zip(order.tolist(), [*(leads > 0).tolist(), None], strict=True)
    }

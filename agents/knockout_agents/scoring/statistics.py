"""From counts to rates, intervals and ratings.

The rotations of one deal share its cards, so they are not independent. The deal is the unit of
every interval here.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

ELO = 400 / math.log(10)
BOOTSTRAPS = 400
Z_POWER = 1.96 + 0.84  # to see an effect at the 5% level four times out of five


def _mean_and_error(values: NDArray[Any], deals: NDArray[Any]) -> tuple[float, float]:
    """The mean and its squared standard error, where `deals` says how often each value came up."""
    mean = np.average(values, weights=deals)
    return float(mean), float(
        np.average((values - mean) ** 2, weights=deals) / max(deals.sum() - 1, 1)
    )


def _quantile(deals: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(deals - 1, 1), 0.975))


def win_rate(deals: NDArray[np.int64]) -> dict[str, Any]:
    """`deals[k]` is how many deals had k of their rotations won.

    The interval is Wilson's, for as many independent games as would give the same error.
    """
    players, total = len(deals) - 1, int(deals.sum())
    games = total * players
    rate, error = _mean_and_error(np.arange(players + 1) / players, deals)
    varied = np.count_nonzero(deals) > 1  # if every deal went alike, their spread says nothing
    worth = rate * (1 - rate) / error if varied else games if 0 < rate < 1 else total
    pull = _quantile(total) ** 2 / worth
    middle = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return {
        "win_rate": int(deals @ np.arange(players + 1)) / games,
        "ci95": [max(middle - reach, 0.0), min(middle + reach, 1.0)],
        "games": games,
        "deals": total,
        "duplicate_gain": worth / games if varied else None,
    }


def comparison(deals: NDArray[np.int64], first: str, second: str) -> dict[str, Any]:
    """`deals[j, k]`: the first won j rotations among the second's, and the second k among its."""
    players, total = len(deals) - 1, int(deals.sum())
    wins = np.arange(players + 1)
    differences = (wins[:, None] - wins) / players
    difference, error = _mean_and_error(differences, deals)
    if len(np.unique(differences[deals > 0])) > 1:
        reach = _quantile(total) * math.sqrt(error)
    else:  # the rule of three: up to 3 deals in `total` may go another way, unseen so far
        reach = min(3 / total, 1.0) * (1 + abs(difference))
    settled, more = abs(difference) > reach, None
    if not settled and abs(difference) > 1e-12:
        more = max(math.ceil(total * ((Z_POWER * reach / 1.96 / difference) ** 2 - 1)), 1) * players
    return {
        "agents": [first, second],
        "difference": difference,
        "ci95": [max(difference - reach, -1.0), min(difference + reach, 1.0)],
        "better": (first if difference > 0 else second) if settled else None,
        "more_games": more,
    }


def ratings(beat: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Luce strengths on the Elo scale (agents,), and their bootstrap intervals (agents, 2).

    `beat[group, a, b]` counts a's wins with b at the table, in one group of deals.
    """
    import choix

    def fit(wins: NDArray[np.float64]) -> NDArray[np.float64]:
        # Half a win each way keeps the rating of an agent that never won finite.
        prior = 0.5 * (1 - np.eye(len(wins)))
        return np.asarray(ELO * choix.ilsr_pairwise_dense(wins + prior, max_iter=10_000, tol=1e-6))

    rng = np.random.default_rng(0)
    resampled = [fit(rng.choice(beat, len(beat)).sum(axis=0)) for _ in range(BOOTSTRAPS)]
    return fit(beat.sum(axis=0)), np.percentile(resampled, [2.5, 97.5], axis=0).T

"""How often each kind of 95% interval holds the truth: python benchmarks/intervals.py [SEEDS]

The games have a short deck, so that the truth is known exactly.
"""

import sys
from functools import cache

import numpy as np

import knockout_env as ko
from knockout_agents import arena, compare, evaluate, exploit
from knockout_agents.exploiting.local_best_response import chooser_for, play_response
from knockout_agents.scoring.statistics import gain_interval

DECK = {"ranks": 3, "hand_size": 2}
RANDOM, GREEDY, HEURISTIC = map(ko.load_agent, ["random", "greedy", "heuristic"])


class Careless:
    """`greedy`, but for a share of moves made at random, which may differ by seat."""

    speed = "batched"

    def __init__(self, *shares):
        self.shares = np.resize(shares, 7)

    def act(self, view, rng):
        slips = rng.random(len(view)) < self.shares[view.seat]
        return np.where(slips, RANDOM.act(view, rng), GREEDY.act(view, rng))

    def probabilities(self, view):
        share = self.shares[view.seat, None]
        best = np.eye(56)[GREEDY.act(view, None)]
        return share * RANDOM.probabilities(view) + (1 - share) * best


BY_SEAT = Careless(1, 0, 0)


@cache
def truth(*lineup):
    """Each member's win rate, over the rotations."""
    values = []
    for turn in range(len(lineup)):
        profile = [*lineup[-turn:], *lineup[:-turn]]
        seats = exploit(profile, method="exact", **DECK)["seats"]
        values.append(np.roll([seat["value"] for seat in seats], -turn))
    return np.mean(values, axis=0)


def win_rate(lineup, games, adjust=False, team=None):
    def trial(seed):
        options = {"num_players": len(lineup), "adjust": adjust, "team": team, **DECK}
        result = evaluate(lineup[0], list(lineup[1:]), games, seed=seed, **options)
        result = result["team"] if team else result
        return (result["adjusted"] if adjust else result)["ci95"], truth(*lineup)[team or [0]].sum()

    return trial


def lead(first, second):
    return truth(first, second)[0] - truth(second, first)[0]


def head_to_head(first, second, games):
    def trial(seed):
        results = arena([first, second], games, mixed=False, num_players=2, seed=seed, **DECK)
        return results["comparisons"][0]["ci95"], lead(first, second)

    return trial


def rating(first, second, games):
    def trial(seed):
        ranking = arena({"a": first, "b": second}, games, num_players=2, seed=seed, **DECK)[
            "ranking"
        ]
        own = next(r for r in ranking if r["agent"] == "a")
        wins, losses = truth(first, second)
        return own["ci95"], 200 * np.log10(wins / losses)

    return trial


def comparison(first, second):
    def trial(seed):
        result = compare(first, second, games=20_000, margin=0.01, num_players=2, seed=seed, **DECK)
        return result["ci95"], lead(first, second)

    return trial


def runs_compared(*runs):
    """Each run is careless to its own degree, and the two sides are alike on average."""

    def trial(seed):
        rng = np.random.default_rng(seed)
        shares = [rng.normal(0.5, 0.15 * (n > 1), n).clip(0, 1) for n in runs]
        sides = [list(map(Careless, side)) for side in shares]
        options = {"games": 6000 * sum(runs), "num_players": 2, "seed": seed, **DECK}
        return compare(*sides, GREEDY, **options)["ci95"], 0

    return trial


def gain(response, agent, games, players=2):
    """A fixed response is measured as the search's is, since its true gain can be worked out."""

    def trial(seed):
        rng = np.random.default_rng(seed)
        batch = ko.Batch(games, players, seed=seed, **DECK)
        seats = np.arange(games) % players
        choose = chooser_for(response)
        gains = play_response(batch, seats, agent, choose, 16, rng).gains.sum(axis=(1, 2))
        return gain_interval(gains), truth(response, *[agent] * (players - 1))[0] - 1 / players

    return trial


CASES = {
    "A win rate from 8 games": win_rate((RANDOM, GREEDY), 8),
    "A win rate from 40 games, of an agent that plays by seat": win_rate((BY_SEAT, GREEDY), 40),
    "A win rate where few deals differ (400 games)": win_rate((HEURISTIC, GREEDY), 400),
    "A team's win rate from 30 games": win_rate((GREEDY, BY_SEAT, RANDOM), 30, team=[0, 1]),
    "An adjusted win rate from 16 games": win_rate((RANDOM, GREEDY), 16, True),
    "The same from 100, by seat": win_rate((BY_SEAT, GREEDY), 100, True),
    "The same where few deals differ (400 games)": win_rate((HEURISTIC, GREEDY), 400, True),
    "Head to head, where few deals differ (200 games)": head_to_head(HEURISTIC, GREEDY, 200),
    "A rating from 16 games of each kind": rating(RANDOM, GREEDY, 16),
    "A rating where few deals differ (400 of each)": rating(HEURISTIC, GREEDY, 400),
    "`compare`, stopping early, of equal agents": comparison(RANDOM, RANDOM),
    "`compare`, stopping early, by seat": comparison(BY_SEAT, GREEDY),
    "`compare` of equal sides, 2 runs and 1": runs_compared(2, 1),
    "`compare` of equal sides, 2 runs and 4": runs_compared(2, 4),
    "A gain that is truly zero (60 games)": gain(RANDOM, RANDOM, 60),
    "A gain against an agent that plays by seat (60 games)": gain(HEURISTIC, BY_SEAT, 60),
    "The same from 300 games": gain(HEURISTIC, BY_SEAT, 300),
    "A rare gain, with three players (1,500 games)": gain(HEURISTIC, GREEDY, 1500, 3),
}

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 200)
    print("| Interval | Holds the truth |\n|---|---|")
    for name, trial in CASES.items():
        held = [low <= true <= high for (low, high), true in map(trial, seeds)]
        print(f"| {name} | {np.mean(held):.1%} |", flush=True)

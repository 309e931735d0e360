"""Policy-space response oracles (Lanctot et al., arXiv 1711.00832), with the exact oracle.

A population starts with `random`. Each step finds the best mixture of its members, and adds the
exact best response to that. Unlike the paper's, our table of payoffs is exact too, and all the
seats share one population.

    python examples/psro.py
    python examples/psro.py --players 3 --ranks 2 --hand-size 2
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np

import knockout_env as ko
from knockout_agents import Mixture, exploit


def add_payoffs(payoffs, population, rules):
    """`payoffs[line-up]` is its first member's chance to win. One call scores every rotation."""
    for lineup in itertools.product(range(len(population)), repeat=rules["num_players"]):
        if lineup not in payoffs:
            found = exploit([population[member] for member in lineup], method="exact", **rules)
            for seat, figures in enumerate(found["seats"]):
                payoffs[lineup[seat:] + lineup[:seat]] = figures["value"]


def meta_strategy(payoffs, members, players, iterations=20_000):
    """Regret matching against copies of itself. With two players it tends to an equilibrium."""
    table = np.empty((members,) * players)
    for lineup, value in payoffs.items():
        table[lineup] = value
    regrets = np.full(members, 1e-9)
    average = np.zeros(members)
    for iteration in range(iterations):
        weights = regrets / regrets.sum()
        values = table
        for _ in range(players - 1):
            values = values @ weights
        regrets = np.maximum(regrets + values - values @ weights, 1e-12)
        average += iteration * weights
    return np.where(average > 1e-4 * average.sum(), average, 0)  # the rest would only cost time


def psro(rules, steps, target, folder):
    """Returns the last mixture, and its exploitability."""
    population = [ko.load_agent("random")]
    payoffs = {}
    for step in range(1, steps + 1):
        add_payoffs(payoffs, population, rules)
        weights = meta_strategy(payoffs, len(population), rules["num_players"])
        # A member is drawn afresh each round. Were it kept for the game, rivals would learn in
        # round 1 whom they face, and the oracle would no longer be exact.
        mixture = Mixture(population, weights, per="round")
        response = Path(folder) / f"response-{step}.safetensors"
        gain = exploit(mixture, method="exact", out=response, **rules)["gain"]
        print(f"{len(population)} in the population: exploitable by {100 * gain:.3f} points")
        if gain < target:
            break
        population = [*population, ko.load_agent(response)]
    return mixture, gain


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="PSRO with the exact oracle.")
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--hand-size", type=int, default=3)
    parser.add_argument("--steps", type=int, default=20, help="the largest population")
    parser.add_argument("--target", type=float, default=0.005, help="stop below this gain")
    given = parser.parse_args()
    game = {"num_players": given.players, "ranks": given.ranks, "hand_size": given.hand_size}
    with tempfile.TemporaryDirectory() as scratch:
        psro(game, given.steps, given.target, scratch)

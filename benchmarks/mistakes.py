"""Whether the mistakes that `exploit` shows are real: python benchmarks/mistakes.py [SEED]

On short decks each is priced exactly, on the game's tree. In the full game each is played out in
fresh worlds, by code that shares none of the way in which `exploit` measures.
"""

import math
import sys
from functools import cache

import numpy as np

import knockout_env as ko
from knockout_agents import exploit, sample_worlds, weigh_worlds
from knockout_agents.exact.extraction import PolicyExtraction, realization_plan
from knockout_agents.exact.positions import Positions
from knockout_agents.exact.realization import levels_of, payoffs, score_chances
from knockout_agents.exact.rounds import final_chances, rotations, rounds_of, stakes
from knockout_agents.exact.saved_response import state_keys
from knockout_agents.exact.tree import grow
from knockout_env.core import RANKS, lowest, setting_of
from knockout_env.core import layout as at
from knockout_env.formats import mistake_in
from knockout_env.game import game_from

SHORT_DECKS = [
    ("random", ko.Rules(2, 3, ranks=4), {"games": 300, "worlds": 30}),
    ("greedy", ko.Rules(2, 3, ranks=4), {"games": 300, "worlds": 30}),
    ("heuristic", ko.Rules(2, 3, ranks=4), {"games": 300, "worlds": 100}),
    ("champion:any_rules=true", ko.Rules(2, 3, ranks=3), {"games": 300, "worlds": 100}),
    ("heuristic", ko.Rules(3, 3, ranks=3), {"games": 300, "worlds": 100}),
    ("random", ko.Rules(3, 2, "dealer_left", True, 3), {"games": 300, "worlds": 30}),
    ("greedy", ko.Rules(4, 2, ranks=3), {"games": 1000, "worlds": 100}),
    ("greedy", ko.Rules(2, 3, ranks=4), {"games": 2000, "method": "bots"}),
]


class ExactCosts:
    """What a move costs against another, if the agent plays on in every seat."""

    def __init__(self, agent, rules):
        self.rules = rules
        self.agent = PolicyExtraction(ko.load_agent(agent), "the agent", math.inf)
        self.tree = cache(lambda round, turned_up: grow(rules, round, turned_up))
        self.chances = final_chances(rules.num_players)
        for later in rounds_of(rules)[:-1]:
            for round in rotations(later, rules.num_players):
                positions, plan = self.played(round, 0)
                scores = score_chances(positions.tree, plan)
                from_opener = stakes(rules, round, self.chances) @ scores
                self.chances[round] = np.roll(from_opener, round.opener)

    def played(self, round, turned_up):
        players = self.rules.num_players
        suit, rank = divmod(lowest(turned_up), RANKS) if turned_up else (0, None)
        tree = self.tree(rotations(round, players)[-round.opener], turned_up and 1 << rank)
        positions = Positions(self.rules, tree, round, suit)
        return positions, realization_plan(positions, [self.agent] * players)

    def __call__(self, mistake):
        game = mistake.position
        round = setting_of(game.row, 0)
        seat = (game.turn - round.opener) % self.rules.num_players
        positions, plan = self.played(round, game.row[at.TURNED_UP])
        tree = positions.tree
        wins = payoffs(tree, plan, seat, stakes(self.rules, round, self.chances)[seat])
        reach = payoffs(tree, plan, seat, np.ones(tree.scores))
        for level in reversed(levels_of(tree, seat)):
            states = np.arange(len(level.node))
            found = state_keys(positions.view(level, states)) == state_keys(game.view())
            for state in np.flatnonzero(found):
                actions = positions.actions(level, states[[state]])[:, 0].tolist()
                own = actions.index(mistake.plays)
                better = actions.index(mistake.better)
                worth = level.of(wins)[:, state] / level.of(reach)[own, state]
                return worth[better] - worth[own]
            policy = self.agent.probabilities(positions, level, states) * level.copies
            for values in (wins, reach):
                np.add.at(values, level.parent, (policy * level.of(values)).sum(axis=0))
        raise LookupError("the position is not in the tree")


def measured_afresh(mistake, agent, rng, draws=200_000, most=8000):
    """Its cost and the standard error, from whole games. The agent must not mix its moves."""
    view = mistake.position.view()
    worlds = sample_worlds(view, draws, rng)
    worlds = worlds[np.flatnonzero(weigh_worlds(view, worlds, agent, rng, keep=0)[0])[:most]]
    wins = []
    for move in (mistake.plays, mistake.better):
        games = worlds.copy()
        games.step(np.full(len(games), move))
        while not games.done.all():
            games.step(agent.act(games.view(), rng))
        wins.append((games.winner == view.seat[0]).astype(float))
    gained = wins[1] - wins[0]
    return gained.mean(), gained.std() / len(gained) ** 0.5


def mistakes_of(agent, **options):
    records = exploit(agent, **options)["positions"]
    return [mistake_in(record, game_from(record)) for record in records]


def checked_exactly(agent, rules, seed, **work):
    """Each shown mistake, and its true cost."""
    mistakes = mistakes_of(agent, rules=rules, seed=seed, **work)
    return mistakes, np.array(list(map(ExactCosts(agent, rules), mistakes)))


def short_decks(seed=101):
    rows = []
    for agent, rules, work in SHORT_DECKS:
        mistakes, true = checked_exactly(agent, rules, seed, **work)
        said = sum(one.costs for one in mistakes)
        low, high = np.array([one.ci95 for one in mistakes]).T
        counts = len(true), np.sum(true > 1e-9), np.sum((low <= true) & (true <= high))
        game = f"{rules.num_players}, {rules.ranks}, {rules.hand_size}"
        method = work.get("method", "search")
        rows.append([f"`{agent}`", game, method, *map(str, counts), f"{said / true.sum():.1%}"])
    headings = ["Agent", "Players, ranks, cards", "Method", "Shown", "Real", "In their interval"]
    return [*headings, "Said, of the true total"], rows


def full_game(seed=101, agent="champion", games=300, worlds=100):
    mistakes = mistakes_of(agent, games=games, worlds=worlds, seed=seed)[:8]
    rng = np.random.default_rng([seed, 2])
    afresh = [measured_afresh(one, ko.load_agent(agent), rng) for one in mistakes]
    rows = [
        [str(n), f"{100 * one.costs:.1f}", f"{100 * cost:.1f} ± {196 * error:.1f}"]
        for n, (one, (cost, error)) in enumerate(zip(mistakes, afresh, strict=True), 1)
    ]
    totals = sum(one.costs for one in mistakes), sum(cost for cost, _ in afresh)
    rows.append(["All", *(f"{100 * total:.1f}" for total in totals)])
    return [f"Mistake of `{agent}`", "Said, in points", "Afresh"], rows


if __name__ == "__main__":
    for section in (short_decks, full_game):
        headings, rows = section(*map(int, sys.argv[1:]))
        for line in [headings, ["---"] * len(headings), *rows]:
            print(f"| {' | '.join(line)} |", flush=True)
        print()

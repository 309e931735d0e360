"""Whether `expert2`'s chances come true. The function returns a table's headings and rows."""

import numpy as np
from scipy.stats import binomtest

import knockout_env as ko

GAMES = {"champion4": 1000, "heuristic": 500}  # by the rivals, at each table size
PLAYERS = 2, 4
EDGES = 0, 0.2, 0.4, 0.6, 0.8, 0.95, 1
ASKED = 0.25  # of the choices that qualify, until a game has had one


def said_and_survived(rivals, players, games, seed=101):
    """Seat 0 plays like `champion4`. It asks once in a game, at a choice when it has no trick."""
    adviser, ours, theirs = map(ko.load_agent, ["expert2", "champion4", rivals])
    rng = np.random.default_rng(seed)
    batch = ko.Batch(games, players, seed=seed)
    said = np.full(games, np.nan)
    rounds = np.zeros(games, int)
    while not batch.done.all():
        view = batch.view()
        actions = np.where(view.seat == 0, ours.act(view, rng), theirs.act(view, rng))
        in_danger = (view.seat == 0) & (view.tricks[:, 0] == 0)
        qualifies = in_danger & (view.action_mask().sum(axis=1) > 1) & np.isnan(said)
        # Late rounds are the dangerous ones, so a game's first round is mostly passed over.
        asked = np.flatnonzero(qualifies & (rng.random(games) < ASKED * view.round / 2))
        survive, _ = adviser.chances(view[asked], rng)
        said[asked] = survive[np.arange(len(asked)), actions[asked]]
        rounds[asked] = view.round[asked]
        batch.step(actions)
    survived = batch.knockout_round[:, 0] != rounds
    return said[rounds > 0], survived[rounds > 0]


def calibration():
    rows = []
    for rivals, games in GAMES.items():
        found = [said_and_survived(rivals, players, games) for players in PLAYERS]
        said, survived = map(np.concatenate, zip(*found, strict=True))
        bins = np.digitize(said, EDGES[1:-1])
        for n in np.unique(bins):
            outcomes = survived[bins == n]
            low, high = binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci(method="wilson")
            band = f"{EDGES[n]:.0%} to {EDGES[n + 1]:.0%}"
            came_true = f"{outcomes.mean():.0%} ({low:.0%} to {high:.0%})"
            mean = f"{said[bins == n].mean():.0%}"
            rows.append([f"`{rivals}`", band, f"{len(outcomes):,}", mean, came_true])
    return ["Rivals", "It said", "Positions", "On average", "Survived"], rows

"""The steps of a replay, before a browser draws them."""

import numpy as np
import pytest
from advisers import Explained, Scores
from helpers import random_game, start

from knockout_agents import GreedyAgent, RandomAgent
from knockout_env.game import game_from
from knockout_env.render.steps import steps_of


@pytest.mark.parametrize("seed", range(6))
def test_each_step_shows_one_round_and_no_card_twice(seed):
    game = game_from(random_game(seed, num_players=2 + seed, dogs_life=seed % 2 == 1).record())
    steps = steps_of(game, "ABCDEFG"[: 2 + seed], {})
    assert len(steps) == len(game.deals) + sum(map(len, game.moves))
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        seats = step.scene.seats
        cards = [card for seat in seats for card in [*seat.hand, seat.played] if card in range(52)]
        assert len(cards) == len(set(cards))
        if not following or following.scene.round > step.scene.round:
            assert sum(seat.tricks for seat in seats) == 8 - step.scene.round
            assert (step.scene.trick_is_over, step.played_next) == (True, None)


def test_advice_says_what_its_figures_are():
    scores = np.arange(56) / 100
    advisers = {"a": Explained(scores), "b": Scores(scores), "c": RandomAgent(), "d": GreedyAgent()}
    game = game_from(start(["2C 3C AC", "2H 3H 4H"]).record())
    assert [(one.meaning, one.figures) for one in steps_of(game, "AB", advisers)[0].advice] == [
        ("chance to win the game", [(0, 0), (1, 0.01), (12, 0.12)]),
        ("its own score for the move", [(0, 0), (1, 0.01), (12, 0.12)]),
        ("how often it makes the move", [(0, 1 / 3), (1, 1 / 3), (12, 1 / 3)]),
        ("how often it makes the move in 100 tries", [(0, 0), (1, 0), (12, 1)]),
    ]


def test_advice_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"mine: preferences\(\) must have shape \(games, 56\)"):
        steps_of(game_from(random_game(0).record()), "ABCD", {"mine": Scores([0.5, 0.5])})

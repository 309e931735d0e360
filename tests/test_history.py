"""The order of play, wherever a view can come from."""

import copy
import pickle

import numpy as np
import pytest
from helpers import BACKENDS, HOUSE_RULES, label, midgame, play, random_game, start

import knockout_env as ko
from knockout_agents import Bot, sample_worlds
from knockout_env.formats.typed_position import view_from_notes


def told(view, game=0):
    """One game's history, as in "0:2H 1:3H"."""
    pairs = zip(view.history_seats[game], view.history[game], strict=True)
    return " ".join(f"{seat}:{ko.Move(action)}" for seat, action in pairs if action >= 0)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rules", HOUSE_RULES, ids=label)
@pytest.mark.parametrize("autoreset", [False, True])
def test_history_is_every_move_of_this_game_and_who_made_it(backend, rules, autoreset):
    batch = ko.Batch(6, 3, seed=0, backend=backend, autoreset=autoreset, **rules)
    rng, view = np.random.default_rng(0), batch.view()
    actions, seats = np.full((2, *view.history.shape), -1)
    for _ in range(view.history.shape[1] + 10):
        chosen, games = batch.random_actions(rng), np.flatnonzero(~batch.done)
        made = games, (actions[games] >= 0).sum(axis=1)
        actions[made], seats[made] = chosen[games], batch.current_player[games]
        dealt_again = batch.step(chosen)[1] & autoreset
        actions[dealt_again] = seats[dealt_again] = -1
        view = batch.view()
        assert (view.history == actions).all()
        assert (view.history_seats == seats).all()
    assert view.history.dtype == view.history_seats.dtype == np.int8


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b)), lambda b: b[:]]
)
def test_a_copy_has_the_history_and_goes_on_alone(clone):
    batch = midgame(3, 40)
    view, twin = batch.view(), clone(batch)
    before = told(view, 2)
    twin.step(twin.random_actions(np.random.default_rng(0)))
    assert told(twin.view(), 2).rsplit(" ", 1)[0] == before == told(batch.view(), 2)
    batch.step(batch.random_actions(np.random.default_rng(1)))
    assert told(clone(view), 2) == told(view[2]) == before


def test_a_reset_and_a_forfeit_leave_nothing_behind():
    batch = midgame(2, 3, illegal_action="forfeit")
    before = told(batch.view())
    with pytest.warns(UserWarning, match="forfeited"):
        batch.step([52, 52])
    assert told(batch.view()) == before
    batch.reset()
    assert told(batch.view()) == ""


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_envs_and_records_tell_the_history_that_a_batch_does(backend):
    env = random_game(3, 60, backend=backend, dogs_life=True)
    batch = ko.Batch(1, seed=[3], dogs_life=True)
    for action in env.view().history[0, :60]:
        batch.step([action])
    assert told(env.view()) == told(batch.view()) == told(ko.env_from_record(env.record()).view())
    assert (
        told(ko.env_from_record(env.record(), 35).view()).split() == told(env.view()).split()[:35]
    )

    single = ko.OneSeatEnv(backend=backend)
    single.reset(seed=1)
    for _ in range(9):
        single.step(single.action_masks().argmax())
    assert told(single.view()) == told(ko.env_from_record(single.record()).view()) != ""


def test_sampled_worlds_have_the_history_of_their_own_game():
    view = midgame(2, 33).view()
    worlds = sample_worlds(view, 3, np.random.default_rng(0))
    assert [told(worlds.view(), n) for n in range(6)] == [told(view, n // 3) for n in range(6)]
    worlds.step(actions := worlds.random_actions(np.random.default_rng(0)))
    assert told(worlds.view(), 5) == f"{told(view, 1)} {view.seat[1]}:{ko.Move(actions[5])}"


@pytest.mark.parametrize("position", [{}, {"caller": 0}])
def test_a_game_from_a_position_starts_with_no_history(position):
    env = start(["AS 2H", "3H 4H"], position=position)
    assert told(env.view()) == ""
    assert told(play(env, "2H 3H 4H").view()) == "0:2H 1:3H 1:4H"
    assert told(ko.Batch.from_records(env.record()).view()) == "0:2H 1:3H 1:4H"


def test_a_typed_position_keeps_its_order():
    view = view_from_notes("players: 3\ntrumps: H\nhand: QS TH 4D\nplayed: AC 7C 2H KD 9D")
    assert told(view) == "0:H 0:AC 1:7C 2:2H 2:KD 0:9D"


def test_a_bot_gets_the_history_as_text():
    class Listener(Bot):
        def choose(self, turn):
            self.heard = turn.history, turn.history_seats
            return turn.legal[0]

    bot, env = Listener(), play(start(["AS 2H", "3H 4H"], trump=None), "S 2H 3H")
    bot.act(env.view(), np.random.default_rng(0))
    assert bot.heard == (["S", "2H", "3H"], [0, 0, 1])


def test_history_holds_no_trace_of_hidden_cards():
    one = play(start(["AS 2H 5D", "3H 4H 9C"], seed=1), "2H 3H 9C")
    other = play(start(["AS 2H 5D", "3H KD 9C"], seed=2), "2H 3H 9C")
    assert pickle.dumps(one.view()) == pickle.dumps(other.view())

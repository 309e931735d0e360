import copy
import pickle
from collections import UserList, deque
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import BACKENDS, HOUSE_RULES, label, midgame, play_randomly, random_game, start

import knockout_env as ko

both_backends = pytest.mark.parametrize("backend", BACKENDS)


def snapshot(batch):
    return batch.observe().tobytes(), batch.action_mask().tobytes(), batch.seeds.tobytes()


def trace(batch, steps):
    rng, seen = np.random.default_rng(0), []
    for _ in range(steps):
        rewards, done = batch.step(batch.random_actions(rng))
        seen.append(hash((snapshot(batch), rewards.tobytes(), done.tobytes())))
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("rules", HOUSE_RULES, ids=label)
def test_backends_agree_through_auto_resets(rules):
    numpy, numba = (ko.Batch(50, seed=1, autoreset=True, backend=b, **rules) for b in BACKENDS)
    assert trace(numpy, 400) == trace(numba, 400)


@pytest.mark.slow
def test_chunks_and_threads_change_nothing():
    options = [{"backend": "numpy"}, {"backend": "numba"}, {"backend": "numba", "threads": 3}]
    traces = [
        trace(ko.Batch(50_001, 2, seed=1, autoreset=True, hand_size=2, **o), 9) for o in options
    ]
    assert traces[0] == traces[1] == traces[2]


@both_backends
def test_auto_reset_deals_the_game_that_the_env_deals_next(backend):
    batch, rng = ko.Batch(1, seed=[5], autoreset=True, backend=backend), np.random.default_rng(0)
    while not batch.step(batch.random_actions(rng))[1][0]:
        pass
    env = random_game(5, moves=0)
    env.reset()
    assert batch.seeds[0] == env.record()["seed"] != 5
    assert (batch.observe()[0] == env.last()[0]["observation"]).all()
    assert (batch.action_mask()[0] == env.last()[0]["action_mask"]).all()


def test_batches_with_neighbouring_seeds_share_no_games():
    assert len({*ko.Batch(50_000, seed=0).seeds, *ko.Batch(50_000, seed=1).seeds}) == 100_000


def test_a_seat_gets_the_same_cards_whatever_was_played_before():
    hands = {}
    for way in range(20):
        game = play_randomly(random_game(9, moves=0), seed=way).record()
        for number, dealt in enumerate(game["rounds"]):
            for seat, hand in enumerate(dealt["hands"]):
                assert not hand or hands.setdefault((number, seat), hand) == hand
    assert len(hands) > 12


@both_backends
def test_a_finished_game_pays_nothing_and_ignores_its_action(backend):
    batch = midgame(5, steps=200, backend=backend)
    before, (rewards, done) = snapshot(batch), batch.step([-1, 0, 55, 99, 2**40])
    assert done.all()
    assert not rewards.any()
    assert not batch.action_mask().any()
    assert snapshot(batch) == before


@both_backends
@pytest.mark.parametrize("bad", [-1, 56, 57, 64, 2**62, -(2**63), 3.5, float("nan"), "QS", None])
@pytest.mark.parametrize("policy", ["raise", "forfeit"])
def test_what_is_not_an_action_is_refused_and_no_game_changes(backend, bad, policy):
    batch = midgame(8, backend=backend, illegal_action=policy)
    before, actions = snapshot(batch), batch.random_actions(np.random.default_rng(0)).tolist()
    with pytest.raises(ko.IllegalActionError):
        batch.step([*actions[:-1], bad])
    assert snapshot(batch) == before


@pytest.mark.parametrize("actions", [3, [0] * 7, [[0]] * 8, [[0], [0, 1]], [True] * 8])
def test_actions_of_the_wrong_shape_or_type_are_refused(actions):
    with pytest.raises(ko.IllegalActionError, match="actions must"):
        ko.Batch(8).step(actions)


@both_backends
def test_the_mask_is_exactly_the_accepted_actions(backend):
    batch = ko.Batch(1, 3, seed=4, backend=backend, autoreset=True, dogs_life=True, hand_size=4)
    rng = np.random.default_rng(0)
    for _ in range(120):
        for action, allowed in enumerate(batch.action_mask()[0]):
            if allowed:
                batch.copy().step([action])
            else:
                with pytest.raises(
                    ko.IllegalActionError, match=f"player_{batch.current_player[0]}"
                ):
                    batch.step([action])
        batch.step(batch.random_actions(rng))


@both_backends
def test_a_forfeit_ends_only_its_own_game_and_warns_once(backend):
    batch = ko.Batch(3, seed=0, backend=backend, illegal_action="forfeit")
    actions, offender = batch.random_actions(np.random.default_rng(0)), batch.current_player[1]
    actions[1] = 52
    with pytest.warns(UserWarning, match="game 1: .* trumps are already set") as warned:
        (rewards, done), flags, _ = batch.step(actions), batch.forfeited, batch.step([52] * 3)
    assert len(warned) == 1
    assert done.tolist() == flags.tolist() == [False, True, False]
    assert rewards[1] == pytest.approx([-1 / 3 if s == offender else 1 / 9 for s in range(4)])


@both_backends
def test_random_actions_are_uniform(backend):
    batch = ko.Batch(70_000, seed=[1] * 70_000, backend=backend)
    counts = np.bincount(batch.random_actions(np.random.default_rng(0)), minlength=56)
    assert counts == pytest.approx(10_000 * batch.action_mask()[0].astype(int), rel=0.04)


@both_backends
def test_observations_come_in_any_dtype_and_buffer(backend):
    batch = midgame(backend=backend)
    plain, wide = batch.observe(), np.full((200, 2 * 616), 9, np.int8)
    assert plain.dtype == np.int8
    assert batch.observe(dtype=np.float32).dtype == np.float32
    for out in (np.full(plain.shape, 9, np.int8), np.ones(plain.shape), wide[:, ::2]):
        assert batch.observe(out=out) is out
        assert (out == plain).all()
    assert (batch.view().observe() == plain).all()
    for bad in ({"out": wide}, {"dtype": bool}, {"out": plain, "dtype": float}, {"out": []}):
        with pytest.raises(ValueError, match=r"out|dtype"):
            batch.observe(**bad)


@both_backends
def test_returned_arrays_belong_to_the_caller(backend):
    batch, rng = ko.Batch(20, seed=0, backend=backend, autoreset=True), np.random.default_rng(0)
    view = batch.view()
    kept = [batch.observe(), batch.action_mask(), batch.seeds, batch.current_player, view.hand]
    kept += batch.step(batch.random_actions(rng))
    copies = copy.deepcopy(kept)
    trace(batch, 150)
    assert all((array == twin).all() for array, twin in zip(kept, copies, strict=True))
    assert (view.observe() == kept[0]).all()


@both_backends
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))]
)
def test_a_copy_plays_on_identically(backend, clone):
    batch = midgame(10, backend=backend, autoreset=True, reward="rank")
    assert trace(clone(batch), 150) == trace(batch, 150)


def test_a_view_names_what_the_observation_holds():
    view = midgame(num_players=5, steps=43, dogs_life=True).view()
    seen, seats = view.observe(), (view.seat[:, None] + np.arange(5)) % 5
    games = np.arange(len(view))[:, None]

    def field(name, width):
        return seen[:, ko.OBSERVATION_LAYOUT[name]].reshape(len(view), -1, width)

    for name in ("hand", "turned_up", "trick"):
        assert (field(name, 52)[:, 0] == getattr(view, name)).all()
    for name, width in {"played": 52, "voids": 4, "tricks": 1, "alive": 1, "dogs": 1}.items():
        assert (
            field(name, width)[:, :5] == getattr(view, name)[games, seats].reshape(-1, 5, width)
        ).all()
    for name in ("leader", "winning", "caller"):
        assert (field(name, 7)[:, 0, :5] == (seats == getattr(view, name)[:, None])).all()
    for name in ("trump", "led"):
        assert (field(name, 4)[:, 0] == (np.arange(4) == getattr(view, name)[:, None])).all()
    for name in ("round", "hand_size"):
        assert (field(name, 1).ravel() == getattr(view, name)).all()
    assert (view[3].hand == view.hand[[3]]).all()


def test_a_view_holds_no_trace_of_hidden_cards_or_the_seed():
    one, other = start(["AS 2H", "3H 4H"], seed=1), start(["AS 2H", "KD QC"], seed=2)
    assert pickle.dumps(one.view()) == pickle.dumps(other.view())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"games": 0}, "games must be from 1"),
        ({"games": 10**9}, "4,194,304"),
        ({"num_players": 8}, "num_players must be from 2 to 7"),
        ({"num_players": 2.5}, "whole number"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**63}, "seed must be"),
        ({"seed": "7"}, "seed must be"),
        ({"seed": [1, 2]}, "one for each"),
        ({"seed": np.array([1, -2, 3])}, "seed must be"),
        ({"backend": "jax"}, "'numpy' or 'numba'"),
        ({"reward": "points"}, "'win', 'rank', 'tricks' or a function"),
        ({"dog_life": True}, "did you mean 'dogs_life'"),
        ({"dogs_life": "no"}, "False or True"),
        ({"lead": "left"}, "dealer_left"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        ko.Batch(**{"games": 3} | options)


@both_backends
@pytest.mark.parametrize("games", [2, -1, [3, 0, 3], slice(1, 4), np.arange(5) % 2 == 0])
def test_some_games_make_a_batch_that_plays_on_alone(backend, games):
    batch = midgame(5, backend=backend, autoreset=True, reward="rank")
    before, part, chosen = snapshot(batch), batch[games], np.atleast_1d(np.arange(5)[games])
    whole, paid = batch.copy(), 0
    for _ in range(100):
        assert (part.observe() == whole.observe()[chosen]).all()
        rewards = part.step(part.action_mask().argmax(axis=1))[0]
        assert (rewards == whole.step(whole.action_mask().argmax(axis=1))[0][chosen]).all()
        paid += rewards.any()
    assert paid
    assert snapshot(batch) == before
    with pytest.raises(IndexError):
        batch[5]


def test_games_are_replaced_by_copies():
    batch, other = midgame(4), midgame(2, 40, seed=1)
    expected = np.concatenate([other.encode("history"), batch.encode("history")])[[1, 3, 1, 0]]
    batch[[3, 0]] = other
    batch[2] = other[1]
    other.reset()
    assert (batch.encode("history") == expected).all()
    for wrong, cause in ((ko.Batch(3, 2), "only by a Batch with"), (other, "cannot replace 3")):
        with pytest.raises(ValueError, match=cause):
            batch[:3] = wrong


@both_backends
def test_a_step_can_leave_games_as_they_are(backend):
    batch, where = midgame(4, backend=backend), np.array([True, False, False, True])
    actions, still, moved = batch.action_mask().argmax(axis=1), batch.copy(), batch.copy()
    moved.step(actions)
    batch.step(np.where(where, actions, 99), where)
    assert snapshot(batch[where]) == snapshot(moved[where])
    assert snapshot(batch[~where]) == snapshot(still[~where])
    with pytest.raises(ValueError, match="where must be booleans"):
        batch.step(actions, [0, 3])


def test_any_seat_can_look_and_only_the_one_on_turn_can_move():
    env = random_game(2, 50)
    batch = ko.Batch.from_records([env.record()] * 2)
    assert batch.alive[0].tolist() == [not info["place"] for info in env.infos.values()]
    for seat, agent in enumerate(env.possible_agents):
        view = batch.view([1], seat)
        assert (view.observe()[0] == env.observe(agent)["observation"]).all()
        assert view.action_mask().any() == (agent == env.agent_selection)
    with pytest.raises(ValueError, match="seat must be from 0 to 3"):
        batch.view(seat=4)


def test_a_reset_deals_from_a_seed_or_else_the_games_that_follow():
    batch, env = midgame(3), ko.env()
    batch.reset(7)
    assert snapshot(batch) == snapshot(ko.Batch(3, seed=7))
    env.reset(seed=batch.seeds[2])
    env.reset()
    batch.reset()
    assert batch.seeds[2] == env.record()["seed"]


@pytest.mark.parametrize("move", [None, 9, [0, 30, 31], np.array([5, 40, 0])])
def test_records_become_a_batch_at_any_move(move):
    records = [random_game(seed, dogs_life=True).record() for seed in range(3)]
    records[1]["seed"] = None
    batch = ko.Batch.from_records(iter(records), move=move, reward="tricks")
    moves = np.broadcast_to(move, 3)
    records[1]["seed"] = int(batch.seeds[1])
    envs = [
        ko.env_from_record(*given, reward="tricks") for given in zip(records, moves, strict=True)
    ]
    while not batch.done.all():
        actions, playing = batch.action_mask().argmax(axis=1), np.flatnonzero(~batch.done)
        rewards = batch.step(actions)[0]
        for game in playing:
            envs[game].step(actions[game])
            assert rewards[game].tolist() == list(envs[game].rewards.values())
    assert (batch.view().history == [env.view().history[0] for env in envs]).all()
    assert batch.winner.tolist() == [env.record()["winner"] for env in envs]


@pytest.mark.parametrize(
    ("players", "options", "cause"),
    [
        ([], {}, "at least one record"),
        ([4, 3], {}, "record 2 has Rules.num_players=3"),
        ([4, 4], {"move": [1]}, "one for each of the 2 records"),
        ([4, 4], {"move": [1, 6]}, "record 2: move must be from 0 to 5"),
        ([4], {"move": 1.5}, "whole number"),
        ([4], {"hand_size": 3}, "the record sets the rules"),
        ([4], {"seed": 3}, "its own seed"),
    ],
)
def test_records_that_make_no_batch_are_named(players, options, cause):
    records = [random_game(0, 5, num_players=n).record() for n in players]
    with pytest.raises(ValueError, match=cause):
        ko.Batch.from_records(records, **options)


def test_numpy_values_serve_as_options():
    rules = ko.Batch(1, np.int8(3), dogs_life=np.True_, lead=np.str_("caller")).rules
    assert repr(rules) == repr(ko.Rules(3, dogs_life=True))


def test_each_game_can_be_seen_from_its_own_seat():
    batch, seats = midgame(8), np.arange(8, dtype=np.uint8) % 4
    each = [batch.view(game, int(seat)).encode("moves")[0] for game, seat in enumerate(seats)]
    assert (batch.view(seat=seats).encode("moves") == each).all()
    assert (batch.encode("moves", seats.tolist()) == each).all()
    assert batch.view([5, 2], seat=[1, 3]).seat.tolist() == [1, 3]
    for wrong in ([0, 1], seats + 1, seats / 1, [seats], "1"):
        with pytest.raises(ValueError, match="seat must be"):
            batch.view(seat=wrong)


@both_backends
@pytest.mark.parametrize("rules", [{"num_players": 2}, {"num_players": 7, "dogs_life": True}])
def test_the_state_of_each_game_is_that_of_the_pettingzoo_env(backend, rules):
    batch = ko.Batch(3, seed=[5, 6, 7], backend=backend, hand_size=3, **rules)
    envs = [ko.env(backend="numpy", hand_size=3, **rules) for _ in batch.seeds]
    for env, seed in zip(envs, batch.seeds, strict=True):
        env.reset(seed=int(seed))
    rng = np.random.default_rng(0)
    while not batch.done.all():
        actions = batch.random_actions(rng)
        for game in np.flatnonzero(~batch.done):
            envs[game].step(actions[game])
        batch.step(actions)
        expected = np.array([env.state() for env in envs])
        np.testing.assert_array_equal(batch.state(), expected, strict=True)


def shared(kind, *contents):
    """A list or a dict behind a proxy's methods, as process pools and settings libraries give."""
    methods = ["__len__", "__getitem__", "__iter__", "__contains__"]
    methods += ["index", "count"] if kind is list else ["keys", "get"]
    held = kind(*contents)
    return type("Proxy", (), {name: getattr(held, name) for name in methods})()


@pytest.mark.parametrize("wrap", [deque, UserList, pd.Series, partial(shared, list)])
def test_another_librarys_list_serves_as_a_list(wrap):
    batch = ko.Batch(2, seed=wrap([5, 6]))
    assert batch.seeds.tolist() == [5, 6]
    assert batch.view(wrap([1, 0]), seat=wrap([2, 3])).seat.tolist() == [2, 3]

    record = random_game(0, hand_size=2).record() | {"players": list("ABCD")}
    wrapped = shared(dict, record | {key: wrap(record[key]) for key in ("rounds", "players")})
    assert ko.env_from_record(wrapped).record()["rounds"] == record["rounds"]
    ko.save_records("game.json", wrapped)
    assert ko.load_records("game.json") == [record]


@pytest.mark.parametrize("scalar", [np.array, lambda value: np.array(value)[()]])
def test_an_arrays_scalar_serves_as_a_plain_value(scalar):
    rules = {"num_players": 3, "lead": "dealer_left", "dogs_life": True}
    batch = ko.Batch(scalar(2), **{name: scalar(value) for name, value in rules.items()})
    assert repr(batch.rules) == repr(ko.Rules(**rules))

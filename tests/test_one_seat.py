"""The Gymnasium env, its vector env and the Stable-Baselines3 VecEnv."""

import copy
import json
import pickle
from functools import partial
from pathlib import Path

import episodes
import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import HOUSE_RULES, SAMPLES, TABLES, label
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common import env_checker
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecMonitor,
    VecVideoRecorder,
)

import knockout_env as ko
from knockout_agents import GreedyAgent, Mixture
from knockout_train import WhistVecEnv

ID = "knockout_env:KnockoutWhist-v0"


def any_legal(masks, rng):
    return (masks * rng.random(np.shape(masks))).argmax(axis=-1)


def finish(env, seed=0):
    rng, steps = np.random.default_rng(seed), []
    while not steps or not steps[-1][2]:
        steps.append(env.step(any_legal(env.unwrapped.action_masks(), rng)))
    return steps


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*forfeited")
@pytest.mark.parametrize("rules", HOUSE_RULES, ids=label)
def test_the_checkers_pass(rules):
    check_env(gymnasium.make(ID, opponents="random", **rules).unwrapped)
    env_checker.check_env(gymnasium.make(ID, **rules))


@pytest.mark.slow
@pytest.mark.parametrize("reward", ["win", "rank", "tricks"])
def test_an_episode_is_seat_0s_part_of_the_aec_game(reward):
    env = gymnasium.make(ID, num_players=5, reward=reward, dogs_life=True)
    for seed in range(15):
        env.reset(seed=seed)
        steps = finish(env)
        record = env.unwrapped.record()
        aec = ko.env_from_record(record)
        first_move = -record["rounds"][0]["leader"] % 5
        returns = ko.record_arrays(record, reward)[3]
        assert sum(step[1] for step in steps) == pytest.approx(returns[first_move])
        assert (steps[-1][0] == aec.observe("player_0")["observation"]).all()
        assert steps[-1][4]["place"] == aec.infos["player_0"]["place"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_the_vector_env_equals_single_envs_step_for_step(mode):
    options = {"num_players": 3, "dogs_life": True, "reward": "rank"}
    native = gymnasium.make_vec(ID, 6, autoreset_mode=mode, **options)
    singles = gymnasium.make_vec(ID, 6, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, ko.OneSeatVectorEnv)
    assert native.metadata["autoreset_mode"] == mode
    assert data_equivalence(native.reset(seed=3), singles.reset(seed=3), exact=True)
    rng, endings = np.random.default_rng(0), 0
    for _ in range(120):
        actions = any_legal(native.action_masks(), rng)
        ours, theirs = native.step(actions), singles.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        endings += ours[2].sum()
        if mode == AutoresetMode.DISABLED and ours[2].any():
            seen = [envs.reset(options={"reset_mask": ours[2]})[0] for envs in (native, singles)]
            assert (seen[0] == seen[1]).all()
    assert endings > 12


def test_the_sb3_vec_env_equals_single_envs_step_for_step():
    native, singles = WhistVecEnv(6, seed=3), DummyVecEnv([partial(gymnasium.make, ID)] * 6)
    singles.seed(3)
    assert (native.reset() == singles.reset()).all()
    rng, endings = np.random.default_rng(0), 0
    for _ in range(100):
        masks = native.env_method("action_masks")
        assert np.array_equal(masks, singles.env_method("action_masks"))
        actions = any_legal(np.stack(masks), rng)
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), singles.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        for table in np.flatnonzero(ours[2]):
            endings += 1
            for key in ("terminal_observation", "place", "TimeLimit.truncated"):
                assert np.array_equal(our_infos[table][key], their_infos[table][key])
    assert endings > 12


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["native", "dummy", pytest.param("subproc", marks=pytest.mark.release)]
)
def test_masks_reach_maskable_ppo_in_training_and_evaluation(kind):
    makers = [partial(gymnasium.make, ID, illegal_action="raise")] * 2
    envs = {
        "native": lambda: WhistVecEnv(2, illegal_action="raise"),
        "dummy": lambda: DummyVecEnv(makers),
        "subproc": lambda: SubprocVecEnv(makers, start_method="spawn"),
    }[kind]()
    envs = VecMonitor(envs)
    model = MaskablePPO("MlpPolicy", envs, n_steps=64, n_epochs=1, seed=0).learn(128)
    returns, _ = evaluate_policy(model, envs, 6, return_episode_rewards=True)
    envs.close()
    assert {round(float(value), 2) for value in returns} <= {1, -0.33}


@pytest.mark.filterwarnings("ignore:.*forfeited")
@pytest.mark.parametrize("name", episodes.CASES)
def test_seeded_episodes_are_those_of_release_2_0(name):
    expected = json.loads((SAMPLES / "episodes-2.0.json").read_text())[name]
    assert [episodes.checksum(tables, **episodes.CASES[name]) for tables in (0, 12)] == expected


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*forfeited")
@pytest.mark.parametrize("name", ["line-up", "team"])
def test_seeded_episodes_are_the_same_without_numba(name):
    expected = json.loads((SAMPLES / "episodes-2.0.json").read_text())[name]
    options = episodes.CASES[name] | {"backend": "numpy"}
    assert [episodes.checksum(tables, **options) for tables in (0, 12)] == expected


@pytest.mark.slow
@pytest.mark.parametrize("rules", TABLES, ids=label)
def test_the_compiled_path_equals_asking_each_opponent_and_stepping_the_batch(rules):
    rng, players = np.random.default_rng(TABLES.index(rules)), rules["num_players"]
    options = rules | {
        "opponents": str(rng.choice(["greedy", "heuristic"])),
        "reward": str(rng.choice(["win", "rank", "tricks"])),
        "seat": [0, None, players - 1][rng.integers(3)],
        "team": [0, *range(1, players, 2)][: rng.integers(1, 4)],
    }
    quick, general = (ko.OneSeatVectorEnv(32, **options) for _ in range(2))
    general._tables._standing.is_compiled = False
    assert quick._tables._rule
    assert data_equivalence(quick.reset(seed=0), general.reset(seed=0), exact=True)
    for _ in range(30):
        actions = any_legal(quick.action_masks(), rng)
        step = quick.step(actions)
        assert data_equivalence(step, general.step(actions), exact=True)
        batch, seats = quick._tables.batch, (np.arange(32), quick._tables.learner)
        assert (step[2] == batch.done | ~batch.alive[seats]).all()
        assert (step[4]["place"] == batch.places[seats] * step[2]).all()
    assert (batch.view().history == general._tables.batch.view().history).all()


def test_a_bot_whose_act_is_replaced_is_asked_for_its_moves():
    class Subclass(GreedyAgent):
        speed = "compiled"

        def act(self, view, rng):
            return counted.act(view, rng)

    counted, patched = Counting(), GreedyAgent()
    patched.act = lambda view, rng: counted.act(view, rng)
    for opponent in (Subclass(), patched):
        env = ko.OneSeatEnv(2, opponent, hand_size=1)
        counted.moves = 0
        env.reset(seed=0)
        finish(env)
        assert counted.moves == 1


def test_opponents_that_have_left_no_longer_slow_the_env():
    envs = ko.OneSeatVectorEnv(3, opponents="random")
    envs.reset(seed=0)
    envs.set_opponents("heuristic")
    assert not envs._tables._rule
    envs.reset()
    assert envs._tables._rule


def test_after_an_opponent_fails_the_learners_action_is_not_played_for_it():
    class FailsOnce:
        failed = False

        def act(self, view, rng):
            if not self.failed:
                self.failed = True
                raise KeyboardInterrupt
            return view.action_mask().argmax(axis=1)

    env = ko.OneSeatEnv(2, FailsOnce())
    env.reset(options={"position": {"hands": ["AS 2H", "2S 3H"], "trump": "S", "leader": 0}})
    with pytest.raises(KeyboardInterrupt):
        env.step(ko.Move("AS").id)
    assert not env.step(ko.Move("AS").id)[4]["forfeit"]
    assert env.record()["rounds"][0]["plays"] == ["AS", "2S"]


@pytest.mark.filterwarnings("ignore:.*forfeited")
def test_a_quick_opponent_that_uses_the_global_generator_repeats():
    class Careless:
        speed = "batched"

        def act(self, view, rng):
            return any_legal(view.action_mask(), np.random)

    for opponent in (Careless(), Mixture([Careless()])):
        assert len({episodes.checksum(0, opponents=opponent) for _ in range(2)}) == 1


def test_the_global_generators_are_not_seeded_for_our_own_opponents(monkeypatch):
    """That would take longer than their moves."""
    monkeypatch.setattr("knockout_env.envs.one_seat.seeded_globals", None)
    env = ko.OneSeatEnv(opponents=["champion3", "random", Mixture(["greedy", "random"])])
    env.reset(seed=0)
    assert finish(env)[-1][2]


@pytest.mark.parametrize("make", [partial(ko.OneSeatVectorEnv, 2), partial(WhistVecEnv, 2)])
def test_a_copy_of_a_vector_env_leaves_the_original_alone(make):
    envs = make()
    envs.reset()
    actions = envs.action_masks().argmax(axis=1)
    assert data_equivalence(copy.copy(envs).step(actions), envs.step(actions), exact=True)


class Counting:
    def __init__(self):
        self.moves = 0

    def act(self, view, rng):
        self.moves += len(view)
        return view.action_mask().argmax(axis=1)


def test_new_opponents_wait_for_the_next_episode():
    old, new = Counting(), Counting()
    env = gymnasium.make(ID, opponents=old)
    env.reset(seed=0)
    env.unwrapped.set_opponents("random")
    env.unwrapped.set_opponents(new)
    finish(env)
    assert (old.moves > 20, new.moves) == (True, 0)
    old.moves = 0
    env.reset()
    finish(env)
    assert (old.moves, new.moves > 20) == (0, True)


def test_each_seat_can_have_its_own_opponent():
    counted = Counting()
    env = ko.OneSeatEnv(3, ["greedy", counted], hand_size=1)
    env.reset(seed=0)
    finish(env)
    assert counted.moves == 1
    with pytest.raises(ValueError, match="or 2 for the other seats"):
        ko.OneSeatEnv(3, ["greedy"] * 3)


def test_an_illegal_action_forfeits_but_an_opponents_is_an_error():
    env = gymnasium.make(ID)
    env.reset(seed=0)
    with pytest.warns(UserWarning, match="forfeited"):
        _, reward, terminated, truncated, info = env.step(52)
    assert (reward, terminated, truncated, info["forfeit"]) == (
        pytest.approx(-1 / 3),
        True,
        False,
        True,
    )
    assert env.unwrapped.record()["forfeit"] == 0

    cheat = Counting()
    cheat.act = lambda view, rng: np.full(len(view), 55)
    env = ko.OneSeatEnv(2, cheat)
    with pytest.raises(ko.IllegalActionError, match="player_1 cannot name spades"):
        env.reset(options={"position": {"hands": ["AS", "2C"], "trump": "S", "leader": 1}})


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
def test_a_copy_plays_on_identically_against_random_opponents(clone):
    env = ko.OneSeatEnv(opponents="random")
    env.reset(seed=1)
    assert data_equivalence(finish(clone(env)), finish(env), exact=True)


def test_the_mask_can_go_in_the_observation():
    env = ko.MaskInObservation(gymnasium.make(ID), "obs", "mask", np.float32)
    seen, info = env.reset(seed=0)
    assert env.observation_space.contains(seen)
    assert (seen["mask"] == info["action_mask"]).all()
    assert finish(env)[-1][0]["mask"].all()


@pytest.mark.parametrize("make", [ko.OneSeatEnv, ko.OneSeatVectorEnv, partial(WhistVecEnv, 1)])
def test_copies_of_an_env_that_was_never_reset_deal_their_own_games(make):
    stored = pickle.dumps(make(opponents="random"))
    assert len({pickle.loads(stored).reset()[0].tobytes() for _ in range(8)}) == 8


@pytest.mark.slow
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_vector_env_truncates_and_renders_as_single_envs_do(mode):
    options = {"max_episode_steps": 3, "hand_size": 3, "render_mode": "ansi"}
    native = gymnasium.make_vec(ID, 4, autoreset_mode=mode, **options)
    singles = gymnasium.make_vec(ID, 4, "sync", {"autoreset_mode": mode}, **options)
    assert data_equivalence(native.reset(seed=3), singles.reset(seed=3), exact=True)
    cut_short = 0
    for _ in range(20):
        actions = native.action_masks().argmax(axis=1)
        ours = native.step(actions)
        assert data_equivalence(ours, singles.step(actions), exact=True)
        assert native.render() == singles.render()
        cut_short += (ours[3] & ~ours[2]).sum()
    assert cut_short


def test_the_sb3_vec_env_offers_what_sb3s_own_does():
    options = {"num_players": 2, "max_episode_steps": 3, "render_mode": "rgb_array"}
    native = WhistVecEnv(2, **options)
    singles = DummyVecEnv([partial(gymnasium.make, ID, **options)] * 2)
    found = []
    for envs in (native, singles):
        envs.seed(3)
        envs.set_options([{}, {"position": {"hands": ["AS 2H", "3H 4H"], "trump": "S"}}])
        envs.set_attr("note", "second", 1)
        seen = [envs.reset(), envs.get_attr("note", [1]), envs.has_attr("note")]
        envs.env_method("set_opponents", "heuristic", indices=[0])
        for _ in range(12):
            *step, infos = envs.step(np.argmax(envs.env_method("action_masks"), axis=1))
            seen += [*step, [bool(info.get("TimeLimit.truncated")) for info in infos]]
            seen.append(json.dumps(envs.env_method("record")))
        found.append([*seen, envs.render(), envs.env_method("get_wrapper_attr", "rules")])
    assert data_equivalence(*found, exact=True)


def test_sb3_can_film_the_vec_env():
    envs = VecVideoRecorder(WhistVecEnv(1, render_mode="rgb_array"), "films", lambda n: n == 0, 1)
    envs.reset()
    envs.step(envs.action_masks().argmax(axis=1))
    envs.close()
    assert next(Path("films").iterdir()).stat().st_size > 1000


def test_some_tables_can_have_other_opponents():
    usual, other, envs = Counting(), Counting(), ko.OneSeatVectorEnv(5, 2, hand_size=1)
    envs.set_opponents(usual)
    envs.set_opponents(other, [1, 3])
    envs.set_opponents("greedy", 0)
    envs.reset(seed=0)
    envs.step(envs.action_masks().argmax(axis=1))
    assert (usual.moves, other.moves) == (2, 2)


def test_the_wrapper_can_be_made_again_from_its_spec():
    env = ko.MaskInObservation(gymnasium.make(ID, num_players=3), mask_dtype=np.float32)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert data_equivalence(again.reset(seed=0), env.reset(seed=0), exact=True)


def test_a_reset_mask_of_indices_is_refused():
    envs = ko.OneSeatVectorEnv(3)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="reset_mask must be booleans"):
        envs.reset(options={"reset_mask": np.array([0, 1, 2])})

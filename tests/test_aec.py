import copy
import pickle
import re
from collections import Counter

import gymnasium
import numpy as np
import pettingzoo
import pytest
from helpers import (
    HOUSE_RULES,
    ROOT,
    label,
    play,
    play_randomly,
    python,
    random_action,
    random_game,
    start,
)
from pettingzoo.test import api_test, parallel_api_test, render_test, seed_test
from pettingzoo.utils import turn_based_aec_to_parallel

import knockout_env as ko

MODES = ["on_game_end", "on_knockout"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("terminate", MODES)
@pytest.mark.parametrize(
    "rules", HOUSE_RULES + [{"num_players": n} for n in (2, 3, 5, 6, 7)], ids=label
)
def test_pettingzoo_api(rules, terminate):
    api_test(pettingzoo.make("aec", "KnockoutWhist-v0", terminate=terminate, **rules))


def test_pettingzoo_seeding_and_rendering():
    seed_test(ko.env)
    render_test(ko.env)


@pytest.mark.slow
@pytest.mark.parametrize("terminate", MODES)
@pytest.mark.parametrize("reward", ["win", "rank", "tricks"])
@pytest.mark.parametrize("players", range(2, 8))
def test_each_agent_terminates_once_and_gets_all_its_rewards(players, reward, terminate):
    env, rng = ko.env(players, reward=reward, terminate=terminate), np.random.default_rng(0)
    for seed in range(8):
        env.reset(seed=seed)
        batch, from_batch = ko.Batch(1, players, seed=[seed], reward=reward), np.zeros(players)
        from_last, from_rewards, ends = Counter(), Counter(), Counter()
        for agent in env.agent_iter():
            seen, paid, terminated, _, _ = env.last()
            assert env.observation_space(agent).contains(seen)
            from_last[agent] += paid
            ends[agent] += terminated
            if not terminated:
                still_in = batch.knockout_round[0] == 0
                assert agent == f"player_{batch.current_player[0]}"
                assert len(env.agents) == (
                    still_in.sum() if terminate == "on_knockout" else players
                )
            env.step(action := random_action(env, rng))
            from_rewards.update(env.rewards)
            from_batch += 0 if terminated else batch.step([action])[0][0]
        assert ends == dict.fromkeys(env.possible_agents, 1)
        for totals in (from_last, from_rewards):
            assert [totals[agent] for agent in env.possible_agents] == pytest.approx(
                from_batch, abs=1e-6
            )


def rest_of_the_game(env):
    rng, seen = np.random.default_rng(0), []
    for agent in env.agent_iter():
        observation, *rest = env.last()
        seen.append((agent, observation["observation"].tobytes(), rest))
        env.step(random_action(env, rng))
    return seen


OPTIONS = {"num_players": 6, "terminate": "on_knockout", "reward": "rank", "dogs_life": True}


@pytest.mark.slow
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
def test_a_copy_from_any_phase_plays_on_identically_and_keeps_its_options(clone):
    for moves in range(0, 130, 3):
        env = random_game(1, moves, **OPTIONS)
        twin = clone(env)
        assert rest_of_the_game(twin) == rest_of_the_game(env)
    twin.reset(seed=2)
    assert rest_of_the_game(twin) == rest_of_the_game(random_game(2, 0, **OPTIONS))


def test_a_reset_at_any_moment_equals_a_fresh_env():
    fresh = rest_of_the_game(random_game(3, 0, **OPTIONS))
    for moves in range(130):
        env = random_game(1, moves, **OPTIONS)
        env.reset(seed=3)
        assert rest_of_the_game(env) == fresh


def test_hidden_cards_change_nothing_that_a_player_is_given():
    one = play(start(["AS 2H 5D", "3H 4H 9C", "6H 7C 8C"], seed=1), "2H 3H")
    other = play(start(["AS 2H 5D", "3H KD QC", "JH TS 9S"], seed=2), "2H 3H")
    assert pickle.dumps(one.observe("player_0")) == pickle.dumps(other.observe("player_0"))
    assert one.infos == other.infos
    assert not one.observe("player_0")["action_mask"].any()
    assert (one.state() != other.state()).any()


def test_state_has_every_hand_and_the_seat_on_turn():
    env = start(["AS 2H", "3H 4H"], leader=1)
    hands = env.state()[616:-7].reshape(7, 52)
    assert [" ".join(map(ko.Move, np.flatnonzero(hand))) for hand in hands[:3]] == [
        "2H AS",
        "3H 4H",
        "",
    ]
    assert env.state()[-7:].tolist() == [0, 1, 0, 0, 0, 0, 0]
    assert env.state_space.contains(env.state())


def test_what_was_returned_is_never_changed():
    env, rng, kept = random_game(1, 0, **OPTIONS), np.random.default_rng(0), []
    for _ in env.agent_iter():
        returned = (env.last(), env.rewards, env.infos, env.terminations, env.record())
        kept.append((returned, pickle.dumps(returned)))
        env.step(random_action(env, rng))
    assert all(pickle.dumps(returned) == then for returned, then in kept)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (50, "player_1 cannot play KS: hearts were led, so it must be 4H or QH"),
        (0, "player_1 cannot play 2C: that card is not in the hand"),
        (52, "cannot name clubs as trumps: trumps are already set"),
        (-1, "actions go from 0 to 55"),
        (56, "actions go from 0 to 55"),
        (10**30, "actions go from 0 to 55"),
        *((action, "must be an integer") for action in (3.5, np.nan, None, "4H", True, [28, 36])),
    ],
)
def test_an_illegal_action_is_explained_and_changes_nothing(action, message):
    env = play(start(["2H 3C 4C", "4H QH KS"]), "2H")
    before = pickle.dumps(env)
    with pytest.raises(ko.IllegalActionError, match=message):
        env.step(action)
    assert pickle.dumps(env) == before


@pytest.mark.parametrize(("reward", "loss"), [("win", -1 / 3), ("rank", -1)])
def test_a_forfeit_ends_the_game_as_that_players_loss_and_warns_once(reward, loss):
    env = ko.env(illegal_action="forfeit", reward=reward)
    with pytest.warns(UserWarning, match="forfeited") as warned:
        offenders = [
            (env.reset(seed=seed), env.agent_selection, env.step(52))[1] for seed in (0, 1)
        ]
    assert len(warned) == 1
    assert all(env.terminations.values())
    assert env.rewards[offenders[1]] == pytest.approx(loss)
    assert sum(env.rewards.values()) == pytest.approx(0)
    assert [agent for agent, info in env.infos.items() if info["forfeit"]] == offenders[1:]


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        ({"hands": ["AS KS", "AS 2C"]}, "AS is repeated"),
        ({"hands": ["AS KS", "2C"]}, "uneven"),
        ({"hands": ["AS KS", ""]}, "at least two"),
        ({"hands": ["AS"]}, "2 hands"),
        ({"hands": ["AS", "1X"]}, "'1X' is not a card"),
        ({"hands": [[51], [3]]}, "51 is not a card"),
        ({"hands": ["2S 3S 4S 5S 6S 7S 8S 9S", "2C 3C 4C 5C 6C 7C 8C 9C"]}, "hand_size is 7"),
        ({"trump": "X"}, "'X' is not a suit"),
        ({"leader": 2}, "leader must be from 0 to 1"),
        ({"caller": 1, "leader": 0}, "the caller leads"),
        ({"turned_up": "AS"}, "repeated"),
        ({"turned_up": "9S"}, "only in round 1"),
        ({"dogs": [0]}, "dogs_life=True"),
        ({"trumps": "S"}, "did you mean 'trump'"),
    ],
)
def test_an_impossible_position_is_refused_and_the_game_stays(position, cause):
    env = random_game(0, 5, num_players=2)
    before = env.record()
    with pytest.raises(ValueError, match=cause):
        env.reset(seed=1, options={"position": {"hands": ["AS", "2C"], "trump": "S"} | position})
    assert env.record() == before


def test_a_position_given_in_the_wrong_place_is_not_ignored():
    with pytest.raises(ValueError, match="position"):
        ko.env(2).reset(options={"hands": ["AS", "2C"]})


@pytest.mark.parametrize("terminate", MODES)
def test_a_position_may_have_players_out_and_trumps_still_to_name(terminate):
    env = start(["AS 2H", "", "3H 4H"], trump=None, leader=2, terminate=terminate)
    assert env.agent_selection == "player_2"
    assert play_randomly(play(env, "H")).record()["winner"] in (0, 2)


def test_masked_samples_are_those_of_gymnasiums_own_space():
    ours, stock = ko.env().action_space("player_0"), gymnasium.spaces.Discrete(56, seed=5)
    ours.seed(5)
    rng = np.random.default_rng(0)
    masks = [(rng.random(56) < 0.04).astype(np.int8) for _ in range(300)]
    assert [ours.sample(mask) for mask in masks] == [stock.sample(mask) for mask in masks]
    assert ours == stock
    with pytest.raises(AssertionError, match="0 or 1"):
        ours.sample(np.full(56, 2, np.int8))


def test_copies_of_an_env_that_was_never_reset_deal_their_own_games():
    copies = [pickle.loads(stored) for stored in [pickle.dumps(ko.env())] * 8]
    for env in copies:
        env.reset()
    assert len({env.record()["seed"] for env in copies}) == 8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("terminate", MODES)
def test_the_manuals_parallel_env_passes_pettingzoos_test_and_pays_as_the_aec_env(terminate):
    manual = (ROOT / "docs" / "libraries.md").read_text(encoding="utf-8")
    (recipe,) = (
        block for block in re.findall("```python(.*?)```", manual, re.S) if "Waiting" in block
    )
    exec(recipe, names := {})
    options = {"terminate": terminate, "reward": "rank", "hand_size": 3, "dogs_life": True}
    env = names["Waiting"](turn_based_aec_to_parallel(ko.env(**options)))
    parallel_api_test(env)
    for seed in range(5):
        seen, _ = env.reset(seed=seed)
        paid = Counter()
        while env.agents:
            assert all(seen[agent]["action_mask"].any() for agent in env.agents)
            assert env.state_space.contains(env.state())
            actions = {agent: seen[agent]["action_mask"].argmax() for agent in env.agents}
            seen, rewards, *_ = env.step(actions)
            paid.update(rewards)
        batch, due = ko.Batch(1, seed=[seed], reward="rank", hand_size=3, dogs_life=True), 0
        while not batch.done[0]:
            due += batch.step(batch.action_mask().argmax(axis=1))[0][0]
        assert [paid[agent] for agent in env.possible_agents] == pytest.approx(due, abs=1e-6)


def test_infos_that_are_kept_stay_as_they_were_under_the_parallel_wrapper():
    env, kept = turn_based_aec_to_parallel(ko.env(**OPTIONS)), []
    _, infos = env.reset(seed=1)
    while env.agents:
        kept.append((infos, copy.deepcopy(infos)))
        mover = env.unwrapped.agent_selection
        infos = env.step({mover: env.unwrapped.observe(mover)["action_mask"].argmax()})[4]
    assert all(infos == then for infos, then in kept)


@pytest.mark.slow
def test_a_few_games_need_no_compiling_and_many_get_it():
    script = """
import sys, knockout_env as ko
env = ko.env()
for games in (50, 60):
    for _ in range(games):
        env.reset()
    env.step(env.last()[0]["action_mask"].argmax())
    print("numba" in sys.modules, env._game.compiled)
"""
    assert python("-c", script).stdout == "False False\nTrue True\n"

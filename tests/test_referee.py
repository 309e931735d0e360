"""The env, both backends and `greedy` against a referee that shares no code with them."""

import numpy as np
import pytest
from helpers import BACKENDS, TABLES, label
from referee import ACTIONS, Referee

import knockout_env as ko


def tier(rules):
    """Short games of every kind are quick, and so is the default one."""
    is_usual = (rules["num_players"], rules["hand_size"]) == (4, 7)
    return () if rules["hand_size"] <= 5 or is_usual else pytest.mark.slow


@pytest.mark.parametrize("games", [3, pytest.param(12, marks=pytest.mark.release)])
@pytest.mark.parametrize("rules", [pytest.param(r, marks=tier(r), id=label(r)) for r in TABLES])
def test_everything_agrees_with_the_referee(rules, games):
    case = TABLES.index(rules)
    scheme, rng = ("win", "rank", "tricks")[case % 3], np.random.default_rng(case)
    batches = [ko.Batch(games, seed=case, backend=b, reward=scheme, **rules) for b in BACKENDS]
    envs = [ko.env(reward=scheme, backend=BACKENDS[n % 2], **rules) for n in range(games)]
    referees, greedy = [Referee(**rules) for _ in envs], ko.load_agent("greedy")
    for env, seed in zip(envs, batches[0].seeds, strict=True):
        env.reset(seed=seed)

    while not batches[0].done.all():
        actions = batches[0].random_actions(rng)
        before = [
            (b.current_player, b.observe(), b.action_mask(), greedy.act(b.view(), rng))
            for b in batches
        ]
        after = [batch.step(actions) for batch in batches]
        for n, (env, referee) in enumerate(zip(envs, referees, strict=True)):
            expected = [0] * rules["num_players"]
            if referee.winner is None:
                if referee.needs_deal:
                    referee.deal(env.record()["rounds"][-1])
                seen = check_observations(env, referee, rng)
                for turn, observation, mask, choice in before:
                    assert turn[n] == referee.turn
                    assert (observation[n] == seen["observation"]).all()
                    assert (mask[n] == seen["action_mask"]).all()
                    assert ACTIONS[choice[n]] == referee.greedy()
                assert ACTIONS[greedy.act(env.view(), rng)[0]] == referee.greedy()
                expected = referee.rewards(scheme, *referee.act(ACTIONS[actions[n]]))
                env.step(actions[n])
                assert list(env.rewards.values()) == pytest.approx(expected)
                assert set(env.terminations.values()) == {referee.winner is not None}
            for rewards, done in after:
                assert np.allclose(rewards[n], expected)
                assert done[n] == (referee.winner is not None)

    for batch in batches:
        assert batch.winner.tolist() == [referee.winner for referee in referees]
        for n, referee in enumerate(referees):
            out_in = [referee.out_in.get(seat, 0) for seat in range(referee.seats)]
            places = [1 + sum((o or 99) > (own or 99) for o in out_in) for own in out_in]
            assert batch.knockout_round[n].tolist() == out_in
            assert (
                batch.places[n].tolist() == [i["place"] for i in envs[n].infos.values()] == places
            )


def check_observations(env, referee, rng):
    """Check one seat at random, and the seat on turn, whose observation is returned."""
    assert env.agent_selection == f"player_{referee.turn}"
    for seat in (rng.integers(referee.seats), referee.turn):
        seen = env.observe(f"player_{seat}")
        fields = {
            name: seen["observation"][at].tolist() for name, at in ko.OBSERVATION_LAYOUT.items()
        }
        assert fields == referee.observation(seat)
        allowed = {ACTIONS[action] for action in np.flatnonzero(seen["action_mask"])}
        assert allowed == set(referee.legal() if seat == referee.turn else [])
    return seen

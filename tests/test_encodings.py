import re

import gymnasium
import numpy as np
import pytest
from helpers import BACKENDS, HOUSE_RULES, ROOT, SAMPLES, label, midgame, play, random_game, start

import knockout_env as ko
from knockout_agents import sample_worlds
from knockout_train import WhistVecEnv

every_encoding = pytest.mark.parametrize("encoding", ko.ENCODINGS)
EXTREMES = [{"num_players": 7, "dogs_life": True}, {"num_players": 2, "hand_size": 13}]
SHORT = [{"num_players": 3, "ranks": 2}, {"hand_size": 1}]


def inside(space, observations):
    fits = (observations >= space.low) & (observations <= space.high)
    return observations.shape[1:] == space.shape and fits.all()


@pytest.mark.slow
@every_encoding
@pytest.mark.filterwarnings("ignore:.*forfeited")
@pytest.mark.parametrize("rules", HOUSE_RULES + EXTREMES + SHORT, ids=label)
def test_every_seat_is_in_the_space_on_turn_or_not_out_or_finished(encoding, rules):
    batch = ko.Batch(40, seed=0, illegal_action="forfeit", **rules)
    space, rng = ko.ENCODINGS[encoding].space(batch.rules), np.random.default_rng(0)
    while True:
        for seat in range(batch.rules.num_players):
            assert inside(space, batch.encode(encoding, seat))
        if batch.done.all():
            break
        slips = rng.random(40) < 0.005
        batch.step(np.where(slips, batch.action_mask().argmin(axis=1), batch.random_actions(rng)))


@every_encoding
@pytest.mark.parametrize("steps", [0, 17, 35, 60, 200])
def test_batches_and_views_agree_on_every_backend(encoding, steps):
    numpy, numba = (midgame(20, steps, backend=b, num_players=5, dogs_life=True) for b in BACKENDS)
    for seat in (None, 0, 3):
        seen = numba.encode(encoding, seat)
        assert (seen == numpy.encode(encoding, seat)).all()
        assert (seen == numba.view(seat=seat).encode(encoding)).all()  # which hides the rest
    assert numba.view()[[]].encode(encoding).shape == (0, *seen.shape[1:])


@every_encoding
def test_hidden_cards_change_nothing_and_ones_own_do(encoding):
    view = midgame(10, 33).view()
    worlds = sample_worlds(view, 5, np.random.default_rng(0))
    assert (worlds.encode(encoding) == view.encode(encoding).repeat(5, axis=0)).all()

    hands = ["AS 2H 5D", "3H 4H 9C", "6H 7C 8C"], ["AS 2H 5D", "3H KD QC", "JH TS 9S"]
    envs = [play(start(deal, seed=n, encoding=encoding), "2H 3H") for n, deal in enumerate(hands)]
    for agent, same in (("player_0", True), ("player_1", False)):
        assert np.array_equal(*(env.observe(agent)["observation"] for env in envs)) == same


@every_encoding
def test_the_pettingzoo_env_gives_each_agent_its_encoding(encoding):
    for moves in (0, 45, 1000):
        env = random_game(2, moves, encoding=encoding)
        batch = ko.Batch.from_records(env.record())
        for seat, agent in enumerate(env.possible_agents):
            assert env.observation_space(agent).contains(seen := env.observe(agent))
            assert (seen["observation"] == batch.encode(encoding, seat)[0]).all()
            assert (seen["action_mask"] == batch.view(seat=seat).action_mask()[0]).all()


@every_encoding
def test_the_one_seat_envs_give_the_encoding_to_the_last_observation(encoding):
    single = gymnasium.make("KnockoutWhist-v0", encoding=encoding)
    vector = gymnasium.make_vec("KnockoutWhist-v0", 2, encoding=encoding)
    sb3 = WhistVecEnv(2, seed=4, encoding=encoding)
    seen, ended = [single.reset(seed=4)[0], vector.reset(seed=4)[0][0], sb3.reset()[0]], False
    while True:
        for one, space in zip(seen, [single, vector, sb3], strict=True):
            assert getattr(space, "single_observation_space", space.observation_space).contains(one)
            assert (one == single.unwrapped.view().encode(encoding)[0]).all()
        if ended:
            break
        actions = vector.action_masks().argmax(axis=1)
        first, _, ended, _, _ = single.step(actions[0])
        third, _, _, infos = sb3.step(sb3.action_masks().argmax(axis=1))
        seen = [first, vector.step(actions)[0][0], infos[0].get("terminal_observation", third[0])]


def test_the_move_features_are_those_of_release_1_0():
    golden = np.load(SAMPLES / "moves-1.npz")
    for key in golden:
        players, steps, part = key.split("-")
        rules = {"dogs_life": True, "lead": "dealer_left"} if players == "7" else {}
        batch = midgame(4, int(steps), num_players=int(players), **rules)
        parts = ko.ENCODINGS["moves"].split(batch[~batch.done].encode("moves"))
        assert np.array_equal(parts[part], golden[key]), key
    assert len(golden) > 9


def test_the_slots_of_moves_are_the_legal_actions():
    batch = midgame(300, 48, dogs_life=True, num_players=5)
    for seat in (None, 1):
        actions = ko.ENCODINGS["moves"].split(batch.encode("moves", seat))["actions"]
        for slots, mask in zip(actions, batch.view(seat=seat).action_mask(), strict=True):
            assert slots[slots >= 0].tolist() == np.flatnonzero(mask).tolist()


def test_the_history_tokens_of_a_known_game():
    position = {"turned_up": "9S"}
    env = start(["AS 2H 3D", "3H 4H 4D"], position=position, hand_size=3, encoding="history")
    tokens = play(env, "2H 3H 4H AS 3D 4D D").observe("player_1")["observation"]
    written = [
        f"{kind} {ko.Move(action)} {' '.join(map(str, rest))}" for kind, action, *rest in tokens
    ]
    # kind, action, seat, rounds_ago, trump, order
    assert written[:9] == [
        "1 9S 0 1 1 0",
        "2 2H 1 1 0 1",
        "2 3H 0 1 0 2",
        "2 4H 0 1 0 1",
        "2 AS 1 1 1 2",
        "2 3D 1 1 0 1",
        "2 4D 0 1 0 2",
        "3 D 0 0 0 0",
        "5 D 0 0 0 0",
    ]
    hand = env.record()["rounds"][1]["hands"][1]
    assert written[9:11] == [f"6 {card} 0 0 {int(card[1] == 'D')} 0" for card in hand]
    assert not tokens[11:].any()


def test_an_unknown_encoding_is_named():
    for make in (ko.env, ko.OneSeatEnv, ko.OneSeatVectorEnv, ko.Batch(1).encode):
        with pytest.raises(ValueError, match=r"encoding must be .*'flat'.*, not 'tokens'"):
            make(encoding="tokens")


def test_the_manual_has_each_version_and_the_parts_of_a_token():
    manual = (ROOT / "docs" / "encodings.md").read_text(encoding="utf-8")
    assert all(f"`{encoding.version}`" in manual for encoding in ko.ENCODINGS.values())
    section = manual.partition("## `history`")[2].partition("## ")[0]
    parts = ko.ENCODINGS["history"].split(ko.Batch(1).encode("history"))
    assert re.findall(r"^\| `(\w+)`", section, re.M) == list(parts)


@every_encoding
@pytest.mark.parametrize("rules", HOUSE_RULES[:2], ids=label)
def test_plain_python_encodes_as_compiled_code_does(monkeypatch, encoding, rules):
    batches = [midgame(6, steps, backend="numpy", **rules) for steps in (0, 14, 28, 35, 50)]
    compiled = [batch.encode(encoding).tobytes() for batch in batches]
    monkeypatch.setattr("knockout_env.core.backends.numba_problem", lambda: "switched off")
    assert [batch.encode(encoding).tobytes() for batch in batches] == compiled

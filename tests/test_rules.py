"""The rules, one scripted game each."""

import dataclasses
import json
from typing import get_type_hints
from zlib import crc32

import numpy as np
import pytest
from helpers import ROOT, SAMPLES, legal, play, start

import knockout_env as ko
from knockout_env.game import HouseRules

ENDINGS = ROOT.parent / "shared" / "data" / "bridge_endings.jsonl"


def test_a_player_who_can_follow_suit_must():
    assert legal(play(start(["2H 3C 4C", "4H QH KS"]), "2H")) == "4H QH"


def test_a_player_who_cannot_follow_need_not_trump():
    assert legal(play(start(["2H 3C", "4D KS"]), "2H")) == "4D KS"


@pytest.mark.parametrize(
    ("cards", "taker"),
    [("9H AD 2H", 0), ("9H AD TH", 2), ("9H 2S TH", 1), ("9H 2S 3S", 2), ("4S AH 3S", 0)],
)
def test_the_highest_trump_or_card_of_the_suit_led_takes_the_trick_and_leads(cards, taker):
    hands = [
        f"{card} {spare}" for card, spare in zip(cards.split(), ["2C", "3C", "4C"], strict=True)
    ]
    assert play(start(hands), cards).agent_selection == f"player_{taker}"


def test_players_without_a_trick_are_knocked_out_and_the_rest_get_one_card_fewer():
    env = play(start(["AH 2C", "2H AC", "3H 3C", "4H 4C"]), "AH 2H 3H 4H 2C AC 3C 4C")
    assert [len(hand) for hand in env.record()["rounds"][1]["hands"]] == [1, 1, 0, 0]
    assert [info["place"] for info in env.infos.values()] == [0, 0, 3, 3]


def test_caller_names_any_suit_and_leads_the_next_round():
    env = play(start(["AH 2C 3C", "2H AC KC"]), "AH 2H 2C AC KC 3C")
    assert (env.agent_selection, legal(env)) == ("player_1", "C D H S")
    assert play(env, "D").agent_selection == "player_1"


def test_taking_every_trick_wins():
    env = play(start(["AH AC", "2H 2C", "3H 3C"]), "AH 2H 3H AC 2C 3C")
    assert env.record()["winner"] == 0
    assert env.rewards == {"player_0": 1, "player_1": -0.5, "player_2": -0.5}


def test_the_cut_is_fair():
    games = (play(start(["AH 2C", "2H AC"], seed=seed), "AH 2H 2C AC") for seed in range(400))
    assert 165 < sum(env.agent_selection == "player_0" for env in games) < 235


def test_under_dealer_left_the_deal_passes_to_the_next_player_still_in():
    hands = ["2H 2C 2D", "AH AC 3D", "4H 4C AD", "5H 5C 5D"]  # seat 3 dealt
    env = play(start(hands, lead="dealer_left"), "2H AH 4H 5H AC 4C 5C 2C 3D AD 5D 2D")
    assert env.agent_selection == "player_1"  # calls, and deals because seat 0 is out
    assert play(env, "S").agent_selection == "player_2"


def with_dogs(hands, dogs, **options):
    return start(hands, position={"dogs": dogs}, dogs_life=True, **options)


def test_all_who_fail_first_become_dogs():
    hands = ["AH KH 2C", "2H 5H AC", "3H 6H 3C", "4H 7H 4C"]
    env = play(start(hands, dogs_life=True), "AH 2H 3H 4H KH 5H 6H 7H 2C AC 3C 4C")
    second = env.record()["rounds"][1]
    assert ([len(hand) for hand in second["hands"]], second["dogs"]) == ([2, 2, 1, 1], [2, 3])
    assert not any(env.rewards.values())


def test_there_is_only_one_dogs_life():
    env = start(["AH 2C", "2H AC", "3H 3C"], position={"dogs_life_used": True}, dogs_life=True)
    assert play(env, "AH 2H 3H 2C AC 3C").record()["rounds"][1]["hands"][2] == []


def test_taking_every_trick_wins_even_with_the_dogs_life_unused():
    assert play(start(["AH AC", "2H 2C"], dogs_life=True), "AH 2H AC 2C").record()["winner"] == 0


def test_two_dogs_each_choose_their_own_trick():
    env = with_dogs(["2H 2C 2D", "AH", "AC", "3H 3C 3D"], [1, 2])
    play(env, "2H AH knock 3H AC 3C 2C 3D 2D")
    assert [len(hand) for hand in env.record()["rounds"][1]["hands"]] == [0, 2, 2, 2]


def test_a_dog_may_knock_even_if_it_could_follow_suit():
    assert legal(play(with_dogs(["2H 2C", "AH", "3H 3C"], [1]), "2H")) == "AH knock"


def test_a_dog_that_knocks_on_lead_passes_the_lead_and_sits_the_trick_out():
    env = play(with_dogs(["AH", "2H 2C", "3H 3C"], [0], lead="dealer_left"), "knock")
    assert (env.agent_selection, legal(env)) == ("player_1", "2C 2H")
    assert play(env, "2H 3H").view().tricks.tolist() == [[0, 0, 1]]


def test_when_a_dog_takes_a_trick_its_left_leads_and_it_gets_a_full_hand():
    env = play(with_dogs(["2H 4C 4D", "AH", "3H 3C 3D"], [1]), "2H AH 3H")
    assert env.agent_selection == "player_2"
    assert len(play(env, "3C 4C 4D 3D").record()["rounds"][1]["hands"][1]) == 2


def test_a_dog_that_holds_on_must_play_to_the_last_trick_and_is_out_if_it_loses():
    env = play(with_dogs(["AH 2C", "2D", "3H 3C"], [1]), "AH knock 3H 2C")
    assert legal(env) == "2D"
    assert play(env, "2D 3C").rewards["player_1"] == -0.5


@pytest.mark.parametrize(("players", "size", "largest"), [(4, 13, 12), (7, 8, 7), (2, 14, 13)])
def test_hands_that_cannot_be_dealt_are_refused_with_the_largest_that_can(players, size, largest):
    with pytest.raises(ValueError, match=f"the largest is {largest}"):
        ko.env(players, hand_size=size)


@pytest.mark.slow
@pytest.mark.parametrize(("players", "actions"), [(2, 45.4), (4, 79.7), (7, 112.4)])
def test_random_games_have_the_known_length_and_favour_no_seat(players, actions):
    batch, rng, taken = ko.Batch(100_000, players, seed=1), np.random.default_rng(1), 0
    while not batch.done.all():
        taken += (~batch.done).sum()
        batch.step(batch.random_actions(rng))
    assert taken / len(batch) == pytest.approx(actions, abs=0.3)
    assert np.bincount(batch.winner) / len(batch) == pytest.approx(1 / players, abs=0.005)


def test_a_caller_who_names_the_suit_of_their_one_card_wins_45_in_51():
    batch, greedy = ko.Batch(100_000, 2, seed=2, hand_size=2), ko.load_agent("greedy")
    for _ in range(4):
        batch.step(greedy.act(batch.view(), None))
    went_on, caller = ~batch.done, batch.current_player
    for _ in range(3):
        batch.step(greedy.act(batch.view(), None))
    assert (batch.winner == caller)[went_on].mean() == pytest.approx(45 / 51, abs=0.005)


def test_every_card_is_equally_likely_in_every_place():
    view = ko.Batch(104_000, 7, seed=3).view()
    for cards, expected in ((view.turned_up, 2000), (view.hand, 14_000)):
        assert ((cards.sum(axis=0) - expected) ** 2 / expected).sum() < 90  # chi-square, 51 df


@pytest.mark.skipif(not ENDINGS.exists(), reason="the bridge endings are kept outside the project")
def test_recorded_bridge_endings_replay():
    endings = [json.loads(line) for line in ENDINGS.read_text().splitlines()]
    assert len(endings) == 216
    for ending in endings:
        env = start(ending["hands"], ending["trump"], ending["leader"])
        for seat, card in ending["plays"]:
            assert env.agent_selection == f"player_{seat}"
            play(env, card)


@pytest.mark.parametrize("line", (SAMPLES / "golden-v0.jsonl").read_text().splitlines(), ids=len)
def test_golden_games_pin_v0(line):
    golden = json.loads(line)
    env, checksum = ko.env(**golden["rules"]), 0
    env.reset(seed=golden["seed"])
    for dealt in golden["rounds"]:
        for move in [dealt["trump"]] * (dealt["caller"] is not None) + dealt["plays"]:
            play(env, move)
            rewards = np.array(list(env.rewards.values()), np.float32)
            for array in (*env.last()[0].values(), env.state(), rewards):
                checksum = crc32(array.tobytes(), checksum)
    assert env.record() | {"checksum": checksum} == golden


def test_a_short_deck_deals_what_it_covers_unless_a_hand_size_is_given():
    assert ko.Rules(2, ranks=3) == ko.Batch(1, 2, ranks=3).rules == ko.Rules(2, 5, ranks=3)
    with pytest.raises(ValueError, match="the largest is 5"):
        ko.Rules(2, 7, ranks=3)


def test_the_rules_can_be_given_whole():
    rules = ko.Rules(3, 4, dogs_life=True)
    made = [ko.Batch(1, rules=rules), ko.env(rules=rules), ko.env(3, rules=rules)]
    made += [ko.OneSeatEnv(rules=rules), ko.OneSeatVectorEnv(2, rules=rules)]
    made += [ko.record("random", "games.kod", games=1, rules=rules)]
    assert {one.rules for one in made} == {rules}
    with pytest.raises(ValueError, match="num_players=4 disagrees"):
        ko.Batch(1, 4, rules=rules)
    with pytest.raises(ValueError, match="must be a Rules"):
        ko.env(rules=vars(rules))


def test_every_rule_shows_in_the_description():
    usual = ko.Rules().describe()
    assert "4 players" in usual
    assert "dog" not in usual
    for rule in dataclasses.fields(ko.Rules):
        other = (rule.metadata["choices"] or [5])[-1]
        assert ko.Rules(**{rule.name: other}).describe() != usual, rule.name
    assert "12 cards" in ko.Rules(2, ranks=3).describe()
    assert "are A K Q. " in ko.Rules(2, ranks=3).describe()


def test_the_keywords_that_editors_show_are_the_fields_of_rules():
    keywords = get_type_hints(ko.Rules) | {"rules": ko.Rules | None}
    del keywords["num_players"]
    assert get_type_hints(HouseRules) == keywords

"""The house rule `ranks`, wherever a game goes. test_referee.py checks the play itself."""

import json
import pickle

import gymnasium
import numpy as np
import pytest
from helpers import BACKENDS, knockout, midgame, random_game, start
from scipy.stats import chisquare

import knockout_env as ko
from knockout_agents import Bot, evaluate, round_values, sample_worlds

SHORT = {"num_players": 3, "ranks": 4, "hand_size": 4}
IN_DECK = np.arange(52) % 13 >= 9


def hands_in(batch):
    """(seats, games, 52)"""
    return np.array([batch.view(seat=seat).hand for seat in range(batch.rules.num_players)])


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_top_card_is_dealt_as_often_and_no_other(backend):
    batch = ko.Batch(4000, seed=0, backend=backend, **SHORT)
    for cards in (*hands_in(batch), batch.view().turned_up):
        assert not cards[:, ~IN_DECK].any()
        assert chisquare(cards[:, IN_DECK].sum(axis=0)).pvalue > 1e-3


def test_thirteen_ranks_are_the_usual_game_and_leave_no_trace():
    assert random_game(3, ranks=13).record() == random_game(3).record()


def test_the_deck_must_cover_the_hands_and_the_turned_up_card():
    assert ko.Batch(1, 3, ranks=4).rules.hand_size == 5
    with pytest.raises(ValueError, match="4 players and 16 cards the largest is 3"):
        ko.env(4, ranks=4, hand_size=4)


@pytest.mark.parametrize("ranks", [1, 14, 4.0, True, "4"])
def test_other_numbers_of_ranks_are_refused(ranks):
    with pytest.raises(ValueError, match=r"ranks must be .*from 2 to 13"):
        ko.env(2, ranks=ranks)


def test_it_survives_resets_and_pickling_in_the_one_seat_env():
    env = pickle.loads(pickle.dumps(gymnasium.make("KnockoutWhist-v0", **SHORT).unwrapped))
    held = sum(env.reset(seed=seed)[0][ko.OBSERVATION_LAYOUT["hand"]] for seed in range(60))
    assert ((held > 0) == IN_DECK).all()


@pytest.mark.parametrize("steps", [0, 7, 15])
def test_sampled_worlds_use_the_short_deck_in_this_round_and_the_next(steps):
    rng = np.random.default_rng(0)
    worlds = sample_worlds(midgame(50, steps, **SHORT).view(), 20, rng)
    assert (hands_in(worlds).any(axis=(0, 1)) == IN_DECK).all()
    while not worlds.done.all():
        assert not hands_in(worlds)[..., ~IN_DECK].any()
        worlds.step(worlds.random_actions(rng))


def test_a_record_keeps_the_deck_and_refuses_a_card_from_outside_it():
    record = random_game(0, **SHORT).record()
    ko.save_records("game.json", [record])
    assert ko.env_from_record(ko.load_records("game.json")[0]).record() == record
    assert record["rules"]["ranks"] == 4
    with pytest.raises(ValueError, match="2H is not in the deck: with ranks=4 it has J to A"):
        start(["AS 2H", "KS KH"], ranks=4)


@pytest.mark.slow
def test_advice_counts_only_the_cards_in_the_deck(tmp_path):
    """The rival holds two of AD, KH and KS. Only with the first two is AS ruffed and KD beaten."""
    position = "players: 2\nranks: 2\nturned up: AH\nhand: AS KD\nplayed: KC AC"
    (tmp_path / "position.txt").write_text(position)
    flags = "--agent", "montecarlo:worlds=3000", "--json"
    advice = json.loads(knockout("advise", "position.txt", *flags).stdout)
    wins = {move["move"]: move["win"] for move in advice["moves"]}
    later = round_values(ko.Rules(2, 3, ranks=2))[2, 2]  # the caller's chance in the next round
    assert wins["AS"] == pytest.approx(2 / 3 * later + 1 / 3 * (1 - later), abs=0.03)


def test_a_bot_is_told_only_of_cards_in_the_deck():
    class Counter(Bot):
        def choose(self, turn):
            seen = len(turn.hand) + sum(map(len, turn.played)) + (turn.round == 1)
            assert seen + len(turn.unseen) == 16
            assert all(card.rank >= 9 for card in turn.unseen)
            return turn.legal[0]

    for steps in (0, 5, 15):
        Counter().act(midgame(20, steps, **SHORT).view(), np.random.default_rng(0))


@pytest.mark.parametrize("agent", ["heuristic", "montecarlo:worlds=20", "champion:any_rules=true"])
def test_the_bots_still_beat_random(agent):
    assert evaluate(agent, "random", games=600, **SHORT)["ci95"][0] > 1 / 3


@pytest.mark.parametrize("encoding", ko.ENCODINGS)
def test_encodings_stay_within_their_spaces(encoding):
    for steps in (0, 5, 11, 13, 20):
        batch = midgame(40, steps, num_players=3, ranks=4)
        space = ko.ENCODINGS[encoding].space(batch.rules)
        assert all(space.contains(row.astype(space.dtype)) for row in batch.encode(encoding))


def test_the_move_features_count_only_the_unseen_cards_in_the_deck():
    """The king of trumps cannot lose to anything but the ace, which is one of five unseen."""
    env = start(["KS KH AH", "AC KC AD"], ranks=2)
    short, full = env.view(), start(["KS KH AH", "AC KC AD"], hand_size=3).view()
    features = [
        ko.ENCODINGS["moves"].split(view.encode("moves"))["moves"] for view in (short, full)
    ]
    chance_that_the_ace_is_out = [moves[0, 2, 5] for moves in features]
    assert chance_that_the_ace_is_out == pytest.approx([2 / 5, 46 / 49])


def test_the_table_names_the_short_deck():
    def rendered(mode, **rules):
        return start(["AS KH", "KS AH"], render_mode=mode, hand_size=2, **rules).render()

    assert "16 cards" in rendered("ansi", ranks=4)
    short, full = rendered("rgb_array", ranks=4), rendered("rgb_array")
    assert short.shape == full.shape
    assert (short != full).any()

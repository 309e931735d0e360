"""Each number that `tells` adds is a chance or a mean, and is checked against the hidden hands."""

import importlib.util
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest
from helpers import ROOT, SAMPLES, midgame, play, start
from named_features import KNOCK, Features, above, members, of_suit

import knockout_env as ko
from knockout_env.encodings import hand_reading, tells

TELLS = ko.ENCODINGS["tells"]


class Truth(Features):
    """What each number would be, if the reading of the hands were perfect."""

    def __init__(self, game):
        super().__init__(game.view())
        self.hands = {seat: members(game.view(seat=seat).hand[0]) for seat in self.rivals}

    def stands(self, card, led, seats):
        playable = (self.hands[seat] & of_suit(led) or self.hands[seat] for seat in seats)
        return not any(cards & self.beaters(card) for cards in playable)

    def wins(self, card):
        return self.stands(card, card // 13, self.rivals)

    def stops(self, card):
        suits = [hand & of_suit(card // 13) for hand in self.hands.values()]
        return fmean(bool(cards) and not cards & above(card) for cards in suits)

    def table(self):
        return {
            "read_winners": sum(map(self.wins, self.hand)) / 2,
            "read_best_card_holds": self.trick and self.stands(self.best, self.led, self.to_act),
        }

    def suit(self, suit):
        held = [hand & of_suit(suit) for hand in self.hands.values()]
        trumps = [hand & of_suit(self.trump) for hand in self.hands.values()]
        own = sorted(self.hand & of_suit(suit), reverse=True)
        return {
            "read_void": fmean(not cards for cards in held),
            "read_two": fmean(len(cards) >= 2 for cards in held),
            "read_three": fmean(len(cards) >= 3 for cards in held),
            "read_four": fmean(len(cards) >= 4 for cards in held),
            "read_height": fmean(max(cards) % 13 + 1 if cards else 0 for cards in held) / 13,
            "read_ruff": fmean(bool(b and not a) for a, b in zip(held, trumps, strict=True)),
            "first_read_wins": own and self.wins(own[0]),
            "first_stops": own and self.stops(own[0]),
            "second_stops": own[1:] and self.stops(own[1]),
        }

    def rival(self, seat):
        trumps = self.hands[seat] & of_suit(self.trump)
        return {
            "read_void_in_trumps": not trumps,
            "read_trumps": min(len(trumps), 4) / 2,
            "read_void_in_led": self.trick and not self.hands[seat] & of_suit(self.led),
        }

    def card(self, card):
        led = self.led if self.trick else card // 13
        takes = card in self.beat_table and self.stands(card, led, self.to_act)
        kept = self.hand & of_suit(card // 13) - {card}
        return {
            "read_takes_trick": 2 * takes,
            "read_wins_if_led": 2 * self.wins(card),
            "stops": 2 * self.stops(card),
            "kept_read_wins": kept and 2 * self.wins(max(kept)),
            "kept_stops": kept and 2 * self.stops(max(kept)),
        }


def blocks_of(game):
    """Each block's numbers, their names and their true values."""
    truth, parts = Truth(game), TELLS.split(game.encode("tells")[0])
    situation, suits = parts["situation"], truth.suits_in_order()
    yield situation[tells.TABLE_AT :], tells.TABLE, truth.table()
    for n, suit in enumerate(suits):
        yield situation[tells.SUITS_AT + n * len(tells.SUIT) :], tells.SUIT, truth.suit(suit)
    for n, seat in enumerate(truth.rivals):
        yield situation[tells.RIVALS_AT + n * len(tells.RIVAL) :], tells.RIVAL, truth.rival(seat)
    for card, move in zip(parts["actions"].astype(int).tolist(), parts["moves"], strict=True):
        if 0 <= card < KNOCK:
            yield move[tells.CARD_AT :], tells.CARD, truth.card(card)
            yield move[tells.OWN_SUIT_AT :], tells.SUIT, truth.suit(card // 13)


def said_and_true(**rules):
    """By name, over some games of `champion3`."""
    agent = ko.load_agent("champion3:any_rules=true")
    batch = ko.Batch(70, seed=3, **rules)
    pairs = defaultdict(list)
    while len(batch := batch[~batch.done]):
        for game in np.flatnonzero(batch.view().trump >= 0)[::2]:
            for numbers, columns, true in blocks_of(batch[game]):
                assert tuple(true) == columns._fields
                for n, name in enumerate(true):
                    pairs[name].append((numbers[n], true[name] or 0))
        batch.step(agent.act(batch.view(), None))
    return {name: np.array(found, float).T for name, found in pairs.items()}


def read_nothing(monkeypatch):
    zeros = 0 * hand_reading.load_reader()
    monkeypatch.setattr(tells, "load_reader", lambda: zeros)


@pytest.mark.slow
@pytest.mark.parametrize("rules", [{"num_players": 2}, {"num_players": 3, "dogs_life": True}])
def test_each_number_foretells_what_it_names_and_better_than_counting_does(rules, monkeypatch):
    read = said_and_true(**rules)
    read_nothing(monkeypatch)
    counted = said_and_true(**rules)
    errors = []
    for name, (said, true) in read.items():
        assert said.mean() == pytest.approx(true.mean(), rel=0.12, abs=0.008), name
        assert 0.6 < np.polyfit(said, true, 1)[0] < 1.4, name
        errors.append([np.mean((guess - true) ** 2) for guess in (said, counted[name][0])])
    by_reading, by_counting = np.sum(errors, axis=0)
    assert by_reading < 0.9 * by_counting


def test_with_nothing_read_the_chances_are_those_of_counting(monkeypatch):
    read_nothing(monkeypatch)
    env = play(start(["AS 9H 5D", "3H QH 9C"], "S"), "9H")  # 48 cards are unseen, 10 of them hearts
    suits = TELLS.split(env.view().encode("tells")[0])["situation"][tells.SUITS_AT :]
    hearts = suits[len(tells.SUIT) :]
    assert hearts[tells.SUIT.read_void] == pytest.approx(38 / 48 * 37 / 47)
    assert hearts[tells.SUIT.read_two] == pytest.approx(10 / 48 * 9 / 47)
    assert hearts[tells.SUIT.first_stops] == pytest.approx((46 * 45 - 38 * 37) / (48 * 47))


@pytest.mark.parametrize("players", [2, 4, 7])
def test_it_begins_with_clues_and_adds_nothing_to_a_call_or_among_many(players):
    for steps in (0, 10, 7 * players, 60):
        batch = midgame(30, steps, num_players=players)
        view = batch[~batch.done].view()
        short, full = (ko.ENCODINGS[e].split(view.encode(e)) for e in ("clues", "tells"))
        assert (short["situation"] == full["situation"][:, : tells.TABLE_AT]).all()
        assert (short["moves"] == full["moves"][..., : tells.CARD_AT]).all()
        adds = full["situation"][:, tells.TABLE_AT :].any(axis=1)
        assert (adds == (view.trump >= 0) & (view.alive.sum(axis=1) <= 4)).all()


def test_the_numbers_are_those_of_release_3_0():
    golden = np.load(SAMPLES / "tells-1.npz")
    for key in golden:
        players, steps = map(int, key.split("-"))
        batch = midgame(4, steps, num_players=players, dogs_life=players == 3)
        assert np.array_equal(batch.encode("tells"), golden[key]), key
    assert len(golden) > 9


@pytest.mark.release
def test_the_recipe_fits_a_reader_that_the_encoding_can_use(capsys):
    spec = importlib.util.spec_from_file_location("recipe", ROOT / "train" / "hand_reading.py")
    spec.loader.exec_module(recipe := importlib.util.module_from_spec(spec))
    arrays = recipe.fit(updates=2).in_steps()
    assert sum(one.size for one in arrays.values()) == hand_reading.load_reader().size
    words = capsys.readouterr().out.splitlines()[-1].split()
    assert float(words[2]) < float(words[-1]) - 0.5

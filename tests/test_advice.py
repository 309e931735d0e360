import json
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, TABLES, knockout, random_game
from hypothesis import assume, given
from hypothesis import strategies as st
from typer.testing import CliRunner

import knockout_env as ko
from knockout_agents import sample_worlds, weigh_worlds
from knockout_agents.search.advice import advise
from knockout_cli import app
from knockout_env.formats.typed_position import read_notes, view_from_notes

CLEAN = "players: 3\ntrumps: H\nhand: QS TH 4D\nplayed: AC 7C 2H KD 9D\n"


@pytest.mark.slow
@given(st.sampled_from(TABLES), st.integers(0, 1000), st.integers(0, 90))
def test_notes_of_a_real_game_give_that_players_view(rules, seed, moves):
    env = random_game(seed, moves, **rules)
    view, dealt = env.view(), env.record()["rounds"][-1]
    assume(not view.done[0])
    seats = [
        s % rules["num_players"]
        for s in range(dealt["leader"], dealt["leader"] + rules["num_players"])
    ]
    seats = [seat for seat in seats if dealt["hands"][seat]]
    notes = {
        "players": len(seats),
        "hand": " ".join(map(ko.Move, np.flatnonzero(view.hand))),
        "trumps": dealt["trump"] or "",
        "turned up": dealt["turned_up"] or "",
        "played": " ".join(dealt["plays"]),
        "lead": rules["lead"],
    }
    if dealt["caller"] is not None:
        notes["caller"] = seats.index(dealt["caller"])
    if dealt.get("dogs"):
        notes |= {
            "dogs": " ".join(str(seats.index(dog)) for dog in dealt["dogs"]),
            "hand size": view.hand_size[0],
        }
    typed = view_from_notes("\n".join(f"{key}: {value}" for key, value in notes.items()))
    assert seats[typed.seat[0]] == view.seat[0]
    assert (np.flatnonzero(typed.action_mask()) == np.flatnonzero(view.action_mask())).all()
    assert [*seats, -1][typed.caller[0]] == view.caller[0]
    for name in ("played", "voids", "tricks"):
        assert (getattr(typed, name)[0] == getattr(view, name)[0, seats]).all()


@pytest.mark.parametrize(
    "text",
    [
        "# mine\n\nPlayers = 3\nTrump = Hearts\nHand = q♠, 10h,  4♦.\nPlayed = ac 7c 2h\n kd 9d",
        'players = 3\ntrump = "♥"\nhand = ["QS", "TH", "4D"]\n'
        'played = [\n"AC", "7C", "2H",\n"KD", "9D"]',
        "players: 3\ntrumps: ♥\nhand: ♠Q ♥10 ♦4\nplayed: ♣ A ♣ 7 ♥ 2, ♦ K ♦ 9",
        f"```yaml\n---\n{CLEAN}```",
        "trick: KD 9D\nhand: Q ♠ 10 ♥ 4 ♦\nplayed: AC 7C 2H\ntrumps: h\nplayers: 3",
        '{"players": 3, "trump": "H", "hand": ["QS", "TH", "4D"], "played": "AC 7C 2H KD 9D"}',
        (SAMPLES / "position-1.txt").read_text(encoding="utf-8"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_everyday_variations_read_the_same(text, encoding):
    Path("position.txt").write_text(text, encoding=encoding, newline="\r\n")
    assert (read_notes("position.txt").observe() == view_from_notes(CLEAN).observe()).all()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("players: 3\n", "", "needs a line 'players"),
        ("players: 3", "players: many", "whole number"),
        ("trumps", "trumph", "line 2: unknown key 'trumph' .did you mean 'trumps'"),
        ("trumps: H\n", "", "give 'trumps"),
        ("QS", "AC", "AC is repeated"),
        ("QS", "ZZ", "hand: 'ZZ' is not a card"),
        ("AC", "\u0410C", "is not a card .* is the cyrillic capital letter a"),
        ("KD", "KC", "move 4: KC comes from a player who had failed to follow clubs"),
        ("KD 9D", "knock", "only a dog"),
        ("KD 9D", "\nhand: 2C", "given twice"),
        ("QS TH 4D\nplayed: AC 7C 2H KD 9D", "2C 3S\nplayed: AC 7C 2H", "you hold clubs"),
        ("trumps: H", "trumps: H\nturned up: 2S", "its suit must be trumps"),
        ("trumps: H", "trumps: H\ncaller: 1", "the caller leads"),
        ("trumps: H", "trumps: H\ncaller: me", "0 for the first leader"),
        ("trumps: H", "trumps: H\ncaller: 3\nlead: dealer_left", "from 0 to 2"),
        ("trumps: H", "turned up: 3H\ncaller: 0", "there is no caller"),
        (CLEAN, "players: 3\nhand: QS\nlead: dealer_left", "to name them, 'caller"),
        ("trumps: H", "trumps: H\nformat: knockout-position/2", "newer"),
    ],
)
def test_an_impossible_position_is_explained(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        view_from_notes(CLEAN.replace(old, new))


@pytest.mark.parametrize("caller", [0, 1])
def test_trumps_can_be_asked_for_from_any_seat(caller):
    view = view_from_notes(f"players: 2\nhand: 2S\nlead: dealer_left\ncaller: {caller}")
    assert (view.seat[0], view.caller[0], view.leader[0]) == (caller, caller, 0)
    first, *others = advise(view, ko.load_agent("montecarlo:worlds=9000"), np.random.default_rng(0))
    assert (ko.Move(first.action), len(others)) == ("S", 3)
    assert first.win == pytest.approx(39 / 51, abs=0.02)


def test_an_adviser_can_draw_conclusions_from_a_typed_call():
    """With two cards each, greedy names a suit that it holds."""
    view = view_from_notes("players: 2\nhand: 2S 3D\ntrumps: H\nlead: dealer_left\ncaller: 1")
    rng = np.random.default_rng(0)
    worlds = sample_worlds(view, 200, rng)
    believed = weigh_worlds(view, worlds, "greedy", rng)[0] > 0
    assert worlds.view(seat=1).hand[believed, 26:39].any(axis=1).all()


def test_a_position_that_no_deal_fits_is_refused():
    played = "AC 2S 3S 4S 5S 6S 7S AD 8S 9S TS JS QS KS"  # six players hold nothing but two suits
    view = view_from_notes(f"players: 7\ntrumps: C\nhand: 2H 3H 4H 5H 6H\nplayed: {played}")
    with pytest.raises(ValueError, match="no deal fits"):
        advise(view, ko.load_agent("montecarlo"), np.random.default_rng(0))


@pytest.mark.slow
def test_advise_gives_each_legal_move_its_chances():
    Path("position.txt").write_text("players: 2\nhand: 2S")
    moves = json.loads(knockout("advise", "position.txt", "--json").stdout)["moves"]
    assert (moves[0]["move"], len(moves)) == ("S", 4)
    assert moves[0]["win"] == moves[0]["survive"] == pytest.approx(39 / 51, abs=0.01)


@pytest.mark.parametrize(
    ("flags", "assumed"),
    [
        (["--agent", "montecarlo:worlds=9"], "not from which cards"),
        (["--worlds", "9"], "how they have"),
    ],
)
def test_advice_says_what_it_assumes_and_claims_no_accuracy(flags, assumed):
    Path("position.txt").write_text(CLEAN)
    printed = " ".join(CliRunner().invoke(app, ["advise", "position.txt", *flags]).stdout.split())
    assert assumed in printed
    assert "can be far from these" in printed
    assert "at most" not in printed


@pytest.mark.parametrize("dogs", [False, True])
def test_the_help_in_play_explains_the_dogs_life_where_there_is_one(dogs):
    flags = ["play", "--dogs-life"] if dogs else ["play"]
    printed = CliRunner().invoke(app, flags, input="help\nquit\n").stdout
    assert printed.count("type knock") == (2 if dogs else 0)


@pytest.mark.slow
def test_advise_can_ask_any_agent_that_knows_its_chances():
    Path("position.txt").write_text(CLEAN)
    Path("seer.py").write_text(
        "import numpy as np\n"
        "class Seer:\n"
        "    def act(self, view, rng): ...\n"
        "    def chances(self, view, rng):\n"
        "        print('thinking')\n"
        "        return np.full((1, 56), 0.5), np.full((1, 56), view.round / 10)\n"
    )
    printed = knockout("advise", "position.txt", "--agent", "seer.py:Seer", "--json").stdout
    assert json.loads(printed)["moves"] == [{"move": "4D", "survive": 0.5, "win": 0.4}]
    with pytest.raises(ValueError, match="needs chances"):
        advise(view_from_notes(CLEAN), ko.load_agent("greedy"), np.random.default_rng(0))


def test_the_longest_run_of_spaces_is_read():
    padded = view_from_notes(CLEAN.replace("QS", "QS," + " " * 65_000))
    assert (padded.observe() == view_from_notes(CLEAN).observe()).all()

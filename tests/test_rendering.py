import io
import os
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import SAMPLES, knockout, play, random_game, start

import knockout_env as ko
from knockout_env.formats import Mistake, mistake_in, record_of_mistake
from knockout_env.game.record import continued, game_from
from knockout_env.render.narration import tell_game, tell_mistake
from knockout_env.render.phrases import told_apart
from knockout_env.render.scene import scene_of
from knockout_env.render.text import as_text, console

HANDS = ["AS 2H 5D", "3H 4H 9C", "6H 7C 8C"]
OTHER_HANDS = ["AS 2H 5D", "3H KD QC", "JH TS 9S"]


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
@pytest.mark.parametrize(("seat", "alike"), [(0, True), (1, False), (None, False)])
def test_a_players_side_does_not_change_with_hidden_cards(mode, seat, alike):
    one, other = (
        play(start(hands, seed=seed, render_mode=mode, render_seat=seat), "2H 3H").render()
        for seed, hands in enumerate([HANDS, OTHER_HANDS])
    )
    assert np.array_equal(one, other) == alike


def test_the_text_shows_the_trick_and_then_who_took_it():
    env = play(start(HANDS, render_mode="ansi", render_seat=0, hand_size=3), "2H 3H 6H")
    assert env.render().splitlines() == [
        "Round 1, trumps ♠ spades",
        "             tricks  last trick  hand",
        "   player_0  0       2♥          5♦ A♠",
        "   player_1  0       3♥          ▒ ▒",
        ">  player_2  1       6♥ *        ▒ ▒",
        "player_2 to lead",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 4, 7])
def test_every_move_changes_the_picture(players):
    record = random_game(players, num_players=players, dogs_life=True, hand_size=3).record()
    moves = len(ko.record_arrays(record)[2])
    envs = [ko.env_from_record(record, move, render_mode="rgb_array") for move in range(moves + 1)]
    assert len({env.render().tobytes() for env in envs}) == len(envs)
    assert envs[0]._repr_png_().startswith(b"\x89PNG")


def test_human_mode_prints_each_move(capsys):
    import ipykernel  # noqa: F401 (being imported does not make this a notebook)

    play(start(HANDS, render_mode="human"), "2H")
    assert capsys.readouterr().out.count("trumps ♠ spades") == 2


@pytest.mark.release
def test_human_mode_in_a_notebook_shows_the_latest_picture():
    import nbclient
    import nbformat

    cell = nbformat.v4.new_code_cell(
        "import knockout_env as ko\n"
        "env = ko.env(render_mode='human', backend='numpy')\n"
        "env.reset(seed=0)\n"
        "env.step(env.view().action_mask().argmax())"
    )
    nbclient.execute(nbformat.v4.new_notebook(cells=[cell]))
    (output,) = cell.outputs
    assert "image/png" in output.data


@pytest.mark.slow
def test_gymnasium_records_a_video():
    env = gymnasium.make("KnockoutWhist-v0", render_mode="rgb_array", hand_size=2)
    env = gymnasium.wrappers.RecordVideo(env, "videos", disable_logger=True)
    _, info = env.reset(seed=0)
    while not info["place"]:
        info = env.step(info["action_mask"].argmax())[4]
    env.close()
    assert next(Path("videos").glob("*.mp4")).stat().st_size > 5000


def test_the_text_keeps_its_columns_with_wide_names_on_a_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    game = game_from(start(HANDS, hand_size=3).record())
    assert as_text(scene_of(game, 0, ["山田", "[b]x" * 30, "Bo"])).plain.splitlines()[2:4] == [
        f">  山田{' ' * 116}  0              5♦ 2♥ A♠",
        f"   {'[b]x' * 30}  0              ▒ ▒ ▒",
    ]


def test_a_short_deck_is_named_in_the_text_and_the_story():
    env = random_game(0, moves=0, num_players=2, ranks=5, render_mode="ansi")
    assert env.render().splitlines()[0].endswith(", a short deck of 20 cards (10 to A)")
    assert told(env, "AB")[0] == "Round 1: 7 cards each, from a short deck of 20 cards (10 to A)."


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "cp949"])  # the last lacks only ♦
def test_suits_are_letters_where_the_terminal_cannot_show_them(encoding, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr("sys.stdout", stream)
    start(HANDS, render_mode="human", render_seat=0)
    console().print("ก")
    printed = stream.buffer.getvalue().decode(encoding)
    assert "5D 2H AS" in printed
    assert "# # #" in printed
    assert printed.endswith("\\u0e01\n")


@pytest.mark.slow
def test_the_command_prints_suits_as_letters_too():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = knockout("replay", SAMPLES / "record-1.json", env=environment).stdout
    assert re.search(r"takes the trick with \w+[CDHS],", printed)
    assert "?" not in printed


def told(env, names):
    return list(tell_game(game_from(env.record()), names))


def test_seats_that_share_a_name_are_told_apart():
    env = play(start(["AS", "2H", "3H"], hand_size=1), "AS 2H 3H")
    assert told(env, ["greedy", "champion", "greedy "])[-3:] == [
        "champion took no trick and is knocked out.",
        "greedy (seat 2) took no trick and is knocked out.",
        "greedy (seat 0) took every trick and wins the game!",
    ]


def test_a_name_gets_no_second_bracket():
    assert told_apart(["random (2)"] * 2) == ["random (2) in seat 0", "random (2) in seat 1"]


@pytest.mark.filterwarnings("ignore:.*forfeited")
@pytest.mark.parametrize(("moves", "shown"), [("2C", [0, None, None]), ("2C knock", [0, 56, None])])
def test_a_forfeit_does_not_make_a_dog_knock(moves, shown):
    position, options = {"dogs": [1], "dogs_life_used": True}, {"illegal_action": "forfeit"}
    env = start(["2C 3C", "4H", "2H 3H"], position=position, dogs_life=True, **options)
    game = game_from(play(env, f"{moves} AS").record())
    assert [seat.played for seat in scene_of(game, None).seats] == shown


def test_a_mistake_is_told_where_it_was_made_even_if_the_game_went_on():
    game = game_from(play(start(HANDS, hand_size=3), "2H").record())
    record = record_of_mistake(Mistake(game, ko.Move("4H").id, ko.Move("3H").id, 0.125))
    game.play(ko.Move("3H").id)
    assert tell_mistake(mistake_in(continued(record, game), game), ["Ann", "Bo", "Cy"]) == [
        "Bo plays 4♥, but 3♥ is better.",
        "That costs an estimated 12.5 points of the chance to win, "
        "over all the hands that the others might hold.",
    ]


def test_a_mistake_without_its_moves_number_is_at_the_records_end():
    record = play(start(HANDS, hand_size=3), "2H").record()
    record["mistake"] = {"plays": "4H", "better": "3H", "costs": 0.1}
    mistake = mistake_in(record, game_from(record))
    assert (mistake.position.length, mistake.exact) == (1, False)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("I led the ace", 'it needs "plays"'),
        ({"plays": "9C", "better": "2H", "costs": 0.1}, "9C is not legal after 0 moves"),
        ({"plays": "AS", "better": "2H", "costs": "a lot"}, "costs must be a number"),
        ({"plays": "AS", "better": "2H", "costs": 0.1, "move": 3}, "move must be"),
    ],
)
def test_a_mistake_that_does_not_fit_leaves_the_game_to_be_shown(given, cause):
    record = start(HANDS, hand_size=3).record() | {"mistake": given}
    with pytest.warns(UserWarning, match=cause):
        assert mistake_in(record, game_from(record)) is None


@pytest.mark.parametrize("names", [["", " ", "a"], ["a", "a", "a (seat 0)"]])
def test_no_two_seats_end_up_with_one_name(names):
    assert len(set(filter(str.strip, told_apart(names)))) == 3


def test_only_the_player_called_you_is_spoken_to():
    names = ["You", "You Wei", "He who leads"]
    env = play(start(HANDS, hand_size=3), "2H 3H 6H 7C AS 9C 5D 4H 8C")
    story = told(env, names)
    for line in [
        "You lead 2♥.",
        "You Wei plays 3♥.",
        "He who leads takes the trick with 6♥, the highest heart played.",
        "You have no clubs and play a trump, A♠.",
        "You take the trick with A♠, the only trump played.",
        "The round is over. Tricks: you 2, You Wei 0, He who leads 1.",
        "You Wei took no trick and is knocked out.",
        "You get to name trumps.",
    ]:
        assert line in story
    assert story[-1] == "The record stops here. The game is not finished."


def test_every_verb_agrees_with_you():
    games = [random_game(seed, num_players=3, hand_size=4, dogs_life=True) for seed in range(25)]
    said = " ".join(
        line for env in games for line in told(env, ["You", "A", "B"]) if line.startswith("You ")
    )
    verbs = ["lead", "play", "take", "name", "knock", "keep", "throw", "get", "win"]
    assert all(f" {verb} " in said.replace(",", " ") for verb in [*verbs, "have", "are"])
    assert not {*(verb + "s" for verb in verbs), "has", "is"} & set(re.findall(r"\w+", said))

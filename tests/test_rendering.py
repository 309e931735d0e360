import json
import shutil
from pathlib import Path

import gymnasium
import nbclient
import nbformat
import numpy as np
import pytest
from helpers import SAMPLES, knockout, play, random_game, start

import knockout_env as ko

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


@pytest.mark.parametrize("players", range(2, 8))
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


def test_human_mode_in_a_notebook_shows_the_latest_picture():
    cell = nbformat.v4.new_code_cell(
        "import knockout_env as ko\n"
        "env = ko.env(render_mode='human', backend='numpy')\n"
        "env.reset(seed=0)\n"
        "env.step(env.view().action_mask().argmax())"
    )
    nbclient.execute(nbformat.v4.new_notebook(cells=[cell]))
    (output,) = cell.outputs
    assert "image/png" in output.data


def test_gymnasium_records_a_video():
    env = gymnasium.make("KnockoutWhist-v0", render_mode="rgb_array", hand_size=2)
    env = gymnasium.wrappers.RecordVideo(env, "videos", disable_logger=True)
    _, info = env.reset(seed=0)
    while not info["place"]:
        info = env.step(info["action_mask"].argmax())[4]
    env.close()
    assert next(Path("videos").glob("*.mp4")).stat().st_size > 5000


CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
def test_the_replay_page_steps_by_keyboard_hides_hands_and_keeps_names_as_text():
    from playwright.sync_api import sync_playwright

    name = "</script><img src=x onerror=document.title='pwned'>"
    record = json.loads((SAMPLES / "record-1.json").read_text()) | {"players": [name, "Bo"]}
    ko.save_records("game.json", record)
    assert (
        knockout("replay", "game.json", "--html", "game.html", "--agent", "greedy").returncode == 0
    )

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, errors, requests = browser.new_page(viewport={"width": 360, "height": 700}), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("game.html").resolve().as_uri())

        def count(selector):
            return page.locator(selector).count()

        assert (count(".hand .card"), count(".back"), count(".score")) == (14, 0, 7)
        page.keyboard.press("ArrowRight")
        assert (count(".hand .card"), count(".played .card")) == (13, 1)
        page.keyboard.press("h")
        assert (count(".back"), count(".score")) == (13, 0)
        page.keyboard.press("PageDown")
        assert page.inner_text("#heading").startswith("Round 2")
        page.keyboard.press("End")
        assert page.inner_text("#status") == f"Won by {record['players'][record['winner']]}"
        assert page.locator(".name").first.inner_text() == name
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert (count("img"), errors, len(requests)) == (0, [], 1)

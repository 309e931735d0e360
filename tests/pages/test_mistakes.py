"""The whole way from `exploit` to its report, and on to the replay of a mistake."""

from pathlib import Path

import pytest
from browsing import assert_legible, texts, visit, windows
from helpers import knockout

import knockout_env as ko
from knockout_agents import exploit, load_results
from knockout_agents.reports.page import as_html
from knockout_cli.study import replay
from knockout_env.game import pretty

pytestmark = pytest.mark.slow

METHODS = {
    "exact": {"ranks": 2, "hand_size": 2, "num_players": 3},
    "search": {"games": 64, "worlds": 20, "minutes": 60, "hand_size": 4, "dogs_life": True},
}


@pytest.fixture(scope="module", params=METHODS)
def found(request):
    return exploit("random", method=request.param, **METHODS[request.param])


def moves_of(record):
    return [pretty(ko.Move(record["mistake"][key]).id) for key in ("plays", "better")]


def cost_of(record):
    return f"{100 * record['mistake']['costs']:.1f} points"


def cards(page, selector):
    return [text.replace("\ufe0e", "").replace(" ", "") for text in texts(page, selector)]


@windows("narrow")
def test_the_report_shows_each_position_as_the_agent_saw_it(page, found):
    visit(page, as_html(found))
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    assert_legible(page)
    assert found["positions"]
    for article, record in zip(page.locator("article").all(), found["positions"], strict=True):
        view, moves = ko.env_from_record(record).view(), moves_of(record)
        assert cost_of(record) in texts(article, ".cost")[0]
        assert cards(article, ".hand .card") == [pretty(c) for c in view.hand[0].nonzero()[0]]
        assert all(move in texts(article, "p")[0] for move in moves)
        marked = cards(article, ".worse") + cards(article, ".better")
        assert marked == (moves if view.trump[0] >= 0 else [])
        assert len(cards(article, "dd span .card")) == len(record["rounds"][-1]["plays"])


@windows("sideways")
def test_a_record_opens_at_its_mistake_and_can_be_left_and_found_again(page, found):
    record = found["positions"][0]
    ko.save_records("costly.jsonl", found["positions"])
    replay(Path("costly.jsonl"), html=Path("game.html"))
    page.goto(Path("game.html").resolve().as_uri())

    assert cards(page, "#mistake .move") == moves_of(record)
    assert cost_of(record) in page.inner_text("#mistake")
    assert ("95% interval" in page.inner_text("#mistake")) == ("ci95" in record["mistake"])
    assert page.inner_text("#count").startswith(f"Move {record['mistake']['move']} ")
    assert cards(page, ".hand .card:not(.back)") == cards(page, ".turn .hand .card") != []
    assert_legible(page)

    page.keyboard.press("h")
    assert cards(page, "#mistake .move, .worse, .better") == []
    page.keyboard.press("h")
    if record["mistake"]["move"]:
        page.keyboard.press("Home")
        assert page.inner_text("#mistake") == ""
        page.click("#to-mistake")
    page.reload()
    assert cards(page, "#mistake .move") == moves_of(record)


@pytest.mark.release
@windows("desktop")
def test_the_commands_agree_on_a_mistake(page):
    flags = ["--method", "exact", "--ranks", 2, "--hand-size", 3, "--records", "costly.jsonl"]
    flags += ["--report", "report.html", "--report", "report.json"]
    printed = knockout("exploit", "greedy", *flags, check=True).stdout
    record = ko.load_records("costly.jsonl")[1]
    assert record == load_results("report.json")["positions"][1]

    page.goto(Path("report.html").resolve().as_uri())
    told = texts(page, ".told")[1]
    assert f"{told} It costs {cost_of(record)}." in printed
    told = told.removeprefix("The agent")

    printed = knockout("replay", "costly.jsonl", "--game", 2, check=True).stdout
    assert f"{told}\nThat costs {cost_of(record)} " in printed
    knockout("replay", "costly.jsonl", "--game", 2, "--html", "game.html", check=True)
    page.goto(Path("game.html").resolve().as_uri())
    assert texts(page, "#mistake p")[0].endswith(told)

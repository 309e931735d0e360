"""How a report looks in a browser. tests/test_reports.py checks what it says."""

import re

import pytest
from browsing import MARKUP, assert_legible, in_each_window, texts, visit, windows
from helpers import SAMPLES
from made_up_results import (
    ARENA,
    EMOJI,
    EVAL,
    PAYOFFS,
    PERSIAN,
    PROFILE,
    SEARCHED,
    TEAM,
    league,
    round_robin,
)

from knockout_agents import load_results
from knockout_agents.reports.page import as_html

pytestmark = pytest.mark.slow

VARIANTS = ["no_void_tracking", "seed1", "seed2", "no_counting", "wide"]
PATHS = [f"experiments/ablations/{variant}/card_counting_bot.py:MyBot" for variant in VARIANTS]
NAMES = [*PATHS, PERSIAN, EMOJI, MARKUP]
FAILURE = {"agent": MARKUP, "message": f"{MARKUP} failed", "record": None}
RESULTS = {
    "adjusted": EVAL | {"adjusted": {"win_rate": 0.841, "ci95": [0.8405, 0.8415], "worth": 16}},
    "thirteen rounds": EVAL | {"knockout_rounds": [0.01] * 13},
    "team": TEAM,
    "comparison": load_results(SAMPLES / "compare-1.json"),
    "line-ups": PAYOFFS,
    "league": league([120, 100, -900], unseated=PATHS, disqualified=[FAILURE], changed=PATHS),
    "partial": ARENA | {"partial": True, "failure": FAILURE},
    "search": SEARCHED | {"tried": [{"method": "bots", "response": MARKUP, "gain": -0.031}]},
    "profile": PROFILE,
}


@pytest.fixture(scope="module")
def eight():
    return round_robin(NAMES)


@pytest.fixture(scope="module")
def thirty():
    return round_robin([f"class/team_{n}/bot.py:MyBot" for n in range(30)])


def interval(match):
    return "{:.1%} to {:.1%}".format(*match["ci95"])


def read(page, results):
    """Opens the report with all of it unfolded, and checks what must hold for any."""
    visit(page, as_html(results))
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    assert_legible(page)
    assert page.locator("img, script").count() == 0
    text = page.inner_text("body")
    assert not re.search(r"[-+]0(\.0+)?(?![.\d])|0\.0000\b|None|nan", text)
    return text


@pytest.mark.parametrize("name", RESULTS)
def test_each_kind_of_result_is_legible_in_every_window(page, name):
    read(page, RESULTS[name])
    for _ in in_each_window(page):
        assert_legible(page)


@windows("desktop")
def test_an_arena_of_long_names_has_a_matrix_in_the_order_of_its_ranking(page, eight):
    read(page, eight)
    ranked = [entry["agent"] for entry in eight["ranking"]]
    assert texts(page, "#ranking .name") == texts(page, "#head-to-head .name") == ranked

    rates = {(match["agent"], match["against"]): match["win_rate"] for match in eight["matches"]}
    better = {frozenset(pair["agents"]): pair["better"] for pair in eight["comparisons"]}
    cells = iter(texts(page, "#head-to-head td"))
    for row, column in ((row, column) for row in ranked for column in ranked):
        cell, winner = next(cells), better.get(frozenset([row, column]))
        assert cell.endswith(f"{rates[row, column]:.1%}") if row != column else cell == ""
        assert ("▲" in cell, "▼" in cell) == (winner == row, winner == column)
    assert len(set(better.values())) > 2

    intervals = texts(page, "#matches td.interval")
    assert all(interval(match) in intervals for match in eight["matches"])


@windows("narrow")
def test_figures_do_not_run_together_on_the_narrowest_phone(page, eight):
    read(page, eight)
    room = page.locator(".grid td b").evaluate_all("""all => all.map(figure =>
        figure.parentElement.clientWidth - figure.getBoundingClientRect().width)""")
    assert min(room) >= 6


@windows("desktop")
def test_printing_unfolds_the_intervals(page, eight):
    def shown():
        cells = page.locator("#matches td.interval")
        return cells.evaluate_all("all => all.filter(cell => cell.checkVisibility()).length")

    visit(page, as_html(eight))
    assert shown() == 0
    page.emulate_media(media="print")
    assert shown() == 8 * 7


@windows("narrow")
def test_an_arena_of_thirty_is_one_matrix(page, thirty):
    visit(page, as_html(thirty))
    assert_legible(page)
    ranked = [entry["agent"] for entry in thirty["ranking"]]
    assert texts(page, "#ranking .name") == texts(page, "#matches summary .name") == ranked
    cells = page.locator("#head-to-head td")
    tops = cells.evaluate_all("all => all.map(cell => cell.getBoundingClientRect().top)")
    assert (len(tops), len(set(tops))) == (30 * 30, 30)
    settled = sum(bool(pair["better"]) for pair in thirty["comparisons"])
    assert page.inner_text("#head-to-head table").count("▲") == settled > 0

    page.click("#matches summary >> nth=0")
    own = {one["against"]: one for one in thirty["matches"] if one["agent"] == ranked[0]}
    intervals = texts(page, "#matches details[open] td.interval")
    assert intervals == [interval(own[rival]) for rival in ranked[1:]]


@windows("desktop")
def test_no_name_turns_a_sentence_or_a_list_around(page):
    lineup = {"agents": ["אבג", "דהו"], "win_rates": [0.5] * 2, "ci95": [[0, 1]] * 2, "games": 9}
    text = read(page, round_robin(["a\u202e", "אבג", "דהו"]) | {"lineups": [lineup]})
    assert "\u202e" not in text
    pair = page.locator("#payoffs .name", has_text=re.compile("אבג.*דהו"))
    first, last = pair.evaluate("""({firstChild: text}) => [0, text.length - 1].map(n => {
        const range = new Range();
        range.setStart(text, n), range.setEnd(text, n + 1);
        return range.getBoundingClientRect().x;
    })""")
    assert first < last


@windows("phone", "desktop")
def test_a_dot_lies_where_the_scale_says(page):
    read(page, ARENA)
    assert texts(page, "#ranking .scale span") == ["-400", "-200", "0", "+200", "+400"]

    def middle(selector, n):
        box = page.locator(selector).nth(n).bounding_box()
        return box["x"] + box["width"] / 2

    zero, two_hundred = (middle("#ranking .scale span", n) for n in (2, 3))
    along = (middle("#ranking circle", 0) - zero) / (two_hundred - zero)
    assert 200 * along == pytest.approx(187, abs=3)


def test_an_outlier_is_pointed_to_and_has_no_dot(page):
    read(page, league([900, 10, 0, 0, 0, 0, -10, -900]))
    plots = texts(page, "#ranking td.plot")
    assert plots == ["far above the rest →", *[""] * 6, "← far below the rest"]
    assert page.locator("#ranking td circle").count() == 6


def test_a_match_that_was_not_reached_is_marked(page, eight):
    pairs = eight["comparisons"][:2]  # the first agent's, against two others
    met = [set(pair["agents"]) for pair in pairs]
    matches = [one for one in eight["matches"] if {one["agent"], one["against"]} in met]
    read(page, eight | {"matches": matches, "comparisons": pairs, "partial": True})
    assert set(texts(page, "#head-to-head .name")) == set.union(*met)
    assert page.inner_text("#head-to-head table").count("?") == 2


def test_a_team_has_a_chance_of_its_own(page):
    read(page, TEAM)
    marks = page.locator("#lineups td .mark")
    *members, team = marks.evaluate_all("all => all.map(line => line.x1.baseVal.value)")
    assert members == [pytest.approx(team / 2, abs=1)] * 3

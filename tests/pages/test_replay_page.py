import json
from pathlib import Path

import numpy as np
import pytest
from advisers import Explained, Scores
from browsing import MARKUP, assert_legible, in_each_window, texts, visit, windows
from helpers import SAMPLES, play, random_game, start
from made_up_results import EMOJI, PERSIAN

import knockout_env as ko
from knockout_agents import RandomAgent
from knockout_cli.study import replay
from knockout_env.game.record import game_from
from knockout_env.render.page import replay_page

pytestmark = pytest.mark.slow

NAMES = [
    "runs/2025-06-01-selfplay-lr3e-4-seed1",
    "runs/2025-06-01-selfplay-lr3e-4-seed2",
    "experiments/ablations/no_void_tracking/card_counting_bot.py:MyBot",
    "greedy",
    "greedy",
    "You",
    "champion",
]


def page_of(env, names=NAMES, **advisers):
    game = game_from(env.record())
    return replay_page(game, names[: game.rules.num_players], advisers)


@pytest.fixture(scope="module")
def seven():
    """Round 1 has 49 moves, and knocks out seats 1 and 5."""
    env = random_game(3, num_players=7)
    return page_of(env, random=RandomAgent(), search=Explained(np.linspace(0, 1, 56)))


def in_window(page, selector):
    """Whether a tap on the middle of each would reach it."""
    return page.locator(selector).evaluate_all("""all => all.length > 0 && all.every(element => {
        const {x, y, width, height} = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    })""")


def figures_on(page):
    return [text.split()[-1] for text in texts(page, ".score")]


def test_tapping_one_spot_reaches_the_end(page):
    visit(page, page_of(random_game(1, num_players=3, hand_size=3), random=RandomAgent()))
    spot = page.locator("#next").bounding_box()
    for _ in range(int(page.get_attribute("#slider", "max"))):
        assert not page.inner_text("#status").startswith("Won by")
        page.mouse.click(spot["x"] + 5, spot["y"] + 5)
        assert page.locator("#next").bounding_box() == spot
    assert page.inner_text("#status").startswith("Won by")


@windows("phone", "desktop")
def test_names_are_whole_and_no_two_are_alike(page, seven):
    visit(page, seven)
    assert texts(page, ".name") == [*NAMES[:3], "greedy (seat 3)", "greedy (seat 4)", *NAMES[5:]]
    assert texts(page, "option")[2:] == [f"Only seat {n}: {name}" for n, name in enumerate(NAMES)]
    assert_legible(page)


@windows("desktop")
def test_a_round_ends_on_a_step_of_its_own(page, seven):
    visit(page, seven, "#move=48")
    page.click("#next")
    assert (page.inner_text("#status"), texts(page, ".hand .card")) == ("End of round 1", [])
    assert texts(page, ".tricks")[:3] == ["2 tricks", "out in round 1", "1 trick"]
    assert (len(texts(page, ".played .card")), len(texts(page, ".played.winning .card"))) == (7, 1)
    assert "You took no trick and are knocked out." in texts(page, "#story p")
    assert_legible(page)
    page.click("#next")
    assert page.inner_text("#heading") == "Round 2, trumps to be named"
    assert (texts(page, ".played .card"), len(texts(page, ".hand .card"))) == ([], 5 * 6)
    assert_legible(page)


@windows("phone", "desktop")
def test_the_advice_the_buttons_and_the_hand_on_turn_are_in_view_together(page, seven):
    visit(page, seven)
    for _ in range(9):
        assert in_window(page, ".score, h3, nav button, .turn .hand .card")
        played = texts(page, ".score.next b")[0]
        assert f"Outlined: {played}, the move that was played." in page.inner_text("#advice")
        page.keyboard.press("ArrowRight")
        assert played.replace("\ufe0e", "") in texts(page, "#story p")[0]
    assert texts(page, "h3")[1] == "search: chance to win the game"


@windows("narrow", "sideways", "tablet")
def test_the_trick_and_the_seat_on_turn_stay_in_a_small_window(page, seven):
    visit(page, seven, "#move=1")
    for move in range(1, 15):  # so that each seat follows the one before it, and the last the first
        assert in_window(page, "nav > *, #trick .card, .turn :is(.who > *, .hand > *), #status")
        assert len(texts(page, "#trick .card")) == (move - 1) % 7 + 1
        just_played = texts(page, "#trick .card")[-1].replace("\ufe0e", "").replace(" ", "")
        assert just_played in texts(page, "#story p")[0]
        page.keyboard.press("ArrowRight")
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert_legible(page)


@windows("phone", "sideways")
def test_a_table_that_does_not_fit_says_which_way_there_is_more(page, seven):
    visit(page, seven)  # the last seat is on turn
    assert page.inner_text("#table .more") == "▲ more above"
    seats, sign = (page.locator(one).bounding_box() for one in ("#seats", "#table .more"))
    assert seats["y"] + seats["height"] <= sign["y"]
    page.locator("#seats").evaluate("seats => seats.scrollTo(0, 0)")
    page.wait_for_selector("#table .more:text-is('▼ more below')")
    visit(page, page_of(random_game(3, num_players=2)), file="two.html")
    assert page.inner_text("#table .more") == ""


@pytest.fixture(scope="module")
def thirteen():
    env = random_game(3, moves=6, num_players=3, hand_size=13)
    return page_of(env, **{name: RandomAgent() for name in "abc"})


def test_hands_of_thirteen_are_further_apart_than_their_own_rows(page, thirteen):
    visit(page, thirteen)
    for _ in in_each_window(page):
        hands = page.locator(".seat .hand").evaluate_all(
            "all => all.map(hand => [...hand.children].map(card => card.getBoundingClientRect()))"
        )
        first, second, _ = hands
        between_rows = first[-1]["top"] - first[0]["bottom"]
        assert second[0]["top"] - first[-1]["bottom"] > max(3 * between_rows, 8)
        assert_legible(page)


@windows("narrow", "sideways")
def test_long_advice_can_be_read_to_its_end_and_the_next_step_starts_at_the_top(page, thirteen):
    visit(page, thirteen)
    assert page.inner_text("aside .more") == "▼ more below"
    page.locator("#commentary").evaluate("panel => panel.scrollTo(0, panel.scrollHeight)")
    assert in_window(page, ".scores:last-of-type .score:last-child, .legend")
    page.keyboard.press("ArrowRight")
    assert page.locator("#commentary").evaluate("panel => panel.scrollTop") == 0
    assert in_window(page, "#story p, .turn .hand .card")


@pytest.mark.parametrize(
    ("scores", "written"),
    [
        ([1001, 1002, 998.4], ["1001", "1002", "998"]),
        ([1000.2, 1000.4, 7], ["1000.2", "1000.4", "7"]),
        ([0.12341, 0.12344, 0.5], ["0.12341", "0.12344", "0.5"]),
        ([2e6, 2.001e6, 3], ["2.000e+6", "2.001e+6", "3"]),
        ([0.3, 0.1 + 0.2, 1 / 3], ["0.3", "0.3", "0.333"]),
    ],
)
def test_scores_that_differ_look_different(page, scores, written):
    visit(page, page_of(start(["2C 3C 4C", "2H 3H 4H"]), q=Scores(np.resize(scores, 56))))
    assert figures_on(page) == written


def test_the_legend_speaks_of_a_star_only_where_there_is_one(page):
    env = play(start(["2C 3C", "4C 3H"]), "2C")
    visit(page, page_of(env, random=RandomAgent(), q=Scores(np.arange(56))))
    assert "★" in page.inner_text(".legend")
    page.keyboard.press("End")  # a forced move
    assert (len(texts(page, ".score")), page.inner_text(".legend")) == (2, "")


def test_only_shares_are_percentages_and_then_at_every_step(page):
    small, some_large = np.arange(56) / 50 + 0.25, np.arange(56) / 20
    advisers = {"own": Scores(small), "chance": Explained(small), "odd": Explained(some_large)}
    visit(page, page_of(start(["2C 3C", "2H 3H"]), **advisers))
    assert figures_on(page) == ["0.25", "0.27", "25.0%", "27.0%", "0.0%", "5.0%"]
    visit(page, page_of(play(start(["2C 3C", "2H 3H"]), "2C"), **advisers), file="longer.html")
    assert figures_on(page)[-2:] == ["0", "0.05"]


@windows("phone", "narrow")
def test_awkward_scores_fit_their_tiles_and_the_best_is_marked(page):
    scores = np.zeros(56)
    scores[[0, 1, 2, 13, 26, 39, 40]] = np.nan, -0.00123, -1.5e-7, -np.inf, -123456, -0.0456, -2e9
    visit(page, page_of(start(["2C 3C 4C 2D 2H 2S 3S", "5C 6C 7C 8C 9C TC JC"]), q=Scores(scores)))
    assert figures_on(page) == ["NaN", "-0.00123", "-1.5e-7", "-∞", "-123456", "-0.0456", "-2.0e+9"]
    assert [text[:2] for text in texts(page, ".score.best b")] == ["4♣"]
    inks = page.locator(".score b").evaluate_all("all => all.map(b => getComputedStyle(b).color)")
    assert [ink != inks[0] for ink in inks] == [False, False, False, True, True, False, False]
    assert_legible(page)


def test_h_hides_the_hands_and_then_shows_those_that_were_shown(page, seven):
    visit(page, seven, "#move=10")  # seat 0 is on turn
    page.select_option("#hands", "0")
    for hands, face_up, scores in [("none", 0, 0), ("0", 6, 4)]:
        page.keyboard.press("h")
        page.reload()
        assert page.input_value("#hands") == hands
        assert len(texts(page, ".hand .card:not(.back)")) == face_up
        assert len(texts(page, ".score")) == scores
    page.select_option("#hands", "1")
    assert texts(page, ".score") == []


def test_the_step_and_the_hands_outlast_a_reload_and_going_back(page, seven):
    visit(page, seven)
    for key in ["h", "PageDown", "ArrowRight"]:
        page.keyboard.press(key)
    assert page.evaluate("location.hash") == "#move=50&hands=none"
    visit(page, "<title>Elsewhere</title>", file="elsewhere.html")
    for come_back in (page.go_back, page.reload):
        come_back()
        assert page.input_value("#hands") == "none"
        assert page.inner_text("#count").startswith("Move 50 ")
        assert (len(texts(page, ".back")), texts(page, ".hand .card:not(.back)")) == (30, [])
    page.click("#round-back")
    page.click("#back")
    page.reload()
    assert page.inner_text("#status") == "End of round 1"


def test_an_address_that_fits_nothing_shows_the_start_and_no_hands(page, seven):
    visit(page, seven, "#move=999&hands=9")
    assert page.inner_text("#count").startswith("Move 0 ")
    assert texts(page, ".hand .card:not(.back)") == []
    assert page.inner_text("#notice") == (
        "This game has no step “move=999”, so it opens at the start. "
        "This table has no seat 9, so the hands are hidden."
    )
    assert in_window(page, "#notice")
    page.click("#next")
    page.reload()
    assert page.inner_text("#notice") == ""


@pytest.mark.filterwarnings("ignore:.*forfeited")
def test_the_last_step_says_why_an_unfinished_game_stops(page):
    visit(page, page_of(random_game(2, moves=5, num_players=3, ranks=4)))
    assert "3 players, a short deck of 16 cards (J to A)" in page.inner_text("header")
    assert "stops" not in page.inner_text("#story")
    page.keyboard.press("End")
    assert texts(page, "#story p")[-1] == "The record stops here. The game is not finished."

    env = play(start(["2C 3C", "2H 3H"], illegal_action="forfeit"), "2C AS")
    visit(page, page_of(env, ["Ann", "Bo"]), file="forfeit.html")
    page.keyboard.press("End")
    page.reload()
    assert texts(page, "#story p, #status") == [
        "Bo made an illegal move, which forfeits the game.",
        "Ann wins, as the only player left.",
        "Forfeited by Bo, and won by Ann",
    ]


def test_the_commands_page_keeps_names_as_text(page):
    record = json.loads((SAMPLES / "record-1.json").read_text()) | {
        "players": [MARKUP, PERSIAN + EMOJI]
    }
    ko.save_records("game.json", record)
    replay(Path("game.json"), html=Path("game.html"), agent=["random"])
    page.goto(Path("game.html").resolve().as_uri())
    assert (len(texts(page, ".hand .card")), len(texts(page, ".score"))) == (14, 7)
    page.keyboard.press("End")
    assert page.inner_text("#status") == f"Won by {record['players'][record['winner']]}"
    assert texts(page, ".name") == record["players"]
    assert texts(page, "option")[2] == f"Only seat 0: {MARKUP}"
    assert page.locator("img").count() == 0

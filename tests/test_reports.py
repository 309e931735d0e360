"""What the terminal, the page and the CSV say of a result. tests/pages checks how a page looks."""

import csv
import io
import re
from html import unescape

import pytest
from helpers import SAMPLES, play, start
from hypothesis import given
from hypothesis import strategies as st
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
    with_mistake,
)

from knockout_agents import arena, evaluate, load_results
from knockout_agents.reports import wording
from knockout_agents.reports.csv_text import csv_lines
from knockout_agents.reports.layouts import layout_of
from knockout_agents.reports.page import as_html
from knockout_agents.reports.scale import Scale, round_ticks
from knockout_agents.reports.spreadsheet import as_csv
from knockout_agents.reports.text import Line, as_text
from knockout_cli.publishing import publisher


def terminal(results):
    lines = []
    for block in as_text(results):
        if isinstance(block, Line):
            lines.append(block.text)
        else:
            lines += [" ".join(filter(None, row)) for row in [block.headings, *block.rows]]
    return "\n".join(lines)


def page(results):
    body = as_html(results).partition("</style>")[2].replace("<wbr>", "")
    body = re.sub('<span class="column">.*?</span>', "", body)  # only a phone shows these
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def rows(results):
    return list(csv.DictReader(io.StringIO(as_csv(results).removeprefix("\ufeff"))))


@pytest.fixture(params=[terminal, page])
def shown(request):
    return request.param


STORED = sorted(
    path.name for path in SAMPLES.glob("*.json") if "knockout-results/" in path.read_text()[:99]
)


@pytest.mark.parametrize("name", STORED)
def test_the_results_of_every_release_draw_in_all_three(name, shown):
    results = load_results(SAMPLES / name)
    agents = results["agents"] if "agents" in results else [results["against"]]
    assert all(agent in shown(results) and agent in as_csv(results) for agent in agents)
    assert not re.search(r"None|\bnan\b", shown(results) + as_csv(results))


def test_an_arena_gives_each_figure_with_its_interval(shown):
    text = shown(ARENA)
    assert "greedy beats random by 69.0 points (95% interval 57.9 to 80.1)." in text
    assert "greedy +187 +148 to +248" in text
    assert "greedy against random 86.0% 78.4% to 91.2% 100" in text
    assert "greedy 90.0% 100 1.10 4.1 311 ns" in text


def test_the_csv_has_a_row_for_each_match_and_each_rank():
    table = rows(ARENA)
    assert [(row["agent"], row["against"]) for row in table] == [
        ("greedy", "random"),
        ("random", "greedy"),
        ("greedy", "(mixed tables)"),
        ("random", "(mixed tables)"),
    ]
    match, rank = ARENA["matches"][1], ARENA["ranking"][0]
    columns = ["win_rate", "win_rate_low", "win_rate_high", "place_2", "out_in_round_5", "games"]
    assert [float(table[0][key]) for key in columns] == [0.86, *match["ci95"], 0.14, 0.07, 100]
    columns = ["rating", "rating_low", "rating_high", "win_rate"]
    assert [float(table[2][key]) for key in columns] == [rank["rating"], *rank["ci95"], 0.9]


def test_a_comparison_shows_the_leader_first_and_saves_the_sides_as_given(shown):
    results = load_results(SAMPLES / "compare-1.json")
    low, high = results["ci95"]
    difference = -results["difference"]
    results |= {"agents": ["greedy", "heuristic"], "difference": difference, "ci95": [-high, -low]}
    assert "heuristic over greedy +5.83 +2.51 to +9.15 1,024" in shown(results)
    last = rows(results)[-1]
    assert (last["agent"], last["against"]) == ("greedy", "(less heuristic)")
    assert (float(last["difference"]), float(last["difference_low"])) == (difference, -high)


def test_an_adjusted_win_rate_stands_beside_the_plain_one(shown):
    results = EVAL | {"adjusted": {"win_rate": 0.841, "ci95": [0.82, 0.862], "worth": 6}}
    assert "with the luck taken out 84.1% 82.0% to 86.2% each worth 6.0" in shown(results)
    (row,) = rows(results)
    assert (row["win_rate"], row["adjusted"], row["adjusted_high"]) == ("0.86", "0.841", "0.862")


def test_a_narrow_interval_gets_a_second_decimal(shown):
    assert "86.00% 85.96% to 86.04%" in shown(EVAL | {"ci95": [0.8596, 0.8604]})


def test_an_adjusted_arena_is_judged_with_the_luck_taken_out(shown):
    (pair,) = ARENA["comparisons"]
    unsure = {"difference": -0.01, "ci95": [-0.03, 0.01], "better": None, "more_games": 1234}
    text = shown(ARENA | {"comparisons": [pair | {"adjusted": pair | unsure}]})
    assert "greedy leads random by 1.0 points (95% interval -1.0 to 3.0)" in text
    assert "about 1,200 more games" in text
    assert "greedy beats" not in text


def test_a_line_up_is_shown_once_with_the_longer_side_of_each_interval(shown):
    assert "greedy, random 100 games 86.0% ±8.0 14.0% ±8.0" in shown(PAYOFFS)
    assert "random, greedy" not in shown(PAYOFFS)
    members = [row for row in rows(PAYOFFS) if row["against"] == "(at greedy, random)"]
    figures = [(row["agent"], row["place_in_lineup"], row["win_rate"]) for row in members]
    assert figures == [("greedy", "0", "0.86"), ("random", "1", "0.14")]


def test_without_ratings_an_agents_finishes_are_pooled_by_the_games_of_its_matches(shown):
    longer = ARENA["matches"][1] | {"against": "third", "games": 300, "places": [0.5, 0.5]}
    third = ARENA["matches"][0] | {"agent": "third"}
    results = ARENA | {"ranking": [], "matches": [*ARENA["matches"], longer, third]}
    assert "greedy 59.0% 400 1.41" in shown(results | {"comparisons": []})


def test_a_team_is_the_headline(shown):
    assert (
        "The team of Ann and Ben wins 90.0% of 100 games (95% interval 85.0% to 95.0%), "
        "where its chance is 66.7%."
    ) in shown(TEAM)
    assert "Ann wins" not in shown(TEAM)


# Leagues and stores


def test_every_entrant_and_the_seed_are_in_all_three(shown):
    failure = {"agent": "broken", "message": "broken failed\nin line 3", "record": None}
    results = league([10, -10], seed=987654321, unseated=["idle"], disqualified=[failure])
    results["agents"].append("idle")
    text = shown(results)
    assert all(name in text for name in ["bot_0", "bot_1", "idle", "broken", "in line 3"])
    assert "There were too few games, so 1 of the 3 entrants sat in no game." in text
    assert "--seed 987654321" in text
    assert list(rows(results)[0]) == list(rows(ARENA)[0])  # the columns keep their order
    assert {(row["agent"], row["against"], row["seed"]) for row in rows(results)} == {
        ("bot_0", "(mixed tables)", "987654321"),
        ("bot_1", "(mixed tables)", "987654321"),
        ("idle", "(not seated)", "987654321"),
        ("broken", "(disqualified)", "987654321"),
    }


@pytest.mark.slow
def test_a_real_league_with_too_few_games_names_everyone(shown):
    agents = {f"bot_{n:02}": "random" for n in range(30)}
    results = arena(agents, games=4, matches=False, num_players=2, hand_size=2, seed=1)
    assert all(name in shown(results) for name in agents)
    assert sorted(row["agent"] for row in rows(results)) == list(agents)


def test_the_only_entrant_left_is_named(shown):
    failure = {"agent": "broken", "message": "broken failed", "record": None}
    text = shown(league([], agents=["Ann"], disqualified=[failure]))
    assert "Ann" in text
    assert "too few games" not in text


def test_a_store_says_what_it_did_not_trust(shown):
    stored = EVAL | {"games_reused": 0, "reused": {}}
    assert "--trust-store" not in shown(stored | {"changed": [], "damaged_rows": 0})
    text = shown(stored | {"changed": ["Ann", "Ben"], "damaged_rows": 2})
    assert "stored games of Ann and Ben were played again" in text
    assert "none of their games was reused" in text
    assert "--trust-store skips the check" in text
    assert "2 damaged rows" in text


def test_an_interrupted_league_says_nothing_of_matches(shown):
    text = shown(league([10, -10], partial=True, games_planned=3000))
    assert "Partial: 300 of 3,000 games were played." in text
    assert "match" not in text.lower()


def test_wins_stand_beside_ratings_only_if_they_come_from_the_same_games(shown):
    assert "bot_0 +10 +5 to +15 90.0% 100" in shown(league([10, -10]))
    assert "+148 to +248 90.0%" not in shown(ARENA)


def test_a_partial_arena_compares_finishes_only_at_the_mixed_tables(shown):
    mixed, other = ARENA["ranking"]
    ranking = [mixed | {"at_mixed_tables": True}, other | {"at_mixed_tables": False}]
    results = ARENA | {"partial": True, "ranking": ranking}
    assert "greedy 90.0% 100" in shown(results)
    assert "random 10.0% 100" not in shown(results)
    assert rows(results)[-1]["against"] == "(its other games)"
    assert "90.0%" not in shown(ARENA | {"partial": True})  # an older release did not say which


def test_a_partial_arena_says_how_many_pairs_did_not_meet(shown):
    results = ARENA | {"partial": True, "agents": [*ARENA["agents"], "late"]}
    assert "The run stopped before 2 more pairs met." in shown(results)
    assert "The run stopped, so 1 of the 3 entrants sat in no game." in shown(results)


def test_points_are_only_games_in_a_hundred(shown):
    assert "point" not in shown(league([10, -10]))


@pytest.mark.parametrize(
    ("ratings", "beyond"),
    [
        ([120, 100, -220], [-220]),
        ([900, 20, 10, 0, -10, -20, -30, -900], [900, -900]),
        ([52, 51, 50, 20, 0, -300], [-300]),
        ([200, 0, -300], []),
        ([100] * 16 + [-100] * 14, []),
        ([200, -200], []),
    ],
)
def test_a_few_outliers_do_not_flatten_the_ranking(ratings, beyond):
    scale = Scale(layout_of(league(ratings)).sections[0].blocks[0])
    assert [rating for rating in ratings if not scale.holds(rating)] == beyond


@pytest.mark.parametrize(
    ("low", "high", "ticks"),
    [(0.25, 0.36, [0.25, 0.3, 0.35, 0.4]), (-1, 1, [-1, -0.5, 0, 0.5, 1]), (0, 0, [0, 1e-5])],
)
def test_a_scale_has_round_ticks_that_span_its_figures(low, high, ticks):
    assert round_ticks(low, high) == pytest.approx(ticks)


# Exploits


def test_an_estimated_gain_is_called_one(shown):
    text = shown(SEARCHED)
    assert "gains +1.4 points over chance (95% interval +1.0 to +1.8; 123 games)" in text
    assert "That is an estimate for this one response." in text
    assert "do not show" not in text
    assert "do not show that it gains anything" in shown(SEARCHED | {"gain_ci95": [-0.01, 0.03]})


def test_a_gain_from_a_few_games_has_no_decimals(shown):
    text = shown(SEARCHED | {"games": 8, "gain": 0.05123, "gain_ci95": None})
    assert "roughly +5 points" in text
    assert "5.1" not in text


def test_only_sure_losses_are_shown(shown):
    assert "0.50 (0.10 to 0.90)" in shown(SEARCHED)
    assert "1.02" not in shown(SEARCHED)


def test_finding_nothing_differs_from_not_looking(shown):
    text = shown(SEARCHED | {"losses": [], "positions": []})
    assert "No mistake was found for sure." in text
    assert "No kind of decision was found to lose points for sure." in text
    stopped = {key: value for key, value in SEARCHED.items() if key != "losses"}
    assert "for sure" not in shown(stopped | {"partial": True})


def test_a_mistake_has_its_interval_and_the_turned_up_card(shown):
    env = start(["AS 2H 5D", "3H 4H 9C"], position={"turned_up": "7S"}, hand_size=3)
    record = play(env, "2H").record()
    text = shown(with_mistake(record, plays="4H", better="3H", costs=0.05, ci95=[0.0004, 0.1]))
    assert "It costs 5.0 points (95% interval 0.04 to 10.0)." in text
    assert re.search("7♠ turned up|Turned up 7♠", text)
    assert "too high" not in text
    older = shown(with_mistake(record, plays="4H", better="3H", costs=0.05))
    assert "an estimated 5.0 points" in older
    assert "tend to be too high" in older


def test_the_terminal_gives_the_tricks_that_came_before_a_mistake():
    record = play(start(["AS 2H 5D", "3H 4H 9C"], hand_size=3), "2H 3H").record()
    text = terminal(with_mistake(record, plays="4H", better="9C", costs=0.05))
    assert "hand 9♣ 4♥:\n  Earlier tricks: 2♥ 3♥ to agent.\n  The agent leads 4♥" in text


def test_no_second_measurement_is_claimed_unless_it_was_made(shown):
    tried = [{"method": "bots", "response": "greedy", "gain": 0.02}]
    results = SEARCHED | {"tried": tried, "partial": True}
    assert "measured again" in shown(results)
    assert "measured again" not in shown(results | {"gain": 0.02, "gain_ci95": None})


def test_a_profile_shows_each_seat_and_nash_conv(shown):
    text = shown(PROFILE)
    assert "Seat 0 greedy +1.000 70.00%" in text
    assert "Seat 1 random +13.207 30.00%" in text
    assert "NashConv, the sum of those gains, is 14.207 points." in text
    assert "That is exact, over 1,234 information states" in text
    (row,) = rows(PROFILE)
    assert (row["seat_1_gain"], row["nash_conv"]) == ("0.13207", "0.14207")


def test_an_exact_method_that_was_cut_short_is_printed_and_saved_as_not_exact(capsys, tmp_path):
    stopped = {"partial": True, "exact": False, "gain_ci95": None, "caveat": "it was stopped"}
    results = PROFILE | stopped
    del results["seats"], results["nash_conv"]
    publisher([tmp_path / "r.json"], False, False, [], [])(results)
    printed = capsys.readouterr().out
    assert "That is not exact: it was stopped." in printed
    assert "0 games" not in printed
    assert load_results("r.json") == results


def test_an_exploit_of_the_first_release_still_draws():
    gain = {"gain": -0.33, "gain_ci95": [-0.39, -0.25], "training": {"steps": 5000}}
    text = page(EVAL | {"kind": "exploit"} | gain)
    assert all(words in text for words in ("-33.0", "5,000 steps", "do not show", "86.0%"))


# Names and figures


@pytest.mark.parametrize("name", [PERSIAN, EMOJI, "\U0001fae9"])  # the last is from Unicode 16
def test_names_keep_their_joiners(name, capsys):
    results = EVAL | {"agent": name}
    publisher([], False, False, [], [])(results)
    assert f"{name} wins" in capsys.readouterr().out
    assert f"{name} wins" in page(results)
    assert rows(results)[0]["agent"].endswith(name)


def formulas_in(text):
    """The cells that a spreadsheet would run, if it split the text at any of the usual marks."""
    for separator in ",;\t |:":
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
            for row in csv.reader(io.StringIO(text, ""), delimiter=separator, quoting=quoting):
                yield from (cell for cell in row if re.match(r"\s*[=+@-].*\S", cell))


@given(st.lists(st.text('A1=+-@,;:| \t\n\r"', max_size=8), min_size=2, max_size=2))
def test_no_text_becomes_a_formula_however_a_line_is_split(names):
    assert not list(formulas_in(csv_lines([names])))


@pytest.mark.slow
def test_a_name_stays_text_in_both_kinds_of_csv(tmp_path):
    results = evaluate("greedy", "random", 4, num_players=2, hand_size=2) | {"against": "Ann;=1+1"}
    arena({"Ann;=1+1": "greedy", "Ben": "random"}, 4, num_players=2, hand_size=2, deals="deals.csv")
    for text in (as_csv(results), (tmp_path / "deals.csv").read_text("utf-8")):
        assert "Ann;'=1+1" in text
        assert not list(formulas_in(text))


def test_ordinary_names_and_numbers_are_written_as_they_are():
    names = ["bot.py:B:depth=-1", "runs/a-1 + runs/a-2", "Ann - v2", "./bot", "李"]
    assert csv_lines([[*names, -0.5, None]]) == ",".join([*names, "-0.5", ""]) + "\r\n"


def test_no_figure_is_a_signed_zero():
    assert wording.percent(-1e-9) == "0.0%"
    assert wording.signed(-0.4) == "0"
    assert wording.points(1e-5) == "0.0"
    level = {"agents": ["a", "b"], "difference": -0.0, "better": None, "more_games": None}
    verdict = wording.verdict(level | {"ci95": [-1e-9, 0.01]})
    assert verdict.endswith("0.0 points (95% interval 0.0 to 1.0).")

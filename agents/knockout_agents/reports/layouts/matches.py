"""The layouts of `eval` and `compare`, which are made of matches."""

from collections.abc import Sequence

from knockout_env.render import counted
from knockout_env.util import listed

from ..blocks import (
    LEAD,
    WIN_RATE,
    Chart,
    Estimate,
    Label,
    Layout,
    Paragraph,
    Section,
    Subject,
    with_adjusted,
)
from ..results import CompareResults, EvalResults, Match, Rate
from ..wording import POINT, decimals_for, leader_first, percent
from .finishes import finish_columns, finish_sections, pooled

OVER_DEALS = "Intervals are taken over deals, each played from every seat."


def eval_layout(results: EvalResults) -> Layout:
    if not results["games"]:
        return Layout([], [])
    return Layout([Paragraph(_headline(results), "headline")], _sections(results, [results]))


def _headline(results: EvalResults) -> str:
    games = counted(results["games"], "game")
    if team := results.get("team"):
        members = [results["lineup"][place]["agent"] for place in team["members"]]
        return (
            f"The team of {listed(members, 'and')} wins {percent(team['win_rate'])} of {games} "
            f"({interval_of(team['ci95'])}), where its chance is {percent(team['chance'])}."
        )
    return (
        f"{results['agent']} wins {percent(results['win_rate'])} of {games} at a table with "
        f"{results['against']} ({interval_of(results['ci95'])})."
    )


def interval_of(ci95: Sequence[float]) -> str:
    low, high = (percent(end, _decimals([ci95])) for end in ci95)
    return f"95% interval {low} to {high}"


def compare_layout(results: CompareResults) -> Layout:
    if not results["games"]:
        return Layout([], [])
    lead = leader_first(results)
    ahead, behind = lead["agents"]
    first, second = results["agents"]
    low, high = results["ci95"]
    # The CSV keeps the sides in the order in which they were given.
    as_given = {"difference": results["difference"], "difference_low": low, "difference_high": high}
    row = Estimate(
        LEAD,
        Label(ahead, detail=f"over {behind}"),
        lead["difference"],
        lead["ci95"],
        asides={"Games": f"{results['games']:,}"},
        subject=Subject(first, f"(less {second})", results["games"], as_given),
    )
    chart = Chart("Lead of", [row], max(decimals_for(lead["ci95"]), 2))
    verdict = Section("verdict", "Which is better", [chart], _about_the_lead(results))
    guide = "Unlike the lead's, they do not allow for stopping early."
    return Layout(
        [Paragraph(results["verdict"], "headline")],
        [verdict, *_sections(results, results["matches"], guide)],
    )


def _about_the_lead(results: CompareResults) -> str:
    if results["against"]:
        tables = f"Both played the same deals, against {results['against']}."
    else:
        tables = "Each played at a table of the other, on deals of its own."
    allowances = "stopping early"
    if any(len(side) > 1 for side in results["runs"]):
        allowances += " and for the spread between runs"
    return (
        f"{tables} The lead is the difference of their win rates, with the luck taken out, and "
        f"its interval allows for {allowances}. {POINT}"
    )


def _sections(
    results: EvalResults | CompareResults, matches: Sequence[Match], guide: str = ""
) -> list[Section]:
    chance = results["chance"]
    if "lineup" in matches[0]:
        charts = [win_chart(_members(match, chance)) for match in matches]
        rotation = "The whole table rotates, so each member plays each deal from every seat."
        guide = f"{rotation} {OVER_DEALS} {guide}"
        wins = Section("lineups", "The line-up, in order of play", charts, guide)
    else:
        chart = win_chart([match_row(match, chance) for match in matches])
        wins = Section("matches", "One seat against a table", [chart], f"{OVER_DEALS} {guide}")
    samples = pooled(matches)
    times = results["ms_per_move"]
    labels = [Label(name) for name in dict.fromkeys([*samples, *times])]
    return [wins, *finish_sections(labels, samples, times)]


def win_chart(rows: Sequence[Estimate], folded: bool = False) -> Chart:
    intervals = [row.ci95 for row in with_adjusted(rows) if row.ci95]
    return Chart("Agent", rows, _decimals(intervals), folded=folded)


def _decimals(intervals: Sequence[Sequence[float]]) -> int:
    return min(max(map(decimals_for, intervals)), 2)


def match_row(match: Match, chance: float, number: int | None = None) -> Estimate:
    label = Label(match["agent"], number, f"against {match['against']}")
    return _win_rate(label, match, chance, _subject_of(match))


def _subject_of(match: Match) -> Subject:
    return Subject(match["agent"], match["against"], match["games"], finish_columns(match))


def _members(match: Match, chance: float) -> list[Estimate]:
    """Each in a line-up, and last its team."""
    table = f"(at {match['agent']}, {match['against']})"
    rows = []
    for place, member in enumerate(match["lineup"]):
        name = member["agent"]
        subject = Subject(name, table, member["games"], {"place_in_lineup": place})
        if place == 0:
            subject = _subject_of(match)
        rows.append(_win_rate(Label(name, detail=f"member {place}"), member, chance, subject))
    if team := match.get("team"):
        name = f"The team (chance is {percent(team['chance'])})"
        places = " + ".join(map(str, team["members"]))
        subject = Subject(name, table, team["games"], {"place_in_lineup": places})
        label = Label(name, detail=f"members {places}")
        rows.append(_win_rate(label, team, team["chance"], subject))
    return rows


def _win_rate(label: Label, rate: Rate, chance: float, subject: Subject) -> Estimate:
    adjusted = None
    if luckless := rate.get("adjusted"):
        adjusted = Estimate(
            WIN_RATE._replace(column="adjusted"),
            Label("", detail="with the luck taken out"),
            luckless["win_rate"],
            luckless["ci95"],
            chance,
            {"Games": f"each worth {luckless['worth']:.1f}"},
        )
    games = {"Games": f"{rate['games']:,}"}
    return Estimate(
        WIN_RATE, label, rate["win_rate"], rate["ci95"], chance, games, adjusted, subject
    )

"""The layout of an arena, or of a league, which is an arena without matches."""

from collections.abc import Mapping
from statistics import fmean

from knockout_env.render import counted

from ..blocks import (
    RATING,
    WIN_RATE,
    Absent,
    Block,
    Cell,
    Chart,
    Estimate,
    Grid,
    Label,
    Layout,
    Paragraph,
    Section,
    Subject,
    folded_if,
)
from ..results import ArenaResults, HeadToHead, Payoffs, Rank
from ..wording import (
    MIXED_TABLES,
    POINT,
    first_rotation,
    give_or_take,
    leader_first,
    short_percent,
    verdict,
)
from .finishes import MANY, Sample, finish_columns, finish_sections, pooled, wins_and_seats
from .matches import OVER_DEALS, match_row, win_chart

FEW = 3  # with more entrants than this, a page folds the matches and the verdicts away
FEW_LINEUPS = 30
ORDER = ("First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh")

Labels = Mapping[str, Label]


def arena_layout(results: ArenaResults) -> Layout:
    labels = _numbered(results)
    sections = [
        *_ranking(results, labels),
        *_unseated(results),
        *_disqualified(results),
        *_payoffs(results),
        *_head_to_head(results, labels),
        *_matches(results, labels),
        *_finishes(results, labels),
    ]
    # A league's seed may be a fresh one, which the user has not seen.
    seed = Paragraph(f"To play these deals again, give --seed {results['seed']}.")
    return Layout([seed], sections)


def _ranks(results: ArenaResults) -> list[Rank]:
    return [rank for rank in results["ranking"] if rank["seats_played"]]


def _is_league(results: ArenaResults) -> bool:
    """Only then do the ratings and the ranks' wins come from the same games."""
    return not results["matches"] and not results.get("lineups")


def _numbered(results: ArenaResults) -> Labels:
    """Those that played, best first: by rating, or else by the mean win rate of their matches."""

    def mean_rate(name: str) -> float:
        return fmean(match["win_rate"] for match in results["matches"] if match["agent"] == name)

    rated = [rank["agent"] for rank in _ranks(results)]
    matched = dict.fromkeys(match["agent"] for match in results["matches"])
    names = dict.fromkeys([*rated, *sorted(matched, key=mean_rate, reverse=True)])
    return {name: Label(name, number) for number, name in enumerate(names, 1)}


def _ranking(results: ArenaResults, labels: Labels) -> list[Section]:
    if not (ranks := _ranks(results)):
        return []
    rows = [_rating(rank, labels[rank["agent"]], _is_league(results)) for rank in ranks]
    blocks: list[Block] = [Chart("Agent", rows, decimals=0, without_outliers=True)]
    if any(rank.get("ahead_of_next") is False for rank in ranks):
        blocks.append(Paragraph("≈ marks an agent that cannot be told apart from the next."))
    guide = (
        f"From {counted(results['games_played'], 'game')}. Ratings are on the Elo scale: an agent "
        "that is rated 400 higher wins ten times as often at the same table."
    )
    return [Section("ranking", "Ranking", blocks, guide)]


def _rating(rank: Rank, label: Label, with_wins: bool) -> Estimate:
    if rank.get("ahead_of_next") is False:
        label = label._replace(detail="≈ the next")
    games = MIXED_TABLES if rank.get("at_mixed_tables", True) else "(its other games)"
    more = {"win_rate": rank["places"][0]} | finish_columns(rank)
    return Estimate(
        RATING,
        label,
        rank["rating"],
        rank["ci95"],
        asides=wins_and_seats(_sample(rank)) if with_wins else {},
        subject=Subject(rank["agent"], games, rank["seats_played"], more),
    )


def _unseated(results: ArenaResults) -> list[Section]:
    seen = {*_numbered(results), *(one["agent"] for one in results.get("disqualified", []))}
    entrants = dict.fromkeys([*results["agents"], *results.get("unseated", [])])
    unseated = [Absent(name, "not seated") for name in entrants if name not in seen]
    if not unseated:
        return []
    if len(entrants) == 1:
        reason = "Only one entrant was not disqualified, and it had nobody to play."
    else:
        why = "The run stopped" if results["partial"] else "There were too few games"
        reason = f"{why}, so {len(unseated):,} of the {len(entrants):,} entrants sat in no game."
    return [Section("unseated", "Not ranked", [Paragraph(reason), *unseated])]


def _disqualified(results: ArenaResults) -> list[Section]:
    failures = results.get("disqualified", [])
    absent = [Absent(one["agent"], "disqualified", one["message"]) for one in failures]
    guide = "Their games are left out."
    return [Section("disqualified", "Disqualified", absent, guide)] if absent else []


def _payoffs(results: ArenaResults) -> list[Section]:
    distinct: dict[tuple[str, ...], Payoffs] = {}  # the other rotations are the same games
    for lineup in results.get("lineups", []):
        distinct.setdefault(first_rotation(tuple(lineup["agents"])), lineup)
    if not distinct:
        return []
    places = range(results["rules"]["num_players"])
    rows = []
    for lineup in distinct.values():
        label = Label(", ".join(lineup["agents"]), detail=counted(lineup["games"], "game"))
        rows.append((label, [_payoff(lineup, place, results["chance"]) for place in places]))
    grid = Grid("Line-up", [Label(ORDER[place]) for place in places], rows)
    guide = (
        "How often each agent of a line-up wins, in order of play, with its 95% interval. "
        "Blue is above chance, orange is below, and grey could be luck."
    )
    blocks = folded_if(len(rows) > FEW_LINEUPS, counted(len(rows), "line-up"), [grid])
    return [Section("payoffs", "Every line-up", blocks, guide)]


def _payoff(lineup: Payoffs, place: int, chance: float) -> Cell:
    name = lineup["agents"][place]
    rate = lineup["win_rates"][place]
    low, high = ci95 = lineup["ci95"][place]
    table = f"(at {', '.join(lineup['agents'])})"
    subject = Subject(name, table, lineup["games"], {"place_in_lineup": place})
    return Cell(
        short_percent(rate),
        give_or_take(rate, ci95),
        shade=0 if low <= chance <= high else min(rate / chance - 1, 1),
        estimate=Estimate(WIN_RATE, Label(name), rate, ci95, subject=subject),
    )


def _head_to_head(results: ArenaResults, labels: Labels) -> list[Section]:
    if not results["comparisons"]:
        return []
    leads = [leader_first(pair.get("adjusted", pair)) for pair in results["comparisons"]]
    order = list(labels).index
    leads.sort(key=lambda lead: [order(name) for name in lead["agents"]])
    verdicts = [Paragraph(verdict(lead)) for lead in leads]
    blocks = list(folded_if(len(labels) > FEW, counted(len(leads), "pair"), verdicts))
    entrants = len(results["agents"])
    if unreached := entrants * (entrants - 1) // 2 - len(leads):
        blocks.append(Paragraph(f"The run stopped before {counted(unreached, 'more pair')} met."))

    is_adjusted = "adjusted" in results["comparisons"][0]
    title = "Head to head, with the luck taken out" if is_adjusted else "Head to head"
    guide = (
        "One agent beats another if it wins more at the other's table than the reverse, beyond "
        f"the 95% interval. {POINT}"
    )
    return [_cross_play(results, leads, labels), Section("verdicts", title, blocks, guide)]


def _cross_play(results: ArenaResults, leads: list[HeadToHead], labels: Labels) -> Section:
    played = {(match["agent"], match["against"]): match for match in results["matches"]}
    lead_of = {frozenset(lead["agents"]): lead for lead in leads}
    widest = max(lead["difference"] for lead in leads)
    entrants = [label for name, label in labels.items() if any(name in pair for pair in played)]
    dense = len(entrants) > MANY

    def cell(agent: str, rival: str) -> Cell:
        if agent == rival:
            return Cell()
        if not (match := played.get((agent, rival))):
            return Cell(sign="?")
        if dense:
            figures = Cell(f"{100 * match['win_rate']:.0f}")
        elif adjusted := match.get("adjusted"):
            figures = Cell(short_percent(match["win_rate"]), short_percent(adjusted["win_rate"]))
        else:
            figures = Cell(short_percent(match["win_rate"]))
        lead = lead_of[frozenset([agent, rival])]
        if not lead["better"]:
            return figures
        depth = 0.3 + 0.7 * lead["difference"] / widest
        if lead["better"] == agent:
            return figures._replace(shade=depth, sign="▲")
        return figures._replace(shade=-depth, sign="▼")

    guide = (
        "How often each row's agent wins from one seat, at a table of the agent with the "
        "column's number. ▲ beats the column, ▼ loses to it, and grey could be luck. A deeper "
        "colour is a wider gap."
    )
    if dense:
        guide += " The figures are in percent, and a narrow screen leaves them out."
    elif "adjusted" in results["matches"][0]:
        guide += " The figure in italics has the luck taken out, as the verdicts do."
    if len(played) < len(entrants) * (len(entrants) - 1):
        guide += " A “?” is a match that the run did not reach."
    columns = [Label(f"v {rival.number}", rival.number, rival.text) for rival in entrants]
    rows = [(one, [cell(one.text, rival.text) for rival in entrants]) for one in entrants]
    grid = Grid("Agent", columns, rows, dense)
    return Section("head-to-head", "Who beats whom", [grid], guide, page_only=True)


def _matches(results: ArenaResults, labels: Labels) -> list[Section]:
    if not results["matches"]:
        return []
    order = list(labels).index
    matches = list(results["matches"])
    matches.sort(key=lambda match: (order(match["agent"]), order(match["against"])))
    rows = [match_row(one, results["chance"], labels[one["agent"]].number) for one in matches]
    chart = win_chart(rows, folded=len(labels) > FEW)
    return [Section("matches", "One seat against a table", [chart], OVER_DEALS)]


def _finishes(results: ArenaResults, labels: Labels) -> list[Section]:
    """Agents stand side by side only if their figures come from the same kind of games."""
    ranks = _ranks(results)
    title = "How they finish"
    if _is_league(results):
        samples = {rank["agent"]: _sample(rank) for rank in ranks}
    elif any(rank.get("at_mixed_tables") for rank in ranks):
        title = "How they finish at the mixed tables"
        samples = {rank["agent"]: _sample(rank) for rank in ranks if rank["at_mixed_tables"]}
    elif results["partial"]:
        samples = {}  # each has met other rivals so far
    else:
        samples = {rank["agent"]: _sample(rank) for rank in ranks} or pooled(results["matches"])
    times = results["ms_per_move"]
    with_wins = not _is_league(results)
    return finish_sections(list(labels.values()), samples, times, title, with_wins)


def _sample(rank: Rank) -> Sample:
    return Sample(rank["seats_played"], rank["places"], rank["knockout_rounds"])

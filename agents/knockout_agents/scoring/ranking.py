"""An arena of several agents: matches, mixed tables, every line-up, and ratings from them all."""

from collections.abc import Mapping, Sequence, Sized
from itertools import combinations, repeat
from typing import Any, NamedTuple, Unpack, cast

from knockout_env import Rules
from knockout_env.game import HouseRules
from knockout_env.util import StrPath, flag, is_dict, one_of

from ..reports.results import ArenaResults, Heading
from ..reports.wording import first_rotation
from .contest import AnyAgent, Contest, Finished, Progress
from .lineups import MixedTables, Schedule, all_lineups, lead_of, match_of, wins_of

MAX_AGENTS = 32
MAX_IN_A_LEAGUE = 200
MAX_LINEUPS = 4096


class _Plan(NamedTuple):
    adjust: bool
    matches: bool
    mixed: bool
    lineups: bool


def arena(
    agents: Sequence[AnyAgent] | Mapping[str, AnyAgent],
    games: int = 10_000,
    *,
    adjust: bool = False,
    matches: bool = True,
    mixed: bool = True,
    lineups: bool = False,
    on_fault: str = "raise",
    num_players: int = Rules.num_players,
    seed: int | None = None,
    workers: int = 1,
    cluster: str | None = None,
    time_limit: float | None = None,
    store: StrPath | None = None,
    trust_store: bool = False,
    records: StrPath | None = None,
    deals: StrPath | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    finished: Finished | None = None,
    **rules: Unpack[HouseRules],
) -> ArenaResults:
    """Rank agents, from `matches` of each against a table of each other one and `mixed` tables.

    `games` is for each match, and for the mixed tables. A dict gives the agents names. `adjust`
    adds figures with the luck taken out. `lineups` also plays every way to fill the table, for a
    payoff table. With `on_fault="disqualify"`, an agent that fails is left out and the rest go on.

    The `seed` is 0 by default, but a league, which has no matches, draws a fresh one. A `store`
    keeps the games, and checks them before it reuses them unless you `trust_store`. If the run is
    cut short, the exception has the finished shards' results as `results`.
    """
    plan = _Plan(*map(flag, _Plan._fields, (adjust, matches, mixed, lineups)))
    if not (matches or mixed or lineups):
        raise ValueError("with no matches, mixed tables or line-ups, there is nothing to play")
    if adjust and not matches:
        raise ValueError("adjust takes the luck out of matches, and there are to be none")
    contest = Contest(
        {"num_players": num_players, **rules},
        seed=0 if seed is None and matches else seed,
        workers=workers,
        cluster=cluster,
        time_limit=time_limit,
        store=store,
        trust_store=trust_store,
        records=records,
        deals=deals,
        overwrite=overwrite,
        progress=progress,
        finished=finished,
        disqualifying=one_of("on_fault", on_fault, ("raise", "disqualify")) == "disqualify",
    )
    deal_count = contest.deals_for(games)
    several = isinstance(agents, Sized) and not isinstance(agents, str)
    _check_size(len(agents) if several else 0, contest.rules.num_players, matches, lineups)
    with contest:
        for name, agent in agents.items() if is_dict(agents) else zip(repeat(None), agents):
            contest.enter(agent, name)
        return _ranked(contest, deal_count, plan)


def _ranked(contest: Contest, deals: int, plan: _Plan) -> ArenaResults:
    players = contest.rules.num_players

    def pairs() -> list[tuple[int, int]]:
        return list(combinations(contest.entrants, 2)) if plan.matches else []

    def both_ways(first: int, second: int) -> Schedule:
        there = match_of(first, second, players)
        back = match_of(second, first, players)
        lead = lead_of(there, back)
        adjusted = [wins_of(there), wins_of(back), lead] if plan.adjust else []
        return Schedule([there, back], [lead], adjusted, everyone=plan.lineups)

    def schedules() -> list[Schedule]:
        names = {number: entrant.name for number, entrant in contest.entrants.items()}
        if len(names) < 2:
            return []
        planned: list[Schedule] = []
        if plan.mixed:
            lasting = not all(entrant.traits.quick for entrant in contest.entrants.values())
            tables = MixedTables(names=names, players=players, seed=contest.seed, lasting=lasting)
            planned.append(tables)
        planned += [both_ways(*pair) for pair in pairs()]
        if plan.lineups:
            played = {first_rotation(lineup) for one in planned for lineup in one.lineups}
            every = {first_rotation(lineup) for lineup in all_lineups(list(names), players)}
            planned += [Schedule([lineup], everyone=True) for lineup in sorted(every - played)]
        return planned

    def summary(heading: Heading) -> ArenaResults:
        tally = contest.tally
        played = [pair for pair in pairs() if tally.has(match_of(*pair, players))]
        ways = [match_of(*way, players) for pair in played for way in (pair, pair[::-1])]
        names = [entrant.name for entrant in contest.entrants.values()]
        ranking = tally.ranking()
        ranked = {rank["agent"] for rank in ranking}
        results: Any = {
            **heading,
            "kind": "arena",
            "agents": names,
            "ranking": ranking,
            "unseated": [name for name in names if name not in ranked],
            "matches": [tally.match(lineup) for lineup in ways],
            "comparisons": [tally.head_to_head(*pair) for pair in played],
        }
        if plan.lineups:
            every = map(tally.payoffs, all_lineups(list(contest.entrants), players))
            results["lineups"] = list(filter(None, every))
        if contest.disqualified is not None:
            results["disqualified"] = contest.disqualified
        return cast(ArenaResults, results)

    return contest.play(schedules, deals, summary, rated=True)


def _check_size(agents: int, players: int, matches: bool, lineups: bool) -> None:
    if not 2 <= agents <= (MAX_AGENTS if matches else MAX_IN_A_LEAGUE):
        raise ValueError(
            f"an arena needs a list of 2 to {MAX_AGENTS} agents, or up to {MAX_IN_A_LEAGUE} "
            "without matches"
        )
    if lineups and agents**players > MAX_LINEUPS:
        raise ValueError(
            f"{agents} agents can fill {players} seats in {agents**players:,} ways, and a payoff "
            f"table has at most {MAX_LINEUPS:,} line-ups"
        )

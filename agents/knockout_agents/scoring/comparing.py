"""Which of two agents is better, in as few games as will tell."""

import math
from collections.abc import Sequence
from itertools import chain, product
from typing import Any, Unpack

import numpy as np

from knockout_env import Rules
from knockout_env.game import HouseRules
from knockout_env.util import StrPath, is_list, number, valid_seed, whole_number

from ..reports.results import CompareResults, Difference, Heading
from ..reports.wording import final_verdict
from .contest import MAX_GAMES, AnyAgent, Contest, Finished, Progress
from .lineups import Lineup, Schedule, lead_of, match_of, wins_of
from .shards import rivals_in_words
from .statistics import clipped, half_width_between_runs

MAX_RUNS = 10


def compare(
    first: AnyAgent | Sequence[AnyAgent],
    second: AnyAgent | Sequence[AnyAgent],
    against: AnyAgent | Sequence[AnyAgent] | None = None,
    games: int = 1_000_000,
    *,
    team: Sequence[int] | None = None,
    margin: float = 0.002,
    num_players: int = Rules.num_players,
    seed: int = 0,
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
) -> CompareResults:
    """Play both, with the luck taken out, until it is clear which is better.

    Each plays the same deals at a table of `against`, or without one at a table of the other. It
    also stops once their win rates are known to be within `margin`, or after `games` in all. A
    side may be a list of runs, and the interval then covers the spread between runs. `against` and
    `team` are as in `evaluate`, and the other options are `arena`'s.
    """
    sides: list[Any] = [list(side) if is_list(side) else [side] for side in (first, second)]
    if not all(1 <= len(side) <= MAX_RUNS for side in sides):
        raise ValueError(f"each side needs 1 to {MAX_RUNS} runs")
    margin = number("margin (a win rate: 0.01 is one point)", margin, 0, 0.25)
    contest = Contest(
        {"num_players": num_players, **rules},
        seed=valid_seed(seed),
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
    )
    with contest:
        return _compared(contest, sides, against, games, contest.team_of(team), margin)


def _compared(
    contest: Contest,
    sides: list[list[AnyAgent]],
    against: AnyAgent | Sequence[AnyAgent] | None,
    games: int,
    team: list[int],
    margin: float,
) -> CompareResults:
    players = contest.rules.num_players
    if team and against is None:
        raise ValueError("a team needs `against`, which seats the agents' partners and rivals")
    ours, theirs = ([contest.enter(run) for run in side] for side in sides)
    rivals = () if against is None else contest.enter_rivals(against)

    def lineup(agent: int, other: int) -> Lineup:
        return (agent, *rivals) if rivals else match_of(agent, other, players)

    pairs = [(lineup(a, b), lineup(b, a)) for a, b in product(ours, theirs)]
    contrasts = [lead_of(*pair, team or [0]) for pair in pairs]
    lineups = sorted(set(chain(*pairs)))
    everyone = is_list(against) or bool(team)
    schedule = Schedule(
        lineups,
        [wins_of(one, team) for one in lineups if team],
        contrasts,
        everyone,
        same_rivals=bool(rivals),
        on_new_deals=[back for _, back in pairs if not rivals],
    )
    each_deal = players * schedule.tables
    deals = whole_number("games", games, each_deal, MAX_GAMES) // each_deal
    runs = [[contest.names[run] for run in side] for side in (ours, theirs)]
    names = [" + ".join(side) for side in runs]
    opponent = rivals_in_words(lineups[0], contest.names) if rivals else None

    def half_widths() -> tuple[float, float]:
        """Half the interval, in two parts: for the deals' luck, and for the runs' spread."""
        if not (tally := contest.tally).games:
            return math.inf, 0.0
        rates = np.reshape([tally.adjusted[c].rate for c in contrasts], (len(ours), len(theirs)))
        noise = math.sqrt(max(tally.adjusted[contrast].error for contrast in contrasts))
        return tally.overall.anytime_half_width(), half_width_between_runs(rates, noise)

    def difference() -> Difference:
        mean = contest.tally.overall.rate if contest.tally.games else 0.0
        half_width = sum(half_widths())
        better = None if abs(mean) <= half_width else names[0] if mean > 0 else names[1]
        interval = clipped([mean - half_width, mean + half_width], -1.0)
        return {"agents": names, "difference": mean, "ci95": interval, "better": better}

    def settled() -> bool:
        so_far = difference()
        return so_far["better"] is not None or max(map(abs, so_far["ci95"])) <= margin

    def summary(heading: Heading) -> CompareResults:
        for_deals, for_runs = half_widths()
        tally = contest.tally
        results: CompareResults = {
            **heading,
            "kind": "compare",
            **difference(),
            "against": opponent,
            "runs": runs,
            "margin": margin,
            "settled": settled(),
            "games": tally.games,
            "deals": tally.games // each_deal,
            "matches": [tally.match(one, team, everyone) for one in lineups if tally.has(one)],
            "team": team or None,
            "verdict": "",
        }
        results["verdict"] = final_verdict(results, "runs" if for_runs > for_deals else "games")
        return results

    return contest.play(lambda: [schedule], deals, summary, settled)

"""One agent at a table of others."""

from collections.abc import Sequence
from typing import Unpack

from knockout_env import Rules
from knockout_env.game import HouseRules
from knockout_env.util import StrPath, flag, is_list, valid_seed

from ..reports.results import EvalResults, Heading
from .contest import AnyAgent, Contest, Finished, Progress
from .lineups import Schedule, wins_of


def evaluate(
    agent: AnyAgent,
    against: AnyAgent | Sequence[AnyAgent] = "greedy",
    games: int = 10_000,
    *,
    team: Sequence[int] | None = None,
    adjust: bool = False,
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
) -> EvalResults:
    """How often `agent` wins from one seat at a table of `against`.

    `against` is one agent for all the other seats, or a list with one for each, in order of play.
    A list adds every member's win rate as "lineup". `team` lists places in that line-up, where the
    agent's is 0, to be scored as one side. Each deal is played with the agent in every seat, so
    `games` is rounded up to a multiple of the table size. The other options are `arena`'s.
    """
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
        return _evaluated(contest, agent, against, games, team, flag("adjust", adjust))


def _evaluated(
    contest: Contest,
    agent: AnyAgent,
    against: AnyAgent | Sequence[AnyAgent],
    games: int,
    given_team: Sequence[int] | None,
    adjust: bool,
) -> EvalResults:
    deals = contest.deals_for(games)
    team = contest.team_of(given_team)
    lineup = (contest.enter(agent), *contest.enter_rivals(against))
    everyone = is_list(against) or bool(team)
    scored = [wins_of(lineup, [place]) for place in range(len(lineup) if everyone else 1)]
    if len(team) > 1:
        scored.append(wins_of(lineup, team))
    schedule = Schedule([lineup], scored, scored if adjust else [], everyone)

    def summary(heading: Heading) -> EvalResults:
        return {**heading, "kind": "eval", **contest.tally.match(lineup, team, everyone)}

    return contest.play(lambda: [schedule], deals, summary)

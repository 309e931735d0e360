"""knockout eval, knockout arena, knockout compare"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from .command import derived
from .options import AGENT_HELP, Json, Overwrite, Players, Seed, TimeLimit, given, numbers_in
from .output import progress_bar
from .publishing import publisher

if TYPE_CHECKING:
    from knockout_agents.reports import Results

Games = Annotated[int, Option(help="Games for each match, rounded up to whole deals.")]
Workers = Annotated[int, Option(help="Processes to play in. Results do not depend on it.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Play on this Dask scheduler.")]
Out = Annotated[list[Path] | None, Option(help="Save as .json, .csv or .html. Can be repeated.")]
Records = Annotated[Path | None, Option(help="Save the games as .jsonl or .json.")]
Deals = Annotated[Path | None, Option(help="Save each deal's outcome as .csv.")]
Adjust = Annotated[bool, Option("--adjust", help="Add figures with the luck taken out.")]
Store = Annotated[
    Path | None, Option(metavar="FOLDER", help="Keep finished games here, and reuse them.")
]
TrustStore = Annotated[
    bool, Option("--trust-store", help="Reuse stored games without playing some of them again.")
]
Team = Annotated[
    str | None, Option(help="Score these places as one side, as in 0,1. The agent's place is 0.")
]
AGAINST_HELP = "Once for all the other seats, or once for each in order of play"

# The flags that every contest has, and that go to it under their own names.
SHARED = (
    "games",
    "seed",
    "workers",
    "cluster",
    "time_limit",
    "store",
    "trust_store",
    "records",
    "deals",
    "overwrite",
)


def evaluate(
    context: Context,
    agent: Annotated[str, Argument(help=AGENT_HELP)],
    against: Annotated[list[str] | None, Option(help=f"{AGAINST_HELP}; greedy by default.")] = None,
    team: Team = None,
    players: Players = 4,
    games: Games = 10_000,
    adjust: Adjust = False,
    seed: Seed = 0,
    workers: Workers = 1,
    cluster: Cluster = None,
    time_limit: TimeLimit = None,
    store: Store = None,
    trust_store: TrustStore = False,
    out: Out = None,
    records: Records = None,
    deals: Deals = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score one agent against a table of another, from every seat of the same deals."""
    from knockout_agents import evaluate

    contest = partial(evaluate, agent, adjust=adjust, **_table(against, team))
    _hold(context, contest, [agent, *(against or ())], out)


def arena(
    context: Context,
    agents: Annotated[
        list[str], Argument(help=f"Two or more, each perhaps as NAME=AGENT. {AGENT_HELP}")
    ],
    players: Players = 4,
    games: Games = 10_000,
    adjust: Adjust = False,
    matches: Annotated[bool, Option(help="Play each at a table of each other one.")] = True,
    mixed: Annotated[bool, Option(help="Play at tables that mix the agents.")] = True,
    lineups: Annotated[
        bool, Option("--lineups", help="Play every line-up, for a payoff table.")
    ] = False,
    on_fault: Annotated[
        str, Option(help="If a bot fails: raise stops the run, and disqualify leaves it out.")
    ] = "raise",
    seed: Annotated[
        int | None,
        Option(help="The same seed gives the same result. It is 0, or fresh in a league."),
    ] = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    time_limit: TimeLimit = None,
    store: Store = None,
    trust_store: TrustStore = False,
    out: Out = None,
    records: Records = None,
    deals: Deals = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Rank several agents, and say which really beats which."""
    from knockout_agents import arena

    entrants = _named(agents)
    options = given(adjust=adjust, matches=matches, mixed=mixed, lineups=lineups, on_fault=on_fault)
    described = entrants.values() if isinstance(entrants, dict) else entrants
    _hold(context, partial(arena, entrants, **options), described, out)


def compare(
    context: Context,
    agents: Annotated[
        list[str],
        Argument(metavar="A B", help=f"Or several runs a side: A1 A2 vs B1 B2. {AGENT_HELP}"),
    ],
    against: Annotated[
        list[str] | None, Option(help=f"{AGAINST_HELP}. Without it, they play head to head.")
    ] = None,
    team: Team = None,
    players: Players = 4,
    games: Annotated[int, Option(help="The most games to play, in all.")] = 1_000_000,
    margin: Annotated[
        float, Option(help="Stop if they are this close. A win rate: 0.01 is one point.")
    ] = 0.002,
    seed: Seed = 0,
    workers: Workers = 1,
    cluster: Cluster = None,
    time_limit: TimeLimit = None,
    store: Store = None,
    trust_store: TrustStore = False,
    out: Out = None,
    records: Records = None,
    deals: Deals = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Say which of two agents is better, in as few games as will tell."""
    from knockout_agents import compare

    if agents.count("vs") == 1:
        sides = agents[: agents.index("vs")], agents[agents.index("vs") + 1 :]
    elif len(agents) == 2:
        sides = agents[:1], agents[1:]
    else:
        raise ValueError("name two agents, or several runs a side, as in A1 A2 vs B1 B2")
    contest = partial(compare, *sides, margin=margin, **_table(against, team))
    _hold(context, contest, [*agents, *(against or ())], out)


def _table(against: list[str] | None, team: str | None) -> dict[str, Any]:
    rivals = against and (against if len(against) > 1 else against[0])
    return given(against=rivals or None, team=team and numbers_in(team))


def _named(agents: list[str]) -> dict[str, str] | list[str]:
    """NAME=AGENT gives an entrant a name, unless that is the start of a path."""
    from knockout_env.agent import files_of

    pairs = []
    for word in agents:
        named = re.fullmatch(r"([^=:/\\]+)=(.+)", word, re.S)
        is_path = any(file.exists() for file in files_of(word))
        pairs.append((named[1], named[2]) if named and not is_path else (word, word))
    if all(name == agent for name, agent in pairs):
        return agents
    for name, times in Counter(name for name, _ in pairs).items():
        if times > 1:
            raise ValueError(f"{times} entrants are called {name}; give each a name of its own")
    return dict(pairs)


def _hold(
    context: Context,
    contest: Callable[..., object],
    agents: Iterable[str | None],
    out: list[Path] | None,
) -> None:
    flags = context.params
    options = {name: flags[name] for name in SHARED} | derived(context)
    others = flags["records"], flags["deals"]
    publish = publisher(out, flags["as_json"], flags["overwrite"], others, agents)
    with ExitStack() as playing:
        update = playing.enter_context(progress_bar("Playing"))

        def progress(played: int, planned: int) -> None:
            update(played / max(planned, 1), f"{played:,} games")

        def finished(results: Results) -> None:
            playing.close()
            publish(results)

        contest(num_players=flags["players"], progress=progress, finished=finished, **options)

"""knockout record"""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from .command import Dealing, derived
from .options import AGENT_HELP, Json, Overwrite, Players, Seed, TimeLimit
from .output import progress_bar, say

commands = Typer()


@commands.command(cls=Dealing)
def record(
    context: Context,
    agent: Annotated[str, Argument(help=AGENT_HELP)],
    out: Annotated[Path, Option(help="The dataset to write, such as games.kod.")],
    games: Annotated[int, Option(help="How many games, each with its own deal.")] = 10_000,
    players: Players = 4,
    against: Annotated[
        list[str] | None,
        Option(help="Once for all other seats, or once for each; the agent itself by default."),
    ] = None,
    seed: Seed = 0,
    time_limit: TimeLimit = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Save an agent's games as a compact dataset, to learn from or to replay."""
    import knockout_env as ko

    with progress_bar("Recording") as update:
        dataset = ko.record(
            agent,
            out,
            games=games,
            num_players=players,
            against=against or None,
            seed=seed,
            time_limit=time_limit,
            overwrite=overwrite,
            progress=lambda played, _: update(played / games, f"{played:,} games"),
            **derived(context),
        )
    size = dataset.path.stat().st_size
    partial = len(dataset) < games
    if as_json:
        made = {"out": str(out), "games": len(dataset), "moves": dataset.moves, "bytes": size}
        print(json.dumps(made | {"seed": seed, "partial": partial}))
    else:
        opening = "Stopped early. " if partial else ""
        say(f"{opening}Wrote {len(dataset):,} games to {out}.")
        say(f"They have {dataset.moves:,} moves, and take {size:,} bytes.")
    if partial:
        sys.exit(130)

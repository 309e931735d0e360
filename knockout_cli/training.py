"""knockout train, knockout exploit"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .options import AGENT_HELP, DogsLife, HandSize, Json, Lead, Players, Seed, given
from .output import progress_bar, say
from .scoring import show_results

Minutes = Annotated[float | None, Option(help="Train for this long; 2 by default.")]
Steps = Annotated[int | None, Option(help="Train for this many decisions, which is repeatable.")]
Device = Annotated[str | None, Option(help="A torch device; cpu by default.")]
_TUNING = Option(rich_help_panel="Tuning (see docs/training.md)")
Whole = Annotated[int | None, _TUNING]
Real = Annotated[float | None, _TUNING]


def train(
    out: Annotated[
        Path | None, Option(help="The run's folder; a new one in runs/ by default.")
    ] = None,
    algo: Annotated[str | None, Option(help="selfplay (default) or maskable-ppo.")] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="0 by default.")] = None,
    players: Annotated[str | None, Option(help="Table sizes, as in 4 or 2,4,7.")] = None,
    against: Annotated[str | None, Option(help="Train in one seat against this agent.")] = None,
    config: Annotated[
        Path | None, Option(help="A TOML file of settings. Flags override it.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on the run in --out.")] = False,
    device: Device = None,
    as_json: Json = False,
    hand_size: HandSize = None,
    lead: Lead = None,
    dogs_life: DogsLife = None,
    threads: Whole = None,
    report_seconds: Real = None,
    report_games: Whole = None,
    learning_rate: Real = None,
    entropy: Real = None,
    width: Whole = None,
    depth: Whole = None,
    games: Whole = None,
    epochs: Whole = None,
    minibatches: Whole = None,
    clip: Real = None,
    gae_lambda: Real = None,
    playouts: Whole = None,
) -> None:
    """Train an agent. Its folder then works wherever an agent is named."""
    settings = given(**locals())
    del settings["as_json"]
    if players is not None:
        sizes = re.split(r"[,\s]+", players.strip())
        settings["players"] = [int(size) if size.isdecimal() else size for size in sizes]
    if out is None and resume:
        raise ValueError("--resume needs --out, the folder of the run to carry on")
    out = settings.setdefault("out", Path("runs", time.strftime("%Y%m%d-%H%M%S")))
    import knockout_train

    first_process = os.environ.get("RANK", "0") == "0"
    try:
        with progress_bar("Training") as update:
            report = knockout_train.train(progress=_reporter(update), **settings)
    except KeyboardInterrupt as stop:
        if stop.args and first_process:
            print(f"Saved. Carry on with: knockout train --resume --out {out}", file=sys.stderr)
        raise
    if first_process and as_json:
        print(json.dumps(report | {"out": str(out)}))
    elif first_process:
        say(f"Trained for {report['seconds']:.0f} s: {_note(report)}.")
        say(f"Saved in {out}. Score it with: knockout eval {out}")


def exploit(
    agent: Annotated[str, Argument(help=AGENT_HELP)],
    players: Players = 2,
    minutes: Minutes = None,
    steps: Steps = None,
    games: Annotated[int, Option(help="Games to score the response on.")] = 100_000,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="Keep the response in this folder.")] = None,
    device: Device = None,
    as_json: Json = False,
    hand_size: HandSize = None,
    lead: Lead = None,
    dogs_life: DogsLife = None,
) -> None:
    """Train a best response to an agent, for a lower bound on how far it can be exploited."""
    settings = given(**locals())
    del settings["as_json"]
    settings["num_players"] = settings.pop("players")
    import knockout_train

    with progress_bar("Training") as update:
        results = knockout_train.exploit(progress=_reporter(update), **settings)
    if as_json:
        print(json.dumps(results))
        return
    show_results(results)
    low, high = (100 * end for end in results["gain_ci95"])
    say(
        f"\nGain over chance: {100 * results['gain']:+.1f} points ({low:+.1f} to {high:+.1f}).",
        "bold",
    )
    say("This is only a lower bound on exploitability: a better response may gain more.")


def _reporter(update: Callable[[float, str], None]) -> Callable[[dict[str, Any]], None]:
    return lambda report: update(report["fraction"], _note(report))


def _note(report: dict[str, Any]) -> str:
    return (
        f"{report['steps'] / 1e6:.1f}M steps, "
        f"wins {report['win_rate']:.1%} against greedy ({report['players']} players)"
    )

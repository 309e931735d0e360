"""The `knockout` command. Each subcommand imports what it needs, so that --help is quick."""

import sys
import warnings
from typing import Annotated

import typer

from . import exploiting, play, recording, scoring, solving, study, training
from .command import Command, Dealing
from .output import say

__all__ = ["main"]

app = typer.Typer(
    help="Knock-Out Whist: train agents, score them, and play against them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("eval", cls=Dealing)(scoring.evaluate)
app.command("arena", cls=Dealing)(scoring.arena)
app.command("compare", cls=Dealing)(scoring.compare)
app.command("exploit", cls=Dealing)(exploiting.exploit)
app.command("play", cls=Dealing)(play.play)
app.command("advise", cls=Command)(study.advise)
app.command("replay", cls=Command)(study.replay)
app.add_typer(training.commands)
app.add_typer(recording.commands)
app.add_typer(solving.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"knockout {version('knockout-env')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the release."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app(prog_name="knockout")
    except Exception as error:
        from knockout_agents import BotError

        expected = ValueError, OSError, ModuleNotFoundError, FloatingPointError, BotError
        if not isinstance(error, expected):
            raise
        say(f"error: {error}", stderr=True)
        sys.exit(1)

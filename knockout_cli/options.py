"""The options that several commands share."""

import re
from typing import Annotated, Any

from typer import Option

AGENT_HELP = (
    "A name (random, greedy, heuristic, montecarlo, ismcts, champion, champion2, champion3, "
    "champion4, expert, expert2), a name with options (montecarlo:worlds=500), my_bot.py:MyBot, "
    "program:COMMAND, a file of weights or a solution, or a training run's folder."
)


Players = Annotated[int, Option(help="The table size, from 2 to 7.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
TimeLimit = Annotated[float | None, Option(help="Seconds that a move may take; 30 by default.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None}


def numbers_in(text: str) -> list[int | str]:
    """Those of "0,2" or "0 2". Any other word is left for the library to refuse."""
    return [int(word) if word.isdecimal() else word for word in re.split(r"[,\s]+", text.strip())]

"""Printing a command's results, and saving them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .output import print_columns, say

if TYPE_CHECKING:
    from knockout_agents.reports import Results


def publisher(
    out: list[Path] | None,
    as_json: bool,
    overwrite: bool,
    others: Sequence[Path | None],
    agents: Iterable[str | None],
) -> Callable[[Results], None]:
    """Check `--out` now, against the other outputs too. The result prints results, then saves."""
    from knockout_agents import save_results
    from knockout_agents.reports import check_results_path
    from knockout_env.agent import files_of
    from knockout_env.util import check_different, do_each

    inputs = [file for agent in agents for file in files_of(agent)]
    paths = [check_results_path(path, overwrite, inputs) for path in dict.fromkeys(out or ())]
    check_different([*paths, *others])

    def publish(results: Results) -> None:
        has_figures = not results["partial"] or results["games_played"] or "gain" in results
        if has_figures or (as_json and "failure" in results):
            saves = (partial(save_results, path, results) for path in paths)
            do_each([partial(_show, results, as_json), *saves])

    return publish


def _show(results: Results, as_json: bool) -> None:
    from knockout_agents.reports import Line, as_text
    from knockout_env.game import printable

    if as_json:
        print(json.dumps(results), flush=True)
        return
    for block in as_text(results):
        if isinstance(block, Line):
            say(printable(block.text), block.style)
        else:
            print_columns(block.headings, block.rows, block.names)

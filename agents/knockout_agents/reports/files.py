"""Results as files."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from knockout_env.util import (
    Output,
    StrPath,
    blamed_on,
    check_format,
    check_writable,
    json_values,
    one_of,
    read_text,
    show,
    write_atomically,
)

from .page import as_html
from .results import Results
from .spreadsheet import as_csv

MAX_FILE_BYTES = 2**24


def check_results_path(path: StrPath, overwrite: bool, inputs: Iterable[Path] = ()) -> Output:
    output = check_writable(path, overwrite, inputs)
    one_of(f"the ending of {path}", Path(path).suffix.lower(), tuple(WRITERS))
    return output


def save_results(path: StrPath, results: Results, *, overwrite: bool = False) -> None:
    """Write results as .json, .csv or .html, going by the name. Only JSON holds everything."""
    if not isinstance(results, dict) or not results.keys() >= {"kind", "rules", "ms_per_move"}:
        raise ValueError(f"results must be what a contest returned, not {show(results)}")
    target = check_results_path(path, overwrite)
    text = WRITERS[target.path.suffix.lower()](results)
    write_atomically(target, text)


def load_results(path: StrPath) -> Results:
    """Results that were saved as JSON."""
    text = read_text(path, MAX_FILE_BYTES)
    with blamed_on(str(path)):
        match json_values(text):
            case [dict(results)]:
                check_format(results.get("format"), "results")
                return cast(Results, results)
        raise ValueError("it must hold one JSON object")


def as_json(results: Results) -> str:
    return json.dumps(results, indent=1) + "\n"


WRITERS = {".json": as_json, ".csv": as_csv, ".html": as_html}

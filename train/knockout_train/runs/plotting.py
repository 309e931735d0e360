"""Learning curves. Runs that differ only in their seed become one band."""

import csv
import io
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from knockout_env.game import HOUSE_RULES
from knockout_env.util import (
    StrPath,
    blamed_on,
    check_writable,
    known_names,
    listed,
    one_of,
    read_text,
    write_atomically,
)

from .files import PROGRESS_FILE, SETTINGS_FILE
from .settings import DECLARED, Given
from .settings_file import read_settings

X_LABELS = {
    "moves": "Moves made by the engine",
    "steps": "Steps (the learner's decisions)",
    "seconds": "Seconds of training",
}
EXACT = {
    "exploitability": "Exploitability of its best moves (points)",
    "exploitability_sampled": "Exploitability of sampled moves (points)",
}
IN_HUNDREDTHS = {"win_rate": "Games won (%)"} | EXACT
# These change neither what is learned, but for chance, nor what is measured.
INCIDENTAL = {"seed", "device", "threads"} | {
    f"report_{name}" for name in ("seconds", "steps", "games", "exact")
}
GAME = {"players", "report_against", *HOUSE_RULES}  # these decide what a score means
MAX_TABLE_BYTES = 2**27
LINE_LENGTH = 75
MAX_BANDS = 10  # there are so many colours

Numbers = NDArray[np.float64]


class Curve(NamedTuple):
    run: Path
    settings: Given
    rows: Sequence[Mapping[str, Any]]

    def points(self, x: str, y: str) -> tuple[Numbers, Numbers]:
        columns = {name: None for row in self.rows for name in row}
        with blamed_on(str(self.run / PROGRESS_FILE)):
            if x == "moves" and x not in columns:
                raise ValueError("runs before release 3.0 did not count moves; give --x steps")
            known_names("column", [x, y], columns)
            found = [(row[x], row[y]) for row in self.rows if x in row and y in row]
            across, up = np.array(found, np.float64).reshape(-1, 2).T
        return across, 100 * up if y in IN_HUNDREDTHS else up


def plot(runs: Sequence[StrPath], out: StrPath, x: str, y: Sequence[str], overwrite: bool) -> None:
    kind = one_of("the suffix of out", Path(out).suffix.lower(), (".png", ".svg", ".pdf"))
    file = check_writable(out, overwrite)
    folders = {Path(run).expanduser().resolve(): Path(run).expanduser() for run in runs}
    curves = [_read(folder) for folder in folders.values()]
    write_atomically(file, picture_of(curves, one_of("x", x, X_LABELS), y, kind[1:]))


def _read(run: Path) -> Curve:
    if not (run / PROGRESS_FILE).is_file():
        raise ValueError(f"{run} is not a training run's folder: it has no {PROGRESS_FILE}")
    table = csv.DictReader(io.StringIO(read_text(run / PROGRESS_FILE, MAX_TABLE_BYTES)))
    rows = [{name: cell for name, cell in row.items() if name and cell} for row in table]
    return Curve(run, read_settings(run / SETTINGS_FILE), rows)


def picture_of(curves: Sequence[Curve], x: str, columns: Sequence[str], kind: str) -> bytes:
    picture = io.BytesIO()
    figure_of(curves, x, columns).savefig(picture, format=kind, dpi=120)
    return picture.getvalue()


def figure_of(curves: Sequence[Curve], x: str, columns: Sequence[str]) -> Figure:
    """A panel for each column."""
    bands = _bands(curves)
    figure = Figure(figsize=(7, 1 + 3.2 * len(columns)), layout="constrained")
    panels = figure.subplots(len(columns), squeeze=False, sharex=True)[:, 0]
    for axes, column in zip(panels, columns, strict=True):
        lines = [_draw(axes, band, x, column) for band in bands]
        axes.set_ylabel(IN_HUNDREDTHS.get(column, column))
        axes.grid(alpha=0.25)
        if column == "win_rate":
            _describe_scoring(axes, curves)
    panels[-1].set_xlabel(X_LABELS[x])
    panels[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    legend = figure.legend(lines, _labels(bands), loc="outside lower center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _bands(curves: Sequence[Curve]) -> list[list[Curve]]:
    bands: list[list[Curve]] = []
    for curve in curves:
        for band in bands:
            if not _differences([band[0], curve]):
                band.append(curve)
                break
        else:
            bands.append([curve])
    if len(bands) > MAX_BANDS:
        raise ValueError(f"these runs make {len(bands)} bands, past the limit of {MAX_BANDS}")
    return bands


def _differences(curves: Sequence[Curve]) -> list[str]:
    """The settings that they do not all agree on."""
    names = {name: None for curve in curves for name in curve.settings if name not in INCIDENTAL}
    first, *others = curves
    return [
        name
        for name in names
        if any(_setting(other, name) != _setting(first, name) for other in others)
    ]


def _setting(curve: Curve, name: str) -> object:
    """Older runs list the settings of other learners too."""
    return curve.settings.get(name, DECLARED[name].default if name in DECLARED else None)


def _draw(axes: Axes, band: Sequence[Curve], x: str, y: str) -> Any:
    """The mean and the range, as far as all the runs reach. Returns the mean's line."""
    points = [curve.points(x, y) for curve in band]
    if not all(len(across) for across, _ in points):
        raise ValueError(f"no report of {band[0].run} has both {x} and {y}")
    first = max(across[0] for across, _ in points)
    last = min(across[-1] for across, _ in points)
    grid = np.unique(np.concatenate([across for across, _ in points]))
    grid = grid[(first <= grid) & (grid <= last)]
    heights = np.array([np.interp(grid, across, up) for across, up in points])
    (line,) = axes.plot(grid, heights.mean(axis=0), marker="." if len(band) == 1 else "")

    low, high = heights.min(axis=0), heights.max(axis=0)
    if len(band) == 1 and y == "win_rate":
        low, high = (
            100 * np.interp(grid, *band[0].points(x, f"win_rate_{end}")) for end in ("low", "high")
        )
    axes.fill_between(grid, low, high, alpha=0.2, color=line.get_color(), linewidth=0)
    return line


def _scoring(curve: Curve) -> tuple[str, int]:
    """Whom it was scored against, and at what size of table."""
    against = np.ravel(curve.settings.get("report_against", "greedy"))
    sizes = np.ravel(curve.settings.get("players", 4))
    return listed(against, "and"), 4 if 4 in sizes else int(sizes.min())


def _describe_scoring(axes: Axes, curves: Sequence[Curve]) -> None:
    """Where the runs were scored differently, their labels say how."""
    if len(scorings := set(map(_scoring, curves))) == 1:
        against, players = scorings.pop()
        title = f"One seat against {against}, {players} players (dashed: an equal share)"
        axes.set_title(textwrap.fill(title, LINE_LENGTH), parse_math=False, fontsize="medium")
        axes.axhline(100 / players, color="grey", linestyle="--", linewidth=1)


def _labels(bands: Sequence[Sequence[Curve]]) -> list[str]:
    """The learner, and what sets a band apart from others of that learner or in its scoring."""
    firsts = [band[0] for band in bands]
    of_the_game = [name for name in _differences(firsts) if name in GAME]
    labels = []
    for band in bands:
        algo = _setting(band[0], "algo")
        alike = [curve for curve in firsts if _setting(curve, "algo") == algo]
        names = dict.fromkeys([*of_the_game, *_differences(alike)])
        words = [str(algo), *(f"{name}={_setting(band[0], name)}" for name in names)]
        if len(band) > 1:
            words[-1] += f" (mean and range of {len(band)} runs)"
        labels.append(textwrap.fill(", ".join(words), LINE_LENGTH))
    return labels

"""Draws a layout as CSV, with a row for each estimate that has a subject."""

from collections.abc import Iterable, Iterator

from .blocks import Absent, Block, Chart, Estimate, Grid, Subject, unfolded, with_adjusted
from .csv_text import BYTE_ORDER_MARK, csv_lines
from .layouts import layout_of
from .results import FORMAT, Results

FIRST_COLUMNS = (
    *("agent", "against", "games"),
    *("win_rate", "win_rate_low", "win_rate_high"),
    *("rating", "rating_low", "rating_high"),
    "ms_per_move",
)

Row = dict[str, object]


def as_csv(results: Results) -> str:
    rows = [
        _row(subject, figures, results)
        for section in layout_of(results).ending_on_the_answer()
        for block in unfolded(section.blocks)
        for subject, figures in _entries(block)
    ]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    shared = results["rules"] | {
        "format": FORMAT,
        "seed": results["seed"],
        "partial": results["partial"],
    }
    lines = [[*map(row.get, columns), *shared.values()] for row in rows or [{}]]
    return BYTE_ORDER_MARK + csv_lines([[*columns, *shared], *lines])


def _entries(block: Block) -> Iterator[tuple[Subject, Row]]:
    match block:
        case Chart():
            yield from _with_subjects(block.rows)
        case Grid():
            cells = (cell for _, row in block.rows for cell in row)
            yield from _with_subjects(cell.estimate for cell in cells if cell.estimate)
        case Absent():
            yield Subject(block.name, f"({block.why})", games=0), {}


def _with_subjects(estimates: Iterable[Estimate]) -> Iterator[tuple[Subject, Row]]:
    for estimate in estimates:
        if estimate.subject:
            yield estimate.subject, _figures(estimate)


def _figures(estimate: Estimate) -> Row:
    figures: Row = {}
    for one in with_adjusted([estimate]):
        column = one.quantity.column
        low, high = one.ci95 or (None, None)
        figures |= {column: one.value, f"{column}_low": low, f"{column}_high": high}
    return figures


def _row(subject: Subject, figures: Row, results: Results) -> Row:
    row: Row = dict.fromkeys(FIRST_COLUMNS)
    row |= {"agent": subject.agent, "against": subject.against, "games": subject.games}
    row["ms_per_move"] = results["ms_per_move"].get(subject.agent)
    return row | figures | dict(subject.more)

"""Draws a layout as lines and tables of text, for a terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from .blocks import (
    Absent,
    Block,
    Chart,
    Grid,
    Label,
    Paragraph,
    Positions,
    unfolded,
    with_adjusted,
)
from .layouts import layout_of, notices_of, setting_of
from .positions import Play, Position
from .results import Results

POSITIONS = 3  # of the costliest; a page shows them all


class Line(NamedTuple):
    text: str = ""
    style: str = ""


class Columns(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    names: int  # how many columns are text; the rest are figures


def as_text(results: Results) -> Iterator[Line | Columns]:
    layout = layout_of(results)
    yield Line(setting_of(results))
    for section in layout.ending_on_the_answer():
        yield Line()
        yield Line(section.title, "bold")
        for number, block in enumerate(unfolded(section.blocks)):
            if number and isinstance(block, Chart):
                yield Line()
            yield from _drawn(block)
    yield Line()
    yield from map(_line, [*notices_of(results), *layout.conclusion])


def _drawn(block: Block) -> Iterator[Line | Columns]:
    match block:
        case Paragraph():
            yield _line(block)
        case Chart():
            yield _chart(block)
        case Grid():
            yield _grid(block)
        case Absent():
            yield from map(Line, (block.message or block.name).splitlines())
        case Positions():
            for position in block.costliest_first[:POSITIONS]:
                yield Line(f"{_situation(position)}:")
                if earlier := position.tricks[:-1]:
                    yield Line(f"  Earlier tricks: {'; '.join(map(_taken, earlier))}.")
                yield Line(f"  {position.told} It costs {position.cost}.")


def _line(paragraph: Paragraph) -> Line:
    return Line(paragraph.text, "" if paragraph.style == "plain" else "bold")


def _chart(chart: Chart) -> Columns:
    rows = list(with_adjusted(chart.rows))
    figures = {chart.quantity.heading: [chart.figure(row.value) for row in rows]}
    if chart.has_intervals:
        figures["95% interval"] = [chart.interval(row) for row in rows]
    for heading in chart.asides:
        figures[heading] = [row.asides[heading] for row in rows]
    return _labelled(chart.corner, [row.label for row in rows], figures)


def _grid(grid: Grid) -> Columns:
    figures = {
        column.text: [f"{cells[n].text} {cells[n].second}".strip() for _, cells in grid.rows]
        for n, column in enumerate(grid.columns)
    }
    return _labelled(grid.corner, [label for label, _ in grid.rows], figures)


def _labelled(corner: str, labels: list[Label], figures: dict[str, list[str]]) -> Columns:
    """`figures` has each column by its heading."""
    names = [[corner, *(label.text for label in labels)]]
    if any(label.detail for label in labels):
        names.append(["", *(label.detail for label in labels)])
    columns = names + [[heading, *cells] for heading, cells in figures.items()]
    headings, *rows = map(list, zip(*columns, strict=True))
    return Columns(headings, rows, len(names))


def _taken(trick: list[Play]) -> str:
    taker = next(play.player for play in trick if play.takes)
    return f"{' '.join(play.move for play in trick)} to {taker}"


def _situation(position: Position) -> str:
    trumps = position.trumps
    if position.turned_up:
        trumps += f" ({position.turned_up} turned up)"
    parts = [f"Round {position.scene.round}", f"trumps {trumps}", f"hand {' '.join(position.hand)}"]
    if trick := position.tricks[-1]:
        parts.append(f"after {' '.join(play.move for play in trick)}")
    return ", ".join(parts)

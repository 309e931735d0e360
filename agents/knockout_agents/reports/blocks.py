"""What a layout is made of. The terminal, the page and the CSV each know how to draw these."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .positions import Position
from .wording import percent, points, signed


class Paragraph(NamedTuple):
    text: str
    style: Literal["plain", "headline", "warning"] = "plain"


class Label(NamedTuple):
    text: str
    number: int | None = None  # an entrant's, which stands for it where its name has no room
    detail: str = ""


class Quantity(NamedTuple):
    heading: str
    column: str  # of the CSV
    unit: Literal["percent", "points", "elo"]
    baseline: str  # what the line on its scale stands for

    def written(self, value: float, decimals: int) -> str:
        write = {"percent": percent, "points": points, "elo": signed}[self.unit]
        return write(value, decimals)


WIN_RATE = Quantity("Wins", "win_rate", "percent", "chance")
LEAD = Quantity("Points", "difference", "points", "level")
GAIN = Quantity("Points", "gain", "points", "no gain")
RATING = Quantity("Rating", "rating", "elo", "the mean")


class Subject(NamedTuple):
    """Whom a row of the CSV is about."""

    agent: str
    against: str
    games: int
    more: Mapping[str, object] = {}  # figures for which only the CSV has room, by column


@dataclass(frozen=True)
class Estimate:
    quantity: Quantity
    label: Label
    value: float
    ci95: Sequence[float] | None = None
    baseline: float = 0
    asides: Mapping[str, str] = field(default_factory=dict)  # further cells, by heading
    adjusted: "Estimate | None" = None  # the same, with the luck taken out
    subject: Subject | None = None  # without one, it has no row in the CSV


@dataclass(frozen=True)
class Chart:
    """Estimates of one quantity. A page also draws them as dots with their intervals."""

    corner: str  # the heading of the labels
    rows: Sequence[Estimate]
    decimals: int
    without_outliers: bool = False  # the scale need not reach them, nor the baseline
    folded: bool = False  # a page folds the rows of each agent away under its name

    @property
    def quantity(self) -> Quantity:
        return self.rows[0].quantity

    @property
    def asides(self) -> list[str]:
        return list(self.rows[0].asides)

    @property
    def has_intervals(self) -> bool:
        return any(row.ci95 for row in self.rows)

    def figure(self, value: float) -> str:
        return self.quantity.written(value, self.decimals)

    def interval(self, row: Estimate) -> str:
        return " to ".join(map(self.figure, row.ci95 or ()))


def with_adjusted(rows: Iterable[Estimate]) -> Iterator[Estimate]:
    """Each row, and then the same with the luck taken out."""
    for row in rows:
        yield row
        if row.adjusted:
            yield row.adjusted


class Cell(NamedTuple):
    text: str = ""
    second: str = ""  # a smaller figure, such as the reach of an interval
    shade: float = 0  # from -1 (orange) to 1 (blue)
    sign: str = ""
    estimate: Estimate | None = None  # what it shows, for the CSV


class Grid(NamedTuple):
    """Figures in cells, which a page shades."""

    corner: str
    columns: list[Label]
    rows: list[tuple[Label, list[Cell]]]
    dense: bool = False  # too many columns to wrap, so a narrow screen shows only its colours


class Absent(NamedTuple):
    """An entrant that has no figures."""

    name: str
    why: str  # in a word or two, for the CSV
    message: str = ""


class Positions(NamedTuple):
    costliest_first: list[Position]


class Fold(NamedTuple):
    """Blocks so long that a page folds them away."""

    summary: str
    blocks: "Sequence[Block]"


Block = Paragraph | Chart | Grid | Absent | Positions | Fold


@dataclass(frozen=True)
class Section:
    name: str  # its anchor in a page
    title: str
    blocks: Sequence[Block]
    guide: str = ""  # how to read it on a page
    page_only: bool = False  # it needs a page's room and colours


@dataclass(frozen=True)
class Layout:
    """A page starts with the conclusion. A terminal is read from the bottom, so it ends there."""

    conclusion: Sequence[Paragraph]
    sections: Sequence[Section]  # the most important first

    def ending_on_the_answer(self) -> list[Section]:
        """The sections for a terminal or a spreadsheet."""
        return [section for section in reversed(self.sections) if not section.page_only]


def folded_if(is_long: bool, summary: str, blocks: Sequence[Block]) -> Sequence[Block]:
    return [Fold(summary, blocks)] if is_long else blocks


def unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Fold):
            yield from unfolded(block.blocks)
        else:
            yield block

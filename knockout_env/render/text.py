"""The table as text, and the console that all text is printed on."""

from collections.abc import Iterable
from typing import IO, cast

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ..game.notation import SUIT_LETTERS, SUIT_SYMBOLS, pretty
from .phrases import short_deck, trumps_in_words
from .scene import Scene, Seat

FACE_DOWN = "▒"
SYMBOLS = SUIT_SYMBOLS + FACE_DOWN
AS_LETTERS = str.maketrans(SYMBOLS, SUIT_LETTERS + "#")


class _Legible:
    """A stream that spells out what its encoding lacks: suits as letters, the rest as escapes."""

    def __init__(self, stream: IO[str], encoding: str) -> None:
        self._stream = stream
        self.encoding = encoding

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if self._escaped(SYMBOLS) != SYMBOLS:
            text = text.translate(AS_LETTERS)
        return self._stream.write(self._escaped(text))

    def _escaped(self, text: str) -> str:
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)


def console(stderr: bool = False) -> Console:
    """Users' text is printed as it is, never read as markup, and no encoding makes it fail."""
    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    terminal.file = cast(IO[str], _Legible(terminal.file, terminal.encoding))
    return terminal


def coloured(line: str, style: str = "") -> Text:
    """Text with its hearts and diamonds in red."""
    text = Text(line, style)
    text.highlight_regex(r"(10|[2-9JQKA])?[♥♦]", "red")
    return text


def cards_text(cards: Iterable[int | None]) -> str:
    return " ".join(FACE_DOWN if card is None else pretty(card) for card in cards)


def as_text(scene: Scene) -> Text:
    return Text("\n").join(coloured(line, style) for line, style in _lines(scene))


def as_plain_text(scene: Scene) -> str:
    return "\n".join(line for line, _ in _lines(scene))


def _lines(scene: Scene) -> list[tuple[str, str]]:
    """Each with its style."""
    turned_up = "" if scene.turned_up is None else f" ({pretty(scene.turned_up)} turned up)"
    trumps = f"trumps {trumps_in_words(scene.trump)}{turned_up}"
    heading = ", ".join([f"Round {scene.round}", trumps, *short_deck(scene.ranks)])
    labels = ["", "", "tricks", "last trick" if scene.trick_is_over else "table", "hand", ""]
    labelled, *rows = _aligned([labels, *map(_cells, scene.seats)])
    seats = [(row, _style(seat)) for row, seat in zip(rows, scene.seats, strict=True)]
    return [(heading, "bold"), (labelled, "dim"), *seats, (scene.status, "")]


def _style(seat: Seat) -> str:
    if seat.out:
        return "dim"
    return "bold" if seat.on_turn else ""


def _cells(seat: Seat) -> list[str]:
    pointer = ">" if seat.on_turn else ""
    tricks = "" if seat.out else str(seat.tricks)
    played = "" if seat.played is None else pretty(seat.played)
    if played and seat.winning:
        played += " *"
    return [pointer, seat.name, tricks, played, cards_text(seat.hand), seat.note]


def _aligned(rows: list[list[str]]) -> list[str]:
    """Columns as wide as their widest cells. A table of Rich's would take thirty times as long."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]

"""Rows as CSV, in which users' text stays text in any spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from functools import lru_cache

BYTE_ORDER_MARK = "\ufeff"  # without it at the start, Excel misreads names that are not ASCII

# A spreadsheet may split a line at other marks than commas, and quotes then protect nothing.
AFTER_A_SEPARATOR = r"""(?<=[,;:|"\s])"""
BEFORE_A_FORMULA = r"(?=[=+@-])"
NOT_BETWEEN_WORDS = r"(?!(?<=\w ). )"  # as in "a + b"
INNER_FORMULA = re.compile(AFTER_A_SEPARATOR + BEFORE_A_FORMULA + NOT_BETWEEN_WORDS)


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    """Numbers must be given as numbers, since every string is taken for text."""
    lines = io.StringIO()
    writer = csv.writer(lines)
    for row in rows:
        writer.writerow([_as_text(cell) if isinstance(cell, str) else cell for cell in row])
    return lines.getvalue()


@lru_cache(maxsize=4096)
def _as_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = INNER_FORMULA.sub("'", text)
    if not text or text[0].isalpha() or text[0] in "./(":
        return text
    return f"'{text}"

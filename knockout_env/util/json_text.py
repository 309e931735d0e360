"""JSON values one after another: a JSON file has one, and JSON Lines many."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .checks import show

NOT_SPACE = re.compile(r"\S")


def json_items(text: str) -> Iterator[Any]:
    """Each value as it is needed. An outermost list gives its items."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_whole_if_exact)
    end = 0
    try:
        while found := NOT_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, found.start())
            yield from value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deep") from None


def json_values(text: str) -> list[Any]:
    return list(json_items(text))


def _whole_if_exact(text: str) -> float:
    """Some tools write 2 as 2.0."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    merged = dict(pairs)
    for key, value in pairs:
        if merged[key] is not value and merged[key] != value:
            raise ValueError(f"the key {show(key)} is given twice, with different values")
    return merged

"""Files of records: JSON, or JSON Lines for many."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import cast

from ..game.record import (
    Record,
    Written,
    game_from,
    one_or_many,
    record_of,
    worth_compiling,
)
from ..game.single import Game
from ..util.checks import is_dict, is_list, plain, show
from ..util.files import StrPath, blamed_on, check_writable, read_text, replacing
from ..util.json_text import json_items

MAX_FILE_BYTES = 2**28


def read_records(path: StrPath) -> Iterator[object]:
    """The records in a file as they are read, not yet checked."""
    records = json_items(read_text(path, MAX_FILE_BYTES))
    with blamed_on(str(path)):
        if not (first := list(islice(records, 1))):
            raise ValueError("there is no record in it")
        yield from chain(first, records)


def read_game(path: StrPath, number: int) -> tuple[Game, Written, Iterator[object]]:
    """A file's game, counting from 1, with its record and those that follow, still unread."""
    records = read_records(path)
    found = 0
    for found, record in enumerate(records, 1):
        if found == number:
            return _checked(record, f"{path}, game {number}"), cast(Written, record), records
    raise ValueError(f"the game to take from {path} must be from 1 to {found:,}, not {number}")


def load_records(path: StrPath) -> list[Record]:
    """The games in a JSON or JSON Lines file, each checked, and with its cards in plain form."""
    records = []
    for number, given in enumerate(read_records(path), 1):
        game = _checked(given, f"{path}, game {number}", number)
        written = cast(Record, given)
        plain = record_of(game)
        rounds = [old | new for old, new in zip(written["rounds"], plain["rounds"], strict=True)]
        records.append(written | plain | {"rounds": rounds, "seed": written.get("seed")})
    return records


def _checked(record: object, where: str, number: int = 1) -> Game:
    with blamed_on(where):
        return game_from(record, worth_compiling(number))


def save_records(
    path: StrPath, records: Written | Iterable[Written], *, overwrite: bool = False
) -> None:
    """Write one record or many: as JSON Lines if the name ends in .jsonl, and else as JSON."""
    target = check_writable(path, overwrite)
    lines = map(_as_json, one_or_many(records))
    first = list(islice(lines, 2)) or [_as_json(None)]
    as_lines = target.path.suffix.lower() == ".jsonl" or len(first) == 1
    start = b"" if as_lines else b"["
    separator = b"\n" if as_lines else b",\n"
    end = b"\n" if as_lines else b"]\n"
    with replacing(target) as file:
        for number, line in enumerate(chain(first, lines)):
            file.write((separator if number else start) + line)
            if file.tell() + len(end) > MAX_FILE_BYTES:
                raise ValueError(
                    f"a record file holds at most {MAX_FILE_BYTES:,} bytes; save fewer games"
                )
        file.write(end)


def _as_json(record: object) -> bytes:
    if not is_dict(record) or "rounds" not in record:
        raise ValueError("records must be a record, as from env.record(), or a list of them")
    return json.dumps(record, default=_plain_value).encode()


def _plain_value(value: object) -> object:
    """For another library's dict, list or number."""
    if is_dict(value):
        return dict(value)
    if is_list(value):
        return list(value)
    if (scalar := plain(value)) is value:
        raise ValueError(f"a record holds only what JSON can, not {show(value)}")
    return scalar

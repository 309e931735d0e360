"""The file in which finished games are kept. docs/formats.md has the format."""

import os
import secrets
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import safetensors.numpy

from knockout_env.util import StrPath, blamed_on, check_format, show

from .shards import Games

FORMAT = "knockout-store/2"
FILE = "games.sqlite"
PATIENCE = 60  # seconds to wait for another run that is writing

# The first format's table, `shards`, stays as it is. Its keys can confuse two agents.
SCHEMA = f"""
    BEGIN IMMEDIATE;
    UPDATE about SET format = '{FORMAT}';
    CREATE TABLE IF NOT EXISTS stints (
        key TEXT, run TEXT, time_limit REAL, games BLOB, checksum INTEGER
    );
    CREATE INDEX IF NOT EXISTS stints_by_key ON stints (key);
    CREATE TABLE IF NOT EXISTS league (seed INTEGER);
    COMMIT;
"""


class Row(NamedTuple):
    run: str  # that played these games
    games: Games


class Store:
    def __init__(self, folder: StrPath) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise ValueError(f"store must name a folder, not {show(folder)}")
        self.file = Path(folder).expanduser().absolute() / FILE
        if self.file.parent.is_file():
            raise ValueError(f"a store is a folder, and {folder} is a file")
        self.run = secrets.token_hex(8)
        self.damaged: set[int] = set()  # the rows that have failed their checksum

    @contextmanager
    def opened(self) -> Iterator[Self]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.file, timeout=PATIENCE)) as self._database:
                execute = self._database.execute
                execute(f"CREATE TABLE IF NOT EXISTS about AS SELECT '{FORMAT}' AS format")
                with blamed_on(str(self.file)):
                    check_format(execute("SELECT max(format) FROM about").fetchone()[0], "store", 2)
                self._database.executescript(SCHEMA)
                yield self
        except sqlite3.Error as error:
            raise OSError(f"cannot use the store {self.file}: {error}") from None

    def league_seed(self, fresh: int) -> int:
        """The first that any league without a seed has drawn here."""
        with self._database as database:
            database.execute(
                "INSERT INTO league SELECT ? WHERE NOT EXISTS (SELECT * FROM league)", [fresh]
            )
            return int(database.execute("SELECT seed FROM league").fetchone()[0])

    def rows(self, key: str, time_limit: float) -> Iterator[Row]:
        """Those that were played within this time limit, the newest first."""
        query = """
            SELECT rowid, CAST(run AS BLOB), time_limit, CAST(games AS BLOB), checksum
            FROM stints WHERE key = ? ORDER BY rowid DESC
        """
        for row, run, limit, packed, checksum in self._database.execute(query, [key]).fetchall():
            if checksum != _checksum(key, run, limit, packed):
                self.damaged.add(row)
            elif limit <= time_limit:
                yield Row(run.decode(), Games(**safetensors.numpy.load(zlib.decompress(packed))))

    def add(self, games_by_key: Iterable[tuple[str, Games]], time_limit: float) -> None:
        with self._database as database:
            for key, games in games_by_key:
                arrays = {name: array.copy() for name, array in games._asdict().items()}
                packed = zlib.compress(safetensors.numpy.save(arrays), 1)
                checksum = _checksum(key, self.run.encode(), float(time_limit), packed)
                row = key, self.run, time_limit, packed, checksum
                database.execute("INSERT INTO stints VALUES (?, ?, ?, ?, ?)", row)


def _checksum(key: str, run: bytes, time_limit: float, packed: bytes | None) -> int:
    return zlib.crc32(packed or b"", zlib.crc32(repr((key, run, time_limit)).encode()))

"""A bot in any language: a program that reads positions and writes moves, a JSON line each."""

import json
import math
import os
import shlex
import shutil
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from knockout_env import Move, View
from knockout_env.agent import (
    GLANCE,
    SECONDS_TO_EXIT,
    TIME_LIMIT,
    Ended,
    Process,
    spawn,
    valid_time_limit,
)
from knockout_env.game import Ints
from knockout_env.util import StrPath, is_list, show, stored

from .bot import Bot, Turn

PROTOCOL = "knockout-program/1"
MAX_LINE_BYTES = 2**16


@stored(command="command", drop=["_process", "_stop", "_rules", "_scorers_limit"])
class ProgramAgent(Bot):
    """Plays what a program answers. docs/formats.md has the protocol.

    `command` is a list of words, or a line that is split at spaces outside quotes; no shell runs
    it. The program starts at the first move. It is ended, with all that it started, by `close()`,
    by a fault, or when the agent is dropped. A move may take `time_limit` seconds, or the scorer's
    limit if that is shorter, or 30 if neither is given.
    """

    folder = Path()  # where it runs
    _process: Process | None = None
    _scorers_limit: float | None = None

    def __init__(
        self, command: StrPath | Sequence[StrPath], time_limit: float | None = None
    ) -> None:
        self.command = _words(command)
        self.folder = Path.cwd()
        self.time_limit = valid_time_limit(time_limit)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        self._rules: dict[str, object] = asdict(view.rules)
        try:
            return super().act(view, rng)
        except BaseException:
            self._end(patience=0)  # a late answer must not be taken for the next one
            raise

    def choose(self, turn: Turn) -> str | int:
        position = {"protocol": PROTOCOL, "rules": self._rules} | vars(turn)
        del position["rng"]
        position["random"] = int(turn.rng.integers(2**31))
        try:
            line = self._answer(json.dumps(position, separators=(",", ":")))
        except Ended as how:
            raise ChildProcessError(
                f"the program {how}, and must answer until its input ends"
            ) from None
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"move": str(move) | int(move)}:
                    return Move(move)
        example = f'{{"move": "{turn.legal[0]}"}}'
        raise ValueError(f"the program wrote {_quoted(line)}, not a line such as {example}")

    def limit_time(self, seconds: float | None) -> float:
        """Take the scorer's limit, and say how long to wait: this knows best why it is late."""
        self._scorers_limit = seconds
        return self._limit + 2 * SECONDS_TO_EXIT

    @property
    def _limit(self) -> float:
        return min(filter(None, (self.time_limit, self._scorers_limit)), default=TIME_LIMIT)

    def close(self) -> None:
        """End the program. Another move would start it again."""
        self._end(SECONDS_TO_EXIT)

    def _answer(self, question: str) -> bytes:
        process = self._process or self._start()
        if line := process.glance(0):  # it would be taken for the answer
            raise ValueError(f"the program wrote {_quoted(line)} unasked; log to standard error")
        process.send(question.encode() + b"\n")
        glances = math.ceil(self._limit / GLANCE)
        for _ in range(glances):
            if line := process.glance(self._limit / glances):
                return line
        raise TimeoutError(
            f"the program took longer than the time limit of {self._limit:g} s; "
            "it must end each answer with a new line, and flush it"
        )

    def _start(self) -> Process:
        folder = self.folder if self.folder.is_dir() else None  # a cluster may lack it
        program, *arguments = self.command
        if not os.path.dirname(program):  # noqa: PTH120 (a Path would drop "./")
            program = shutil.which(program) or program  # Windows finds no .cmd by itself
        try:
            self._process = Process(spawn([program, *arguments], folder), _lines)
        except OSError as error:
            raise ChildProcessError(
                f"{self.command[0]} cannot be started ({error.strerror}); a script needs its "
                "interpreter, in the command or in a first line that begins with #!"
            ) from None
        self._stop = weakref.finalize(self, self._process.stop)
        return self._process

    def _end(self, patience: float) -> None:
        if process := self._process:
            self._process = None
            self._stop.detach()
            process.stop(patience)


def _lines(output: IO[bytes]) -> Iterator[bytes]:
    return filter(bytes.strip, iter(partial(output.readline, MAX_LINE_BYTES), b""))


def _quoted(line: bytes) -> str:
    return show(line.decode(errors="replace").strip())


def _words(command: StrPath | Sequence[StrPath]) -> list[str]:
    if isinstance(command, str) and not shutil.which(command):
        splitter = shlex.shlex(command, posix=True)
        splitter.whitespace_split = True
        splitter.commenters = ""
        splitter.escape = ""  # as in C:\bots
        try:
            command = list(splitter)
        except ValueError:
            raise ValueError(f"the command {show(command)} has a quote that is left open") from None
    words = [command] if isinstance(command, str | os.PathLike) else command
    if not (is_list(words) and len(words) and all(isinstance(w, str | os.PathLike) for w in words)):
        raise ValueError(f'give a command, as in "program:node my_bot.js", not {show(command)}')
    # A Path is a file here, and never a name to look up.
    program, *arguments = (
        os.path.expanduser(word) if isinstance(word, str) else str(Path(word).absolute())  # noqa: PTH111
        for word in words
    )
    if not shutil.which(program):
        hint = "; a program in this folder is written ./NAME, and a script needs its interpreter"
        raise ValueError(f"{show(program)} is not a program that can be run{hint}")
    return [program, *arguments]

"""Timing an agent's calls, and turning whatever goes wrong in them into a `Fault`."""

import mmap
import signal
import threading
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ...core import working_time
from ..protocol import traceback_of, where_raised

LONGEST_MESSAGE = 2000

# What a clock shows of the call that is under way. A host keeps it where the scorer can see it.
DIAL = CALLS, GAME, LIMIT, COMPILING = range(4)
NO_GAME = -1
UNTIMED = 0  # in place of a limit: the call may take as long as loading may

T = TypeVar("T")

_pauses = [0]  # how often this process has been stopped, as by Ctrl-Z


class Fault(ValueError):
    """What an agent did wrong, as the rest of a sentence that begins with its name."""

    def __init__(self, what: str, game: int = NO_GAME) -> None:
        super().__init__(what)
        self.game = game  # which of a view's games it was about


class LoadError(Fault):
    """Why an agent cannot be loaded, as a whole sentence."""


def too_slow(limit: float, game: int) -> Fault:
    return Fault(f"took longer than the time limit of {limit:.3g} s", game)


def fault_for(error: BaseException, game: int = NO_GAME) -> Fault:
    if (trace := traceback_of(error)) or not isinstance(error, ValueError | OSError):
        message = f"raised {type(error).__name__}: {error}"
    else:
        message = f"failed: {error}"  # a message of ours, such as a program's
    return Fault(message[:LONGEST_MESSAGE] + where_raised(error) + trace, game)


class Clock:
    def __init__(self, dial: MutableSequence[float] | None = None) -> None:
        self._dial = [0.0] * len(DIAL) if dial is None else dial

    def watched(self, limit: float, game: int, call: Callable[..., T], *arguments: object) -> T:
        """A host is killed if this goes on for much longer than the limit."""
        dial = self._dial
        dial[CALLS] += 1
        dial[GAME] = game
        dial[LIMIT] = limit
        try:
            return call(*arguments)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise fault_for(error, game) from error
        finally:
            dial[GAME] = NO_GAME
            dial[LIMIT] = UNTIMED

    def timed(
        self, limit: float, game: int, call: Callable[..., T], *arguments: object
    ) -> tuple[T, float]:
        """The result and its seconds. A late answer is a fault, unless the process was paused."""
        pauses = _pauses[0]
        started = working_time()
        result = self.watched(limit, game, call, *arguments)
        seconds = working_time() - started
        if _pauses[0] != pauses:
            return result, 0.0
        if seconds >= limit:
            raise too_slow(limit, game)
        return result, seconds


@contextmanager
def noticing_pauses() -> Iterator[None]:
    """Only the main thread can, and not if the user has a handler for SIGCONT."""
    resumed = getattr(signal, "SIGCONT", None)
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not (resumed and on_main_thread and signal.getsignal(resumed) == signal.SIG_DFL):
        yield
        return
    signal.signal(resumed, _count_pause)
    try:
        yield
    finally:
        signal.signal(resumed, signal.SIG_DFL)


def _count_pause(number: int, frame: object) -> None:
    _pauses[0] += 1


@contextmanager
def shared_dial(file: Path) -> Iterator[Any]:
    """A clock's dial in memory that two processes share. It can still be read after a crash."""
    with (
        file.open("r+b") as opened,
        mmap.mmap(opened.fileno(), 0) as memory,
        memoryview(memory) as as_bytes,
        as_bytes.cast("d") as dial,
    ):
        yield dial

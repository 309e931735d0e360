"""The time that counts towards a budget or a limit: it stands still while Numba compiles."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

# Each is told when compiling begins or ends.
compile_watchers: list[Callable[[bool], object]] = []


class _Compiling:
    """The time for which Numba has been compiling or loading, for us or for a bot."""

    def __init__(self) -> None:
        self.listening = False
        self._lock = threading.Lock()
        self._state = 0, 0.0, 0.0  # how deep it is, since when, and the seconds before that

    def seconds(self, now: float) -> float:
        depth, since, total = self._state
        return total + (now - since if depth else 0.0)

    def note(self, change: int) -> None:
        with self._lock:
            now = time.perf_counter()
            depth = max(self._state[0] + change, 0)
            self._state = depth, now, self.seconds(now)
        for watcher in compile_watchers:
            watcher(depth > 0)


_compiling = _Compiling()


def listen_to_numba() -> None:
    """Only if someone has imported it, since that doubles the size of a process."""
    event: Any = sys.modules.get("numba.core.event")
    if _compiling.listening or not hasattr(event, "register"):
        return
    _compiling.listening = True

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: object) -> None:
            _compiling.note(+1)

        def on_end(self, ended: object) -> None:
            _compiling.note(-1)

    event.register("numba:compiler_lock", Listener())


def working_time() -> float:
    """Seconds, as from `time.perf_counter`, less those spent compiling."""
    if not _compiling.listening:
        listen_to_numba()
    now = time.perf_counter()
    return now - _compiling.seconds(now)

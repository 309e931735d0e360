"""The time that counts towards a budget or a limit: it stands still while Numba compiles."""

import threading
import time
from functools import cache

from ..core import numba_problem


class _Compiling:
    """The time for which Numba has been compiling or loading, for us or for a bot."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._state = 0, 0.0, 0.0  # how deep it is, since when, and the seconds before that

    def seconds(self, now: float) -> float:
        depth, since, total = self._state
        return total + (now - since if depth else 0.0)

    def note(self, change: int) -> None:
        with self._lock:
            now = time.perf_counter()
            self._state = max(self._state[0] + change, 0), now, self.seconds(now)


@cache
def _compiling() -> _Compiling:
    compiling = _Compiling()
    if not numba_problem():
        from numba.core import event

        class Listener(event.Listener):  # type: ignore[misc]
            def on_start(self, started: object) -> None:
                compiling.note(+1)

            def on_end(self, ended: object) -> None:
                compiling.note(-1)

        event.register("numba:compiler_lock", Listener())
    return compiling


def working_time() -> float:
    """Seconds, as from `time.perf_counter`, less those spent compiling."""
    compiling, now = _compiling(), time.perf_counter()
    return now - compiling.seconds(now)

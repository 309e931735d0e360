"""Ctrl-C, SIGTERM and a closed terminal (SIGHUP) all stop work in one way: by KeyboardInterrupt.

A signal often comes twice, from a hasty finger, a closing terminal or torchrun. So those that
follow the first within GRACE seconds are ignored, and the work is saved in peace. A later one
stops even a `deferred` block, which is the way out of code that hangs.

Signals reach only the main thread, so on any other these functions do nothing.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]
UNCLAIMED = signal.SIG_DFL, signal.default_int_handler
GRACE = 3.0


@dataclass
class _State:
    requested_at: float | None = None
    deferred: bool = False


_state = _State()


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _handle(number: int, frame: object) -> None:
    if _state.requested_at is None:
        _state.requested_at = time.monotonic()
        if not _state.deferred:
            raise KeyboardInterrupt
    elif time.monotonic() - _state.requested_at >= GRACE:
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Take the signals, except those that the caller ignores or has a handler for."""
    before = {
        number: signal.signal(number, _handle)
        for number in SIGNALS
        if _on_main_thread() and signal.getsignal(number) in UNCLAIMED
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
            _state.requested_at = None


@contextmanager
def deferred() -> Iterator[None]:
    """Finish this block, and then raise if a signal has come, even one that a bot swallowed."""
    if not _on_main_thread():
        yield
        return
    was_deferred = _state.deferred
    _state.deferred = True
    try:
        yield
    finally:
        _state.deferred = was_deferred
    if stop_requested() and not was_deferred:
        raise KeyboardInterrupt


def stop_requested() -> bool:
    """For a loop inside `deferred`, which should then save its work and end."""
    return _state.requested_at is not None and _on_main_thread()

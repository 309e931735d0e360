"""Turns a kernel, and every function that it calls, into cached machine code.

Only this module and the two that it imports use Numba, and they are loaded on first need.
"""

import gc
import logging
import os
import threading
from functools import cache
from inspect import isroutine, unwrap
from multiprocessing import parent_process
from types import FunctionType, ModuleType
from typing import Any

from numba.core import event

from . import lowering, numba_internals
from .fingerprint import fingerprint
from .layout import WIDTH
from .ops import INT_MAX, onward
from .stopwatch import listen_to_numba

listen_to_numba()

ANNOUNCED = "_KNOCKOUT_ENV_HAS_ANNOUNCED"

_lock = threading.Lock()


def _reachable(function: Any, found: set[FunctionType]) -> set[FunctionType]:
    """A function and all that it calls by a global name, directly or not."""
    function = lowering.FORMS.get(function, function)
    if function not in found and function not in lowering.OPS:
        found.add(function)
        for name in function.__code__.co_names:
            if isinstance(callee := function.__globals__.get(name), FunctionType):
                _reachable(callee, found)
    return found


def _functions_of(module: ModuleType) -> list[FunctionType]:
    found = (unwrap(one) for one in vars(module).values() if isroutine(one))
    return [one for one in found if one.__module__ == module.__name__]


@cache
def _announce() -> None:
    """Once in a process, and not again in the workers that it starts afterwards."""
    if not (parent_process() and ANNOUNCED in os.environ):
        logging.getLogger("knockout_env").warning(
            "knockout-env: compiling with Numba. It takes a few seconds, and is kept for next time."
        )
    os.environ[ANNOUNCED] = "1"


class _Listener(event.Listener):  # type: ignore[misc]
    """Numba calls this only when its cache has nothing to offer, and for one thread at a time."""

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__ == __name__:
            _announce()
            self.was_collecting = gc.isenabled()
            gc.disable()  # or it searches the compiler's many objects again and again

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"].py_func.__module__ == __name__ and self.was_collecting:
            gc.enable()


event.register("numba:compile", _Listener())


def _compile(wrapper: Any, function: Any) -> Any:
    functions = _reachable(function, set())
    with _lock:
        for callee in functions:
            lowering.allow_calls(callee)
    # Numba's cache notices edits to this file alone, so the name stands for the rest.
    code = {wrapper, *functions, *_functions_of(lowering), *_functions_of(numba_internals)}
    wrapper.__qualname__ = f"{function.__name__}_{fingerprint(code)}"
    return numba_internals.jit(wrapper)


def compile_loop(kernel: Any) -> Any:
    """A kernel as `loop(rows, start, stop, *arguments)`, which releases the GIL."""

    def loop(rows: Any, start: int, stop: int, *arguments: Any) -> None:
        state = onward(rows, 0)
        for n in range(start, stop):
            i = n & INT_MAX  # spares every use as an index the test for its sign
            kernel(state, i * WIDTH, i, *arguments)

    return _compile(loop, kernel)


def compile_whole(function: Any) -> Any:
    """A function that has its own loop, to be called from Python. It releases the GIL."""

    def whole(*arguments: Any) -> None:
        function(*arguments)

    return _compile(whole, function)


def compile_call(rule: Any) -> Any:
    """A rule for one game, to be called from Python with an array for its state.

    It takes one more argument or three. With `*arguments`, a call would take twice as long.
    """

    def call(row: Any, game: int, only: Any) -> Any:
        return rule(onward(row, 0), game, only)

    def longer_call(row: Any, game: int, first: Any, second: Any, third: Any) -> Any:
        return rule(onward(row, 0), game, first, second, third)

    return _compile(call if rule.__code__.co_argcount == 3 else longer_call, rule)

"""The program that runs in a host."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from ...core import compile_watchers
from ...game.rules import Rules
from ..capabilities import moves_singly
from ..protocol import traceback_of
from .clock import COMPILING, Clock, Fault, LoadError, fault_for, noticing_pauses, shared_dial
from .kit import Kit, generators_in_modules, pickled_if_possible
from .launcher import fork_on_request
from .player import Player
from .remote import serve


class _Inside:
    """What answers in a host. Whatever the agent raises here goes back as a `Fault`."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack

    def __call__(self, method: str, *arguments: Any) -> object:
        try:
            answerer = self if hasattr(self, method) else self._player
            return getattr(answerer, method)(*arguments)
        except Fault:
            raise
        except BaseException as error:
            if method == "load" and isinstance(error, ValueError):
                raise LoadError(f"{error}{traceback_of(error)}") from None
            raise fault_for(error) from None

    def load(
        self,
        kit: Kit,
        folder: Path | None,
        rules: Rules | None,
        time_limit: float | None,
        dial_file: Path,
    ) -> bool:
        """Says whether the agent takes one game at a time."""
        dial = self._stack.enter_context(shared_dial(dial_file))
        compile_watchers.append(partial(dial.__setitem__, COMPILING))
        self._stack.callback(compile_watchers.clear)
        self._original = kit.load(folder, rules)
        generators = generators_in_modules(folder) if folder else []
        self._player = Player(self._original, time_limit, generators, Clock(dial))
        return moves_singly(self._original.agent)

    def pickled(self) -> bytes | None:
        return pickled_if_possible(self._original.agent)


def main() -> None:
    fork_on_request()
    with ExitStack() as stack, noticing_pauses():
        serve(_Inside(stack))

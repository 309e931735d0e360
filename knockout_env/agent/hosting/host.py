"""A host is a process in which one agent plays. `Host` has the methods of the `Player` there."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...core import NumpyBackend
from ...game.rules import Rules
from ...game.view import Floats, Ints, View, log_of, rows_of
from ..capabilities import TIME_LIMIT
from .clock import (
    CALLS,
    COMPILING,
    DIAL,
    GAME,
    LIMIT,
    Fault,
    shared_dial,
    too_slow,
)
from .kit import Kit
from .launcher import Launcher
from .player import Stream, Traits
from .process import GLANCE, Ended
from .remote import Remote, nothing

GRACE = 1.0  # seconds past the time limit, in which a late answer can still say so itself


class Host:
    """Its process starts on first need, and again if it is needed after it has been stopped."""

    def __init__(
        self, kit: Kit, launcher: Launcher, rules: Rules | None, time_limit: float | None
    ) -> None:
        self.kit = kit
        self.seconds_to_load = 0.0
        self._launcher = launcher
        self._rules = rules
        self._time_limit = time_limit
        self._remote: Remote | None = None
        self.running = ExitStack()  # what ends with its process
        self._wants_numba = True

    @property
    def is_running(self) -> bool:
        return self._remote is not None

    def traits(self, rules: Rules | None) -> Traits:
        traits: Traits = self._call("traits", rules)
        self.kit = replace(self.kit, pickled=self._call("pickled"))
        return traits

    def begin(self, streams: Mapping[int, Stream]) -> None:
        self._call("begin", streams)

    def moves(
        self,
        view: View,
        copies: Ints,
        streams: Ints,
        step: int,
        meanwhile: Callable[[], object] = nothing,
    ) -> Ints:
        question = self._sent(view), copies, streams, step
        actions: Ints = self._call("moves", *question, meanwhile=meanwhile)
        return actions

    def act(self, number: int, view: View, rng: np.random.Generator) -> tuple[Ints, Any]:
        answer: tuple[Ints, Any] = self._call("act", number, self._sent(view), rng)
        return answer

    def scores(self, number: int, method: str, view: View, *arguments: object) -> Floats:
        found: Floats = self._call("scores", number, method, self._sent(view), *arguments)
        return found

    def prepare(self, number: int, rules: Rules) -> None:
        self._call("prepare", number, rules)

    def effort(self) -> tuple[float, int]:
        return self._call("effort") if self._remote else (0.0, 0)

    def end(self, only: int | None = None) -> None:
        if self._remote:
            self._call("end", only)

    def hang_up(self) -> None:
        """Ask it to exit, so that several can do so at once."""
        if self._remote:
            self._remote.process.hang_up()

    def stop(self) -> None:
        self._remote = None
        self.running.close()

    def _sent(self, view: View) -> View:
        """A `Bot` has no use for Numba, which would treble the size of its host."""
        if self._wants_numba:
            return view
        return View(rows_of(view), log_of(view), view.seat, view.rules, NumpyBackend())

    def _start(self) -> None:
        """From its own files, unless those are edited before it has finished loading them."""
        if self.kit.is_in_place():
            try:
                self._load(self.kit.folder)
            except Fault:
                if self.kit.is_in_place():
                    raise
            if self._remote and self.kit.is_in_place():
                return
            self.stop()
        folder = Path(self.running.enter_context(TemporaryDirectory(prefix="knockout-")))
        self.kit.restore(folder)
        self._load(folder)

    def _load(self, folder: Path | None) -> None:
        # The file is needed only until both processes have it open.
        with TemporaryDirectory(prefix="knockout-", ignore_cleanup_errors=True) as scratch:
            dial = Path(scratch, "dial")
            dial.write_bytes(bytes(8 * len(DIAL)))
            self._dial = self.running.enter_context(shared_dial(dial))
            self._remote = Remote(self._launcher.start())
            self.running.callback(self._remote.process.stop)
            began = time.monotonic()
            try:
                singly = self._call("load", self.kit, folder, self._rules, self._time_limit, dial)
            except Fault:
                self.stop()
                raise
        self._wants_numba = not singly
        self.seconds_to_load = time.monotonic() - began

    def _call(
        self, method: str, *arguments: object, meanwhile: Callable[[], object] = nothing
    ) -> Any:
        if not self._remote:
            self._start()
        assert self._remote
        process = self._remote.process
        self._calls_seen = math.nan
        try:
            return self._remote.call(
                method, *arguments, meanwhile=meanwhile, waiting=self._check_progress
            )
        except Ended as how:
            fault = Fault(f"crashed: its process {how}", int(self._dial[GAME]))
        except TimeoutError:
            fault = too_slow(self._limit(), int(self._dial[GAME]))
        except Fault:
            raise
        except BaseException:  # its answer must not be taken for the next one
            process.stop(patience=0)
            self.stop()
            raise
        process.stop(patience=0)
        self.stop()
        raise fault

    def _limit(self) -> float:
        return self._dial[LIMIT] or max(self._time_limit or 0, TIME_LIMIT)

    def _check_progress(self) -> None:
        if self._dial[CALLS] != self._calls_seen or self._dial[COMPILING]:
            self._calls_seen = self._dial[CALLS]
            self._waited = 0.0
        self._waited += GLANCE
        if self._waited > self._limit() + GRACE:
            raise TimeoutError

"""Asking an agent for moves, and naming it and the position if it raises, cheats or hangs."""

import ctypes
import queue
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from knockout_env.agent import Agent
from knockout_env.core import layout as at
from knockout_env.game import Game
from knockout_env.illegal import IllegalActionError, as_actions, explain, illegal_games
from knockout_env.records import Record, record_of
from knockout_env.render.scene import scene_of
from knockout_env.rules import brief
from knockout_env.view import Ints, View, rows_of

from ..bot import Bot
from ..heuristic import HeuristicAgent
from ..simple import GreedyAgent, RandomAgent

NEVER_SLOW = (RandomAgent, GreedyAgent, HeuristicAgent)  # the thread would cost more than they do


class BotError(RuntimeError):
    """An agent raised, made an illegal move or ran out of time.

    `env_from_record(error.record)` is the position, and `results` has the shards that finished.
    """

    agent: str
    record: Record
    results: dict[str, Any]


class Fault(Exception):
    """What went wrong, and in which game of the view."""

    def __init__(self, what: str, game: int = 0) -> None:
        self.what, self.game = what, game


def bot_error(name: str, what: str, game: Game) -> BotError:
    from knockout_env.render.text import as_text

    arguments = ", ".join(f"{key}={value!r}" for key, value in brief(game.rules).items())
    actions = [action for moves in game.moves for action in moves]
    error = BotError(
        f"{name} {what}\n\n{as_text(scene_of(game, game.row[at.TURN])).plain}\n\n"
        f"To reproduce it:\n"
        f"  env = knockout_env.env({arguments})\n"
        f"  env.reset(seed={game.row[at.SEED]})\n"
        f"  for action in {actions}: env.step(action)\n"
        f"  agent.act(env.view(), numpy.random.default_rng())"
    )
    error.agent, error.record = name, record_of(game)
    return error


class Supervisor:
    """Calls agents on a thread of its own, which can be given up on. Close it after use."""

    def __init__(self, time_limit: float) -> None:
        self._time_limit = time_limit
        self._start()

    def ask(self, agent: Agent, view: View, rng: np.random.Generator) -> tuple[Ints, float]:
        """Legal actions for the view's games, and the seconds that they took."""
        if type(agent) in NEVER_SLOW:
            started = time.perf_counter()
            return np.asarray(agent.act(view, rng)), time.perf_counter() - started
        if len(view) == 1:
            return self._ask(agent, view, rng)
        if isinstance(agent, Bot):  # these take their games one by one, so the limit is per move
            return self._ask_each(agent, view, rng, patience=np.inf)
        try:
            return self._ask(agent, view, rng)
        except Fault as fault:
            if fault.game >= 0:
                raise
            self._ask_each(agent, view, rng, patience=self._time_limit)
            what = f"{fault.what} when given {len(view)} games at once, of which this is the first"
            raise Fault(what) from None

    def close(self) -> None:
        self._jobs.put(None)

    def _ask_each(
        self, agent: Agent, view: View, rng: np.random.Generator, patience: float
    ) -> tuple[Ints, float]:
        actions, total = np.zeros(len(view), np.int64), 0.0
        for game in range(len(view)):
            try:
                actions[game : game + 1], seconds = self._ask(agent, view[game], rng)
            except Fault as fault:
                raise Fault(fault.what, game) from None
            if (total := total + seconds) > patience:
                break
        return actions, total

    def _ask(self, agent: Agent, view: View, rng: np.random.Generator) -> tuple[Ints, float]:
        rows = rows_of(view).copy()  # an agent that edits its view must not fool the check
        unknown = 0 if len(view) == 1 else -1
        self._jobs.put(lambda: agent.act(view, rng))
        try:
            answer, seconds = self._answers.get(timeout=self._time_limit)
        except queue.Empty:
            self._abandon()
            what = f"took longer than the time limit of {self._time_limit:g} s"
            raise Fault(what, unknown) from None
        if isinstance(answer, BaseException):
            raise Fault(f"raised {_describe(answer)}", unknown)
        try:
            actions = as_actions(answer, len(view))
        except IllegalActionError as error:
            raise Fault(f"gave a bad answer: {error}") from None
        for game in illegal_games(actions, rows):
            why = explain(rows[game].tolist(), int(actions[game]))
            raise Fault(f"made an illegal move: {why}", int(game))
        return actions, seconds

    def _start(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[tuple[Any, float]] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=_serve, args=(self._jobs, self._answers), daemon=True
        )
        self._thread.start()

    def _abandon(self) -> None:
        """Python code can be stopped. Native code runs on, but cannot keep the process alive."""
        thread, stop = ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(SystemExit)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, stop)
        self.close()
        self._start()


def _serve(jobs: queue.SimpleQueue[Any], answers: queue.SimpleQueue[Any]) -> None:
    while job := jobs.get():
        started = time.perf_counter()
        try:
            answer = job()
        except BaseException as error:
            answer = error
        answers.put((answer, time.perf_counter() - started))


def _describe(error: BaseException) -> str:
    """The error, and the innermost line of it that is not in an installed library or in ours."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = {"site-packages", "knockout_agents", "knockout_env"}
    own = [frame for frame in frames if not ours & set(Path(frame.filename).parts)]
    where = f" (in {own[-1].name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"

"""An ordinary agent that passes each question on to a copy of a `Player`'s."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from typing import Any, Self, TypeVar

import numpy as np

from ...game.rules import Rules
from ...game.view import Floats, Ints, View
from ..descriptions import Spec
from ..loading import load_agent
from .clock import Fault
from .host import Host
from .inside import main
from .kit import Kit
from .launcher import Launcher
from .player import Player, Traits

NO_TIME_LIMIT = 1e6

T = TypeVar("T")

_copies = count(-1, -1)  # their numbers, apart from those that the scorer gives


class AgentError(ValueError):
    """A fault, with the name of the agent."""

    def __init__(self, agent: str, what: str) -> None:
        super().__init__(agent, what)
        self.agent = agent
        self.what = what

    def __str__(self) -> str:
        return f"{self.agent} {self.what}"


class StandIn:
    """It has what the agent has, within the time limit, and names the agent if that fails."""

    def __init__(
        self, name: str, player: Player | Host, traits: Traits, loaded_for: Rules | None
    ) -> None:
        self.name = name
        self.player = player
        self.speed = _speed_of(traits)
        self._traits = traits
        self._loaded_for = self._rules = loaded_for
        self._copy = next(_copies)
        for method in traits.methods:
            setattr(self, method, partial(self._scores, method))
        if traits.preferences_are is not None:
            self.preferences_are = traits.preferences_are

    def prepare(self, rules: Rules) -> None:
        if rules != self._rules:
            self._named(self.player.prepare, self._copy, rules)
            self._rules = rules

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        actions, rng.bit_generator.state = self._named(self.player.act, self._copy, view, rng)
        return actions

    def close(self) -> None:
        self._named(self.player.end, self._copy)

    def __deepcopy__(self, memo: object) -> Self:
        """It stands for another copy, of the same player's."""
        twin = type(self)(self.name, self.player, self._traits, self._loaded_for)
        if self._rules:
            twin.prepare(self._rules)
        return twin

    def _scores(self, method: str, view: View, *arguments: object) -> Floats:
        return self._named(self.player.scores, self._copy, method, view, *arguments)

    def _named(self, call: Callable[..., T], *arguments: object) -> T:
        try:
            return call(*arguments)
        except Fault as fault:
            raise AgentError(self.name, str(fault)) from fault.__cause__


def _speed_of(traits: Traits) -> str | None:
    if traits.moves_singly:
        return "single"
    if traits.compiled:
        return "compiled"
    return "batched" if traits.quick else None


class _KeptApart(StandIn):
    """Its name is its description, by which it is pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return load_agent, (self.name,)


def hosted_agent(spec: Spec) -> StandIn:
    """For a file that cannot be imported beside another. Its host ends when it is dropped."""
    assert spec.file
    options = ",".join(f"{name}={value!r}" for name, value in spec.options.items())
    description = f"{spec.file.resolve()}:{spec.name}:{options}".rstrip(":")
    launcher = Launcher(main)
    host = Host(Kit.of(spec), launcher, None, NO_TIME_LIMIT)
    ending = ExitStack()
    ending.callback(launcher.close)
    ending.callback(host.running.close)
    weakref.finalize(host, ending.close)
    return _KeptApart(description, host, host.traits(None), None)

"""Copies of an agent, so that none of them sees two hands of one deal."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Any

from .generators import held_generators
from .protocol import Agent


class Original:
    """An agent as it is now. If it cannot be copied, `remake` makes it anew each time."""

    def __init__(
        self, agent: Agent, remake: Callable[[], Agent] | None = None, shared: bool = False
    ) -> None:
        self.agent = agent
        self.shared = shared  # the object itself plays
        self._remake = None
        try:
            self.agent = agent if shared else deepcopy(agent)
        except Exception:  # it holds a file or a connection, say
            self.shared = remake is None
            self._remake = remake

    def copy(self) -> tuple[Agent, list[Any]]:
        """With the generators that it holds, which would all repeat the original's numbers."""
        if self.shared:
            return self.agent, []
        twin = self._remake() if self._remake else deepcopy(self.agent)
        return twin, held_generators([twin]) if self._holds_generators else []

    @cached_property
    def _holds_generators(self) -> bool:
        return bool(held_generators([self.agent]))

"""A seat's turns in order, for networks that see more than the present one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from knockout_env import View
from knockout_env.game import Ints


class Turns:
    """Every turn that the seat has had in each game of a view, the present one last."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._earlier, games = view.past()
        self.present = np.bincount(games, minlength=len(view))  # (games,): its number, from 0

    def read(self, observe: Callable[[View], Any]) -> Any:
        """(turns, ...): what `observe` gives for all of them, or a dict of such arrays."""
        now = observe(self._view)
        if not len(self._earlier):
            return now
        before = observe(self._earlier)
        if isinstance(now, dict):
            return {key: np.concatenate([before[key], now[key]]) for key in now}
        return np.concatenate([before, now])

    def rows(self, turn: int | Ints) -> Ints:
        """(games,): where `read` puts this turn of each game. Later ones are the present one."""
        earlier = self.present.cumsum() - self.present + np.maximum(turn, 0)
        now = len(self._earlier) + np.arange(len(self._view))
        return np.where(np.maximum(turn, 0) < self.present, earlier, now)

"""One shape for games under different rules, so that a network can learn from them together."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from knockout_agents.policy import MOVE_ENCODINGS
from knockout_env import ENCODINGS, Rules
from knockout_env.encodings import AnyEncoding


class Padding(NamedTuple):
    """Larger hands need more slots for moves, and dogs need an action for the knock."""

    encoding: str | None  # None, unless it lists the moves
    slots: int
    actions: int

    @classmethod
    def for_tables(cls, tables: Sequence[Rules], encoding: AnyEncoding) -> Self:
        actions = max(rules.num_actions for rules in tables)
        if not (isinstance(encoding, str) and encoding in MOVE_ENCODINGS):
            return cls(None, 0, actions)
        space = ENCODINGS[encoding].space(max(tables, key=lambda rules: rules.hand_size))
        slots = len(ENCODINGS[encoding].split(space.low)["actions"])
        return cls(encoding, slots, actions)

    def observations(self, seen: Tensor) -> Tensor:
        """(games, features), with the extra slots empty."""
        if self.encoding is None:
            return seen
        parts = ENCODINGS[self.encoding].split(seen)
        missing = self.slots - parts["actions"].shape[1]
        if missing <= 0:
            return seen
        moves = pad(parts["moves"], (0, 0, 0, missing)).flatten(1)
        actions = pad(parts["actions"], (0, missing), value=-1)
        return torch.cat([parts["situation"], moves, actions], dim=1)

    def by_action(self, values: Tensor) -> Tensor:
        """(games, actions), with 0 for an action that these games do not have."""
        missing = self.actions - values.shape[1]
        return pad(values, (0, missing)) if missing > 0 else values

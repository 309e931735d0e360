"""A user's own encoding, and the checks on what it gives."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from gymnasium.spaces import Box

from ..util.checks import numbers_from, show
from .base import HasHandSize, Observations


@runtime_checkable
class OwnEncoding(Protocol):
    def space(self, rules: Any) -> Box:
        """What one player observes under these `Rules`."""

    def encode(self, view: Any) -> Any:
        """(games, ...), from a `View`."""


def own_space(encoding: OwnEncoding, rules: HasHandSize) -> Box:
    space: object = encoding.space(rules)
    if not isinstance(space, Box):
        raise ValueError(f"{type(encoding).__name__}.space() must return a Box, not {show(space)}")
    return space


def own_observations(encoding: OwnEncoding, view: Any) -> Observations:
    """A new array of the space's type, with every value inside the space."""
    space = own_space(encoding, view.rules)
    source = f"{type(encoding).__name__}.encode()"
    shape = len(view), *space.shape
    given = numbers_from(source, encoding.encode(view) if len(view) else np.empty(shape), shape)
    with np.errstate(over="ignore", invalid="ignore"):
        seen = given.astype(space.dtype)
    spoiled = ~np.isfinite(seen) if seen.dtype.kind == "f" else seen != given
    if (outside := (seen < space.low) | (seen > space.high) | spoiled).any():
        game, *place = map(int, np.unravel_index(outside.argmax(), shape))
        raise ValueError(
            f"{source} gave {given[game, *place]} at {place}, which is outside its space: "
            f"{space.dtype} from {space.low[*place]} to {space.high[*place]}"
        )
    return seen

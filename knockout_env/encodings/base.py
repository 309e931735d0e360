"""What every encoding offers."""

from abc import ABC, abstractmethod
from collections import namedtuple
from operator import getitem
from pkgutil import resolve_name
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from ..core import Backend, Buffer, Log, Rows, onward, prefetch
from ..util.checks import show

Array = TypeVar("Array")  # NumPy's or torch's
Observations = NDArray[Any]  # int8 or float32, or the type of a user's own space


class HasHandSize(Protocol):
    """The rules that an encoding's shape may depend on."""

    @property
    def hand_size(self) -> int: ...


def hand_size_of(rules: HasHandSize) -> int:
    if not hasattr(rules, "hand_size"):
        raise ValueError(f"a space depends on a Rules, such as env.rules, not on {show(rules)}")
    return rules.hand_size


def blank(observations: Buffer, i: int, size: int) -> Buffer:
    """A game's observation, set to zeros only now so that it is in the cache when it is filled."""
    out = onward(observations, i * size)
    for n in range(size):
        out[n] = 0
    prefetch(out, size, size)  # the next game's, while this one is worked out
    return out


def columns(names: str) -> Any:
    """The index of each number in a block, under its name in the manual. Kernels can read these."""
    words = names.split()
    return namedtuple("Columns", words)(*range(len(words)))


class _Encodings:
    """Pickles as the public `ENCODINGS`."""

    def __reduce__(self) -> tuple[object, ...]:
        return resolve_name, ("knockout_env:ENCODINGS",)


class Encoding(ABC):
    """Weights depend on every number of an encoding, so one that is released never changes."""

    version: str

    def __reduce__(self) -> tuple[object, ...]:
        return getitem, (_Encodings(), self.name)

    def __copy__(self) -> Self:
        return self

    @property
    def name(self) -> str:
        """Its file's."""
        return type(self).__module__.rpartition(".")[2]

    @abstractmethod
    def space(self, rules: HasHandSize) -> Box:
        """What one player observes in the environments."""

    @abstractmethod
    def split(self, observations: Array) -> dict[str, Array]:
        """The named parts of observations, which may be NumPy arrays or torch tensors."""

    def encode(self, view: Any) -> Observations:
        """(games, ...) from a `View`, so that a user's encoding can build on this one."""
        seen: Observations = view.encode(self.name)
        return seen

    @abstractmethod
    def encode_rows(
        self, rules: HasHandSize, backend: Backend, rows: Rows, log: Log, seats: NDArray[np.int64]
    ) -> Observations:
        """(games, ...): what each seat knows. It must read no other hand, and not the seed."""

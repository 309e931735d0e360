"""The random generators that an agent may draw from, besides the one that it is given."""

import gc
import random
import sys
from collections.abc import Iterable
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

SHARED_BY_COPIES = type, ModuleType, FunctionType, FrameType


def is_generator(thing: object) -> bool:
    kind = type(thing)
    torchs = getattr(sys.modules.get("torch"), "Generator", None)
    return kind in (np.random.Generator, np.random.RandomState, torchs) or (
        issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom)
    )


def held_generators(holders: Iterable[object]) -> list[Any]:
    """Those inside these objects, at any depth, in an order that is the same for each copy."""
    found: list[Any] = []
    seen = set()
    level = list(holders)
    while level:
        further: list[Any] = []
        for thing in level:
            if id(thing) in seen or issubclass(type(thing), SHARED_BY_COPIES):
                continue
            seen.add(id(thing))
            (found if is_generator(thing) else further).append(thing)
        level = gc.get_referents(*further)
    return found


def global_generators() -> list[Any]:
    """Python's, NumPy's and, if it is in use, torch's."""
    torchs = getattr(sys.modules.get("torch"), "default_generator", None)
    return [random, np.random, torchs] if torchs else [random, np.random]


def reseed(generators: Iterable[Any], key: int) -> None:
    """Give each a stream of its own, which depends on the key alone."""
    for place, generator in enumerate(generators):
        seed = hash((key, place)) % 2**32  # the hash of integers is the same in every process
        if isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            bits.state = type(bits)(seed).state
        else:
            (getattr(generator, "manual_seed", None) or generator.seed)(seed)


def next_numbers(generators: Iterable[Any]) -> list[object]:
    """Something that says where each is in its stream, and is far cheaper than NumPy's state."""
    return [
        generator.random() if hasattr(generator, "random") else bytes(generator.get_state().numpy())
        for generator in generators
    ]

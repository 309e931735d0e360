"""What a player knows, as arrays for a network. Each file here that has an ENCODING adds one."""

from importlib import import_module
from pkgutil import iter_modules
from types import MappingProxyType
from typing import TypeAlias, cast

from gymnasium.spaces import Box

from ..util.checks import listed, one_of, show
from .base import Encoding, HasHandSize, Observations
from .own import OwnEncoding, own_space

_modules = {
    found.name: import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)
}

ENCODINGS: MappingProxyType[str, Encoding] = MappingProxyType(
    {name: module.ENCODING for name, module in _modules.items() if hasattr(module, "ENCODING")}
)


AnyEncoding: TypeAlias = str | OwnEncoding


def checked_encoding(encoding: AnyEncoding) -> AnyEncoding:
    """The name of a built-in encoding, or else the user's own object."""
    if isinstance(encoding, str):
        return one_of("encoding", encoding, ENCODINGS)
    if type(encoding) in map(type, ENCODINGS.values()):
        return cast(Encoding, encoding).name
    if isinstance(encoding, type) or not isinstance(encoding, OwnEncoding):
        choices = listed([*map(repr, ENCODINGS), "an object with space(rules) and encode(view)"])
        raise ValueError(f"encoding must be {choices}, not {show(encoding)}")
    return encoding


def space_of(encoding: AnyEncoding, rules: HasHandSize) -> Box:
    chosen = checked_encoding(encoding)
    return ENCODINGS[chosen].space(rules) if isinstance(chosen, str) else own_space(chosen, rules)

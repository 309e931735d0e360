"""Pickles that hold versioned plain data and name only public paths, so that the rest may change.

    @stored(worlds="_worlds", screen=("_screen", SCREEN), drop=["_cache"])
    class Thing: ...

Each keyword is a key in the pickle, and never changes once it is released. Its value is the
attribute that holds it, which may be renamed, with a `Codec` if that is a private object. Public
attributes, and those of a user's subclass, are kept under their own names. A key that an older
pickle lacks, like an attribute that is dropped, takes the class's default.
"""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, fields, is_dataclass
from inspect import isclass, isfunction
from typing import Any, NamedTuple, TypeVar

from .files import check_format
from .legacy import upgraded

KEY = "knockout-pickle"
FORMAT = "knockout-pickle/1"

C = TypeVar("C", bound=type)
State = dict[str, Any]


class Codec(NamedTuple):
    """From a private object to plain data, and back."""

    pack: Callable[[Any], Any]
    unpack: Callable[[Any], Any]


AS_IT_IS = Codec(lambda value: value, lambda value: value)
Place = str | tuple[str, Codec]  # an attribute


class _Home(str):
    """A public class's `__module__`. It reads and pickles as the package, but as a key of
    `sys.modules` it finds the module that defines the class, where `inspect` looks for its source.
    """

    module: str

    def __hash__(self) -> int:
        return hash(self.module)

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self.module)

    def __reduce__(self) -> tuple[object, ...]:
        return str, (str(self),)


def publish(package: str) -> None:
    """Make a package the home of the classes and functions in its `__all__`."""
    for name in sys.modules[package].__all__:
        thing = getattr(sys.modules[package], name)
        if isfunction(thing):
            thing.__module__ = package
        elif isclass(thing):
            home = _Home(package)
            home.module = getattr(thing.__module__, "module", thing.__module__)
            line = vars(thing).get("__firstlineno__")
            thing.__module__ = home
            if line:  # Python has just dropped it
                thing.__firstlineno__ = line  # type: ignore[attr-defined]


def stored(drop: Collection[str] = (), **places: Place) -> Callable[[C], C]:
    """Say how a public class is pickled and copied."""
    ours = {*drop, *(attribute for _, attribute, _ in _spelled_out(places))}

    def getstate(self: object) -> State:
        others = {name: value for name, value in vars(self).items() if name not in ours}
        return others | {KEY: {"format": FORMAT} | _packed(self, places)}

    def setstate(self: object, state: State) -> None:
        if KEY in state:
            check_format(state[KEY]["format"], "pickle")
        data, others = (state[KEY], state) if KEY in state else upgraded(state, places)
        others = {name: value for name, value in others.items() if name not in (KEY, *drop)}
        vars(self).update(_defaults(self) | others | _unpacked(data, places))

    def decorate(cls: C) -> C:
        cls.__getstate__ = getstate  # type: ignore[assignment, method-assign]
        cls.__setstate__ = setstate  # type: ignore[attr-defined]
        return cls

    return decorate


def codec_of(cls: type, **places: Place) -> Codec:
    """For a private class, which is stored as just these attributes."""

    def unpack(data: State) -> object:
        made: object = object.__new__(cls)
        vars(made).update(_unpacked(data, places))
        return made

    return Codec(lambda thing: _packed(thing, places), unpack)


def _spelled_out(places: Mapping[str, Place]) -> list[tuple[str, str, Codec]]:
    return [(k, p, AS_IT_IS) if isinstance(p, str) else (k, *p) for k, p in places.items()]


def _packed(thing: object, places: Mapping[str, Place]) -> State:
    held = vars(thing)
    return {k: codec.pack(held[name]) for k, name, codec in _spelled_out(places) if name in held}


def _unpacked(data: State, places: Mapping[str, Place]) -> State:
    return {name: codec.unpack(data[k]) for k, name, codec in _spelled_out(places) if k in data}


def _defaults(thing: object) -> State:
    """Of a dataclass, which may have gained fields since it was pickled."""
    return {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in (fields(thing) if is_dataclass(thing) else ())
        if (field.default, field.default_factory) != (MISSING, MISSING)
    }

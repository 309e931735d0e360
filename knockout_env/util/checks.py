"""Checks of the arguments that users pass."""

import difflib
import math
import numbers
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeGuard, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..core import INT_MAX

T = TypeVar("T")

BOOLEANS = {bool, np.bool_}
SEQUENCE_METHODS = ("__len__", "__getitem__", "index", "count")


def show(value: object) -> str:
    """A value as it should appear in a message, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listed(items: Iterable[object], last: str = "or") -> str:
    """'a, b or c'"""
    *rest, final = map(str, items)
    return f"{', '.join(rest)} {last} {final}" if rest else final


def plainly(value: float) -> str:
    """A limit as people write it: 0.001, 1,000,000 or 2^62."""
    if value > 10**15:
        power = round(math.log2(value))
        return f"2^{power} - 1" if value == 2**power - 1 else f"2^{power}"
    return f"{value:,.9f}".rstrip("0").rstrip(".")


def plain(value: Any) -> Any:
    """Python's own value, for a scalar of NumPy, torch or the like."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def whole_number(name: str, value: object, low: int, high: int) -> int:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise ValueError(
            f"{name} must be a whole number from {low} to {plainly(high)}, not {show(value)}"
        )
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to {plainly(high)}, not {show(int(value))}")
    return int(value)


def is_list(value: object) -> TypeGuard[Sequence[Any]]:
    """Whether it holds values in order: any library's array, or anything with a list's methods."""
    if isinstance(value, list | tuple):
        return True
    if value is None or isinstance(value, int | str | bytes | dict):
        return False
    if isinstance(dimensions := getattr(value, "ndim", None), int):
        return dimensions > 0
    return all(hasattr(type(value), method) for method in SEQUENCE_METHODS)


def is_dict(value: object) -> TypeGuard[Mapping[str, Any]]:
    """Whether `**value` would work. Many wrappers of a dict are no `Mapping`."""
    return isinstance(value, dict) or (hasattr(type(value), "keys") and not is_list(value))


def whole_numbers(name: str, values: object, games: int, low: int, high: int) -> NDArray[np.int64]:
    """A new array with one for each game."""
    if not is_list(values) or len(values) != games or getattr(values, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one integer, or one for each of the {games} games")
    array = values if isinstance(values, np.ndarray) and values.dtype.kind in "iu" else None
    if array is not None and low <= array.min(initial=low) <= array.max(initial=low) <= high:
        return array.astype(np.int64)
    return np.array([whole_number(name, one, low, high) for one in values], np.int64)


def number(name: str, value: object, low: float, high: float) -> float:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low <= value <= high:  # type: ignore[operator]
        raise ValueError(
            f"{name} must be a number from {plainly(low)} to {plainly(high)}, not {show(value)}"
        )
    return float(value)


def valid_seed(seed: object) -> int:
    return whole_number("seed", seed, 0, INT_MAX)


def one_of(name: str, value: T, choices: Collection[T]) -> T:
    """The choice itself, so that NumPy's strings and booleans become plain ones."""
    given = plain(value)
    for choice in choices:
        if isinstance(given, type(choice)) and given == choice:
            return choice
    raise ValueError(f"{name} must be {listed(map(repr, choices))}, not {show(value)}")


def instance_of(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, not {show(value)}")
    return value


def flag(name: str, value: object) -> bool:
    """True or False, and not whatever is truthy, as "no" is."""
    return bool(one_of(name, value, (False, True)))


def flags(name: str, values: Any, games: int) -> NDArray[np.bool_]:
    """One for each game. Numbers are refused, since they may be meant as indices."""
    array = values if type(values) is np.ndarray else np.array(values, object)
    if array.shape == (games,) and (array.dtype == np.bool_ or set(map(type, array)) <= BOOLEANS):
        return array.astype(np.bool_, copy=False)
    raise ValueError(f"{name} must be booleans, with an entry for each of the {games} games")


def number_type(name: str, dtype: Any) -> np.dtype[Any]:
    with suppress(TypeError, ValueError):
        if (found := np.dtype(dtype)).kind in "biuf":
            return cast(np.dtype[Any], found)
    raise ValueError(f"{name} must be a type of number, such as np.float32, not {show(dtype)}")


def callback(name: str, value: T) -> T:
    if value is not None and not callable(value):
        raise ValueError(f"{name} must be a function or None, not {show(value)}")
    return value


def numbers_from(source: str, given: object, shape: tuple[int, ...]) -> NDArray[Any]:
    """What a user's code has returned, as an array of finite numbers."""
    try:
        array = np.asarray(given)
    except (RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{source} must return an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{source} must return an array of numbers, not {show(given)}")
    if array.shape != shape:
        raise ValueError(f"{source} must return the shape {shape}, not {array.shape}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(
            f"{source} must return finite numbers, not {array[~np.isfinite(array)][0]}"
        )
    return array


def known_names(kind: str, names: Iterable[object], known: Collection[str]) -> None:
    """Refuse the first name that is not known, and guess what was meant."""
    for name in names:
        if not isinstance(name, Hashable) or name not in known:
            guess = difflib.get_close_matches(str(name), list(known), n=1)
            hint = f" (did you mean {guess[0]!r}?)" if guess else ""
            choices = f"choose from {listed(known)}" if known else "there are none"
            raise ValueError(f"unknown {kind} {show(name)}{hint}; {choices}")

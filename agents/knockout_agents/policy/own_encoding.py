"""A user's own encoding, which a weights file only hints at."""

from dataclasses import replace
from typing import Any

from knockout_env import ENCODINGS
from knockout_env.agent import guarded, imported
from knockout_env.encodings import AnyEncoding, checked_encoding
from knockout_env.util import show

from .behaviour import behaves_as, fixed_view
from .weights import Weights

OWN = "own"  # a header has it in place of an encoding's version
NAMES = {encoding.version: name for name, encoding in ENCODINGS.items()}


def encoding_from(given: Any) -> AnyEncoding:
    """From a built-in one's name, an object, its class or "my_file.py:Name"."""
    if isinstance(given, str) and ":" in given:
        given = imported(given)
    if isinstance(given, type):
        given = guarded("cannot make the encoding with no arguments", given)
    return checked_encoding(given)


def version_of(encoding: AnyEncoding) -> str:
    return ENCODINGS[encoding].version if isinstance(encoding, str) else OWN


def encoding_for(weights: Weights, given: object) -> AnyEncoding:
    """The one that the weights were trained on. If that is the user's own, it must be given."""
    path = weights.path
    if weights.encoding == OWN:
        if given is None or isinstance(own := encoding_from(given), str):
            raise ValueError(
                f"{path} was trained on an encoding of your own, and saved files never run code; "
                "name it, with the option encoding=my_encoding.py:Mine"
            )
        _check_behaviour(weights, own)
        return own
    if weights.encoding not in NAMES:
        raise ValueError(f"{path} has an unknown encoding, {show(weights.encoding)}; upgrade")
    if given is not None and encoding_from(given) != NAMES[weights.encoding]:
        raise ValueError(f"{path} was trained on {NAMES[weights.encoding]}, not {show(given)}")
    return NAMES[weights.encoding]


def _check_behaviour(weights: Weights, encoding: AnyEncoding) -> None:
    if not weights.encoding_sketch:
        return
    players, sketch = weights.encoding_sketch
    view = fixed_view(replace(weights.rules, num_players=players))
    if not behaves_as(sketch, lambda: guarded("the encoding failed", view.encode, encoding)):
        raise ValueError(
            f"{weights.path} was trained on another encoding: {type(encoding).__name__} gives "
            "other numbers for the same positions"
        )

"""The forward pass of each kind of network that a weights file can hold."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from knockout_env import ENCODINGS, View
from knockout_env.encodings import AnyEncoding
from knockout_env.game import Ints

from .weights import Arrays

Floats = NDArray[np.floating]
Precision = type[np.floating]

NEAR_TIE = 1e-3  # well above the rounding errors of float32
TIE = 1e-9  # and of float64


def best_moves(view: View, logits: Floats, forward: Callable[[View, Precision], Floats]) -> Ints:
    """Rounding depends on what else is in the batch, so near ties are scored again, finely."""
    best: Ints = logits.argmax(axis=1)
    level = logits >= logits[np.arange(len(best)), best, None] - NEAR_TIE
    if np.count_nonzero(level) > len(best):
        close = np.flatnonzero(level.sum(axis=1) > 1)
        fine = forward(view[close], np.float64)
        fine[~level[close]] = -np.inf
        best[close] = (fine >= fine.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
    return best


def _linear(arrays: Arrays, name: str, inputs: Floats) -> Floats:
    if f"{name}.mean" in arrays:
        inputs = (inputs - arrays[f"{name}.mean"]) * arrays[f"{name}.scale"]
    outputs: Floats = inputs @ arrays[f"{name}.weight"].T
    outputs += arrays[f"{name}.bias"]
    return outputs


def _layers(arrays: Arrays) -> list[str]:
    return [f"layers.{n}" for n in range(len(arrays)) if f"layers.{n}.weight" in arrays]


def _added(arrays: Arrays, moves: Floats, situation: Floats, games: Ints) -> Floats:
    return moves + situation.take(games, 0)


def _gated(arrays: Arrays, moves: Floats, situation: Floats, games: Ints) -> Floats:
    situation = np.maximum(situation, 0)
    gate = _linear(arrays, "gate", situation).take(games, 0)
    shift = _linear(arrays, "shift", situation).take(games, 0)
    return gate * moves + shift


def _score_moves(
    join: Callable[[Arrays, Floats, Floats, Ints], Floats],
    encoding: AnyEncoding,
    arrays: Arrays,
    view: View,
    precision: Precision,
) -> Floats:
    """Each legal move is scored apart, once its features are joined with its situation's."""
    parts = ENCODINGS[str(encoding)].split(view.encode(encoding).astype(precision, copy=False))
    games, slots = np.nonzero(parts["actions"] >= 0)
    moves = _linear(arrays, "move", parts["moves"][games, slots])
    hidden = join(arrays, moves, _linear(arrays, "situation", parts["situation"]), games)
    for layer in _layers(arrays):
        hidden = _linear(arrays, layer, np.maximum(hidden, 0, out=hidden))
    logits = np.zeros((len(view), view.rules.num_actions), precision)
    logits[games, parts["actions"][games, slots].astype(np.intp)] = hidden.reshape(len(games))
    return logits


def _score_observation(
    encoding: AnyEncoding, arrays: Arrays, view: View, precision: Precision
) -> Floats:
    """An MLP like Stable-Baselines3's, from the observation to a logit for each action."""
    first, *rest = _layers(arrays)
    hidden = _linear(arrays, first, view.encode(encoding).reshape(len(view), -1).astype(precision))
    for layer in rest:
        hidden = _linear(arrays, layer, np.tanh(hidden))
    logits = np.zeros((len(view), 57), precision)  # with room for a knock that it may not know
    logits[:, : hidden.shape[1]] = hidden
    return logits[:, : view.rules.num_actions]


ARCHITECTURES: dict[str, Callable[[AnyEncoding, Arrays, View, Precision], Floats]] = {
    "mlp": _score_observation,
    "scorer": partial(_score_moves, _added),
    "gated": partial(_score_moves, _gated),
}

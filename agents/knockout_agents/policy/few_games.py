"""A move scorer's clear choices, in compiled code. For a few games, NumPy's calls cost far more.

It only chooses a move that leads by more than any rounding, and leaves the rest to `networks`.
"""

from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from knockout_env import ENCODINGS, Rules, View
from knockout_env.core import Buffer, compile_rule, numba_problem, onward
from knockout_env.game import Ints

from .weights import Arrays

FEW_GAMES = 16
UNCLEAR = -1
CLEAR_LEAD = 2e-3


class CompiledScorer:
    def __init__(self, encoding: str, layers: list[NDArray[np.float64]], is_gated: bool) -> None:
        self._encoding = encoding
        self._weights = np.concatenate([layer.ravel() for layer in layers], dtype=np.float32)
        self._width = layers[0].shape[1]
        inputs = [len(layer) - 1 for layer in layers[:2]]
        hidden = len(layers) - (5 if is_gated else 3)
        self._sizes = np.array([*inputs, self._width, hidden, is_gated])

    @classmethod
    def of(cls, architecture: str, encoding: str, arrays: Arrays) -> Self | None:
        """None unless it is a move scorer of one width, and Numba is there."""
        if architecture not in ("scorer", "gated") or numba_problem():
            return None
        names = ["situation", "move", *(["gate", "shift"] if architecture == "gated" else [])]
        names += [f"layers.{n}" for n in range(len(arrays)) if f"layers.{n}.weight" in arrays]
        layers = [_as_matrix(arrays, name) for name in names]
        parts = ENCODINGS[encoding].split(ENCODINGS[encoding].space(Rules()).low)
        width = layers[0].shape[1]
        inputs = [parts["situation"].size, parts["moves"].shape[1], *[width] * (len(layers) - 2)]
        outputs = [*[width] * (len(layers) - 1), 1]
        # Compiled code checks no bounds.
        shapes = [(size + 1, out) for size, out in zip(inputs, outputs, strict=True)]
        fits = [layer.shape for layer in layers] == shapes
        return cls(encoding, layers, architecture == "gated") if fits else None

    def choices(self, view: View) -> Ints:
        """(games,): the best action, or UNCLEAR."""
        choose = _compiled()
        room = np.empty(5 * self._width, np.float32)
        seen = view.encode(self._encoding)
        size = seen.shape[1]
        return np.array([choose(one, size, self._weights, self._sizes, room) for one in seen], int)


def _as_matrix(arrays: Arrays, name: str) -> NDArray[np.float64]:
    """(inputs + 1, outputs): the weights and then the bias, with any standardizing folded in."""
    weights = arrays[f"{name}.weight"].astype(float)
    bias = arrays[f"{name}.bias"].astype(float)
    if f"{name}.mean" in arrays:
        weights = weights * arrays[f"{name}.scale"]
        bias = bias - (weights * arrays[f"{name}.mean"]).sum(axis=1)
    return np.vstack([weights.T, np.broadcast_to(bias, len(weights))])


@cache
def _compiled() -> Any:
    return compile_rule(_choose)


def _choose(seen: Buffer, size: int, weights: Buffer, sizes: Buffer, room: Buffer) -> int:
    situation_size = sizes[0]
    move_size = sizes[1]
    width = sizes[2]
    hidden_layers = sizes[3]
    is_gated = sizes[4]
    slots = (size - situation_size) // (move_size + 1)
    actions = onward(seen, size - slots)
    if actions[1] < 0:
        return max(int(actions[0]), 0)

    situation = onward(room, 0)
    gate = onward(room, width)
    shift = onward(room, 2 * width)
    move_layer = _linear(onward(weights, 0), seen, situation_size, situation, width)
    first_hidden = onward(move_layer, (move_size + 1) * width)
    if is_gated:
        _relu(situation, width)
        shift_layer = _linear(first_hidden, situation, width, gate, width)
        first_hidden = _linear(shift_layer, situation, width, shift, width)

    choice = UNCLEAR
    best = second = -np.inf
    for slot in range(slots):
        if actions[slot] < 0:
            break
        hidden = onward(room, 3 * width)
        spare = onward(room, 4 * width)
        move = onward(seen, situation_size + slot * move_size)
        _linear(move_layer, move, move_size, hidden, width)
        for n in range(width):
            hidden[n] = gate[n] * hidden[n] + shift[n] if is_gated else hidden[n] + situation[n]
        layer = first_hidden
        for _ in range(hidden_layers):
            _relu(hidden, width)
            layer = _linear(layer, hidden, width, spare, width)
            hidden, spare = spare, hidden
        _relu(hidden, width)
        score = layer[width]
        for n in range(width):
            score += layer[n] * hidden[n]
        if not -np.inf < score < np.inf:
            return UNCLEAR
        second = max(second, min(score, best))
        if score > best:
            choice = int(actions[slot])
            best = score
    return choice if best - second > CLEAR_LEAD else UNCLEAR


def _linear(layer: Buffer, inputs: Buffer, size: int, out: Buffer, width: int) -> Buffer:
    """Returns the layer after this one. Four inputs at a time spare most writes to `out`."""
    bias = onward(layer, size * width)
    for n in range(width):
        out[n] = bias[n]
    for k in range(0, size - 3, 4):
        a, b, c, d = inputs[k], inputs[k + 1], inputs[k + 2], inputs[k + 3]
        rows = onward(layer, k * width)
        for n in range(width):
            pair = a * rows[n] + b * rows[width + n]
            out[n] += pair + (c * rows[2 * width + n] + d * rows[3 * width + n])
    for k in range(size - size % 4, size):
        for n in range(width):
            out[n] += inputs[k] * layer[k * width + n]
    return onward(bias, width)


def _relu(values: Buffer, width: int) -> None:
    for n in range(width):
        values[n] = np.float32(0) if values[n] < 0 else values[n]

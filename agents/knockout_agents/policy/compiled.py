"""A move scorer's forward pass in compiled code.

It rounds differently from `networks`, so it chooses only a move whose lead is more than rounding.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knockout_env import ENCODINGS, Rules, View
from knockout_env.core import (
    LANES,
    Buffer,
    add_to,
    aligned,
    compile_function,
    copy_into,
    linear,
    numba_problem,
    onward,
    relu,
    scratch,
)
from knockout_env.game import Ints

from .weights import Arrays

UNCLEAR = -1
CLEAR_LEAD = 2e-3
MOST_MOVES = 13
MOST_WIDTH = 256  # wider layers leave the cache, and then a matrix product is as quick
BLOCK = 32  # games, whose hidden layers stay in cache

Floats = NDArray[np.float32]


class Shape(NamedTuple):
    situation: int  # inputs
    move: int
    width: int
    hidden_layers: int
    is_gated: int


class Scores(NamedTuple):
    logits: Floats  # (games, actions): -inf for an illegal move
    choices: Ints  # (games,): the best action, or UNCLEAR


class CompiledScorer:
    def __init__(self, encoding: str, layers: list[NDArray[np.float64]], is_gated: bool) -> None:
        situation, move = (len(layer) - 1 for layer in layers[:2])
        width = math.ceil(layers[0].shape[1] / LANES) * LANES
        hidden_layers = len(layers) - (5 if is_gated else 3)
        inputs = [situation, move, *[width] * (len(layers) - 2)]
        outputs = [*[width] * (len(layers) - 1), 1]
        self._encoding = encoding
        self._shape = np.array(Shape(situation, move, width, hidden_layers, is_gated))
        self._weights = aligned(np.concatenate(list(map(_padded, layers, inputs, outputs))))
        self._room_for_a_game = 3 * width + 2 * MOST_MOVES * max(width, move)

    @classmethod
    def of(cls, architecture: str, encoding: str, arrays: Arrays) -> Self | None:
        """None unless it is a small move scorer of one width, and Numba is there."""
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
        fits = [layer.shape for layer in layers] == shapes and width <= MOST_WIDTH
        return cls(encoding, layers, architecture == "gated") if fits else None

    def scores(self, view: View) -> Scores:
        seen = view.encode(self._encoding)
        games = len(seen)
        room = np.empty(min(games, BLOCK) * self._room_for_a_game, np.float32)
        logits = np.empty((games, view.rules.num_actions), np.float32)
        choices = np.empty(games, np.int64)
        compile_function(_score_games)(seen, self._weights, self._shape, room, logits, choices)
        return Scores(logits, choices)


def _as_matrix(arrays: Arrays, name: str) -> NDArray[np.float64]:
    """(inputs + 1, outputs): the bias and then the weights, with any standardizing folded in."""
    weights = arrays[f"{name}.weight"].astype(float)
    bias = arrays[f"{name}.bias"].astype(float)
    if f"{name}.mean" in arrays:
        weights = weights * arrays[f"{name}.scale"]
        bias = bias - (weights * arrays[f"{name}.mean"]).sum(axis=1)
    return np.vstack([np.broadcast_to(bias, len(weights)), weights.T])


def _padded(layer: NDArray[np.float64], inputs: int, outputs: int) -> Floats:
    """Flat, with units added that are always zero."""
    padded = np.zeros((inputs + 1, outputs), np.float32)
    padded[: layer.shape[0], : layer.shape[1]] = layer
    return padded.ravel()


def _score_games(
    seen: Buffer, weights: Buffer, sizes: Buffer, room: Buffer, logits: Buffer, choices: Buffer
) -> None:
    shape = Shape(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4])
    size = seen.shape[1]
    slots = (size - shape.situation) // (shape.move + 1)
    counts = scratch()
    for first in range(0, len(seen), BLOCK):
        games = min(len(seen) - first, BLOCK)
        block = onward(seen, first * size)
        for game in range(games):
            counts[game] = _count_moves(onward(block, (game + 1) * size - slots), slots)

        scores = _score_moves(block, games, size, counts, shape, onward(weights, 0), room)
        for game in range(games):
            actions = onward(block, (game + 1) * size - slots)
            out = onward(logits, (first + game) * logits.shape[1])
            for action in range(logits.shape[1]):
                out[action] = -np.inf
            for slot in range(counts[game]):
                out[int(actions[slot])] = scores[slot]
            slot = _clear_best(scores, counts[game])
            choices[first + game] = UNCLEAR if slot == UNCLEAR else max(int(actions[slot]), 0)
            scores = onward(scores, counts[game])


def _count_moves(actions: Buffer, slots: int) -> int:
    moves = 0
    for slot in range(slots):
        moves += actions[slot] >= 0
    return moves


def _score_moves(
    seen: Buffer, games: int, size: int, counts: Buffer, shape: Shape, layer: Buffer, room: Buffer
) -> Buffer:
    """A score for each move, from (games, size) observations with `counts` moves in each."""
    width = shape.width
    situations = onward(room, 0)
    gates = onward(situations, games * width)
    shifts = onward(gates, games * width)
    hidden = onward(shifts, games * width)
    spare = onward(hidden, games * MOST_MOVES * width)

    moves = 0
    for game in range(games):
        features = onward(seen, game * size + shape.situation)
        copy_into(onward(spare, moves * shape.move), features, counts[game] * shape.move)
        moves += counts[game]
    layer = linear(layer, seen, games, shape.situation, size, situations, width)
    layer = linear(layer, spare, moves, shape.move, shape.move, hidden, width)
    if shape.is_gated:
        relu(situations, games * width)
        layer = linear(layer, situations, games, width, width, gates, width)
        layer = linear(layer, situations, games, width, width, shifts, width)

    move = hidden
    for game in range(games):
        for _ in range(counts[game]):
            if shape.is_gated:
                _gate(move, onward(gates, game * width), onward(shifts, game * width), width)
            else:
                add_to(move, onward(situations, game * width), width)
            move = onward(move, width)

    for _ in range(shape.hidden_layers):
        relu(hidden, moves * width)
        layer = linear(layer, hidden, moves, width, width, spare, width)
        hidden, spare = spare, hidden
    relu(hidden, moves * width)
    for n in range(moves):
        spare[n] = layer[0] + _dot(onward(layer, 1), onward(hidden, n * width), width)
    return spare


def _gate(values: Buffer, gate: Buffer, shift: Buffer, size: int) -> None:
    for n in range(size):
        values[n] = gate[n] * values[n] + shift[n]


def _dot(first: Buffer, second: Buffer, size: int) -> float:
    """Four sums, since each addition to one must wait for the last."""
    a = b = c = d = np.float32(0)
    for n in range(0, size, 4):
        a += first[n] * second[n]
        b += first[n + 1] * second[n + 1]
        c += first[n + 2] * second[n + 2]
        d += first[n + 3] * second[n + 3]
    return float(a + b + (c + d))


def _clear_best(scores: Buffer, moves: int) -> int:
    """Its slot, or UNCLEAR."""
    choice = 0
    second = -np.inf
    for slot in range(1, moves):
        second = max(second, min(scores[slot], scores[choice]))
        choice = slot if scores[slot] > scores[choice] else choice
    total = 0.0
    for slot in range(moves):
        total += scores[slot]
    is_clear = abs(total) < np.inf and scores[choice] - second > CLEAR_LEAD
    return choice if is_clear or moves < 2 else UNCLEAR

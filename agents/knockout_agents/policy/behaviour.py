"""Telling two pieces of a user's code apart by what they do in fixed games.

A saved file can only name an encoding, a reward or an opponent, and a name proves nothing. So the
file also keeps a sketch of its answers: a few numbers that allow for rounding, as a hash would not.
Sketches are stored, so neither the games nor the arithmetic here may change.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from knockout_env import Batch, Rules, View
from knockout_env.game import Ints, Reward
from knockout_env.util import seeded_globals

GAMES = 192
FREQUENCIES = np.sqrt([2, 3, 5, 7])
ROUNDING = 1e-5  # of the answers' norm
TRIES = 10

Answers = Callable[[], ArrayLike]
Sketch = list[float]  # the answers' norm, and their projection on a wave of each frequency


def fixed_view(rules: Rules) -> View:
    """Positions from the first move of a game to a late one."""
    batch = Batch(GAMES, seed=0, backend="numpy", rules=rules)
    late = rules.num_players * rules.hand_size * (rules.hand_size + 1) // 3
    depths = np.arange(GAMES) % (late + 1)
    for turn in range(depths.max()):
        batch.step(_fixed_moves(batch, turn), turn < depths)
    return batch.view(~batch.done)


def fixed_rewards(rules: Rules, reward: Reward) -> ArrayLike:
    """(turns, games, players): what is paid in whole games."""
    batch = Batch(GAMES, seed=0, backend="numpy", rules=rules, reward=reward)
    paid: list[ArrayLike] = []
    while not batch.done.all():
        rewards, _ = batch.step(_fixed_moves(batch, turn=len(paid)))
        paid.append(rewards)
    return np.array(paid)


def _fixed_moves(batch: Batch, turn: int) -> Ints:
    legal_so_far = batch.action_mask().cumsum(axis=1)
    choices = np.maximum(legal_so_far[:, -1], 1)
    nth = (np.arange(len(batch)) + turn) % choices
    return np.asarray((legal_so_far > nth[:, None]).argmax(axis=1))


def sketch_of(answers: Answers) -> Sketch | None:
    """None for code that cannot repeat itself, and so cannot be recognized."""
    first = _sketch(answers)
    return first if _agree(first, _sketch(answers)) else None


def behaves_as(sketch: Sketch | None, answers: Answers) -> bool:
    """Code that strays only now and then may have been sketched by luck, so it gets some tries."""
    return sketch is None or any(_agree(sketch, _sketch(answers)) for _ in range(TRIES))


def _sketch(answers: Answers) -> Sketch:
    with seeded_globals(0):
        numbers = np.asarray(answers(), np.float64).ravel()
    numbers = np.arcsinh(numbers)  # so that large ones do not hide the rest
    waves = np.cos(FREQUENCIES[:, None] * np.arange(len(numbers)))
    return [float(np.linalg.norm(numbers)), *(waves @ numbers).tolist()]


def _agree(one: Sketch, other: Sketch) -> bool:
    return np.allclose(one, other, rtol=0, atol=ROUNDING * one[0])

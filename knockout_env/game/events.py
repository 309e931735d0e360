"""What one move brought about, and paying for it with a user's own function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core import REWARDS
from ..util.checks import listed, numbers_from, show
from ..util.pickling import stored


@stored()
@dataclass(frozen=True)
class Events:
    """What a reward function is given: three arrays (games, players), about this move alone."""

    tricks: NDArray[np.int64]  # 1 for the seat that has just taken a trick
    knocked_out: NDArray[np.bool_]
    won: NDArray[np.bool_]


RewardFunction: TypeAlias = Callable[[Events], ArrayLike]
Reward: TypeAlias = str | RewardFunction


def checked_reward(reward: Reward) -> Reward:
    if isinstance(reward, str) and reward in REWARDS:
        return str(reward)
    if isinstance(reward, type) or not callable(reward):
        choices = listed([*map(repr, REWARDS), "a function of the events of a move"])
        raise ValueError(f"reward must be {choices}, not {show(reward)}")
    return reward


def paid(
    reward: RewardFunction, tricks: ArrayLike, were_in: NDArray[np.bool_], are_in: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """(games, players): the function's answer for a move, given who was in before and after it."""
    knocked_out = were_in & ~are_in
    just_won = (are_in.sum(axis=1) == 1) & knocked_out.any(axis=1)
    events = Events(np.array(tricks, np.int64), knocked_out, are_in & just_won[:, None])
    return numbers_from("the reward function", reward(events), were_in.shape).astype(float)

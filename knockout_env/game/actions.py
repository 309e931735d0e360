"""Saying why an action is refused."""

import operator
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core import CALL, KNOCK, NO_SUIT, Rows, has
from ..core import layout as at
from ..util.checks import listed, show
from .notation import NAMES, SUIT_NAMES, names

POLICIES = ("raise", "forfeit")


class IllegalActionError(ValueError):
    """An action that the rules do not allow. No game has changed."""

    game = 0  # which game of a batch or a view it was meant for


def explain(row: Sequence[int], action: int, who: str | None = None) -> str:
    """Why the seat on turn cannot take this action, and what it can do."""
    seat = row[at.TURN]
    legal = row[at.LEGAL]
    who = who or f"player_{seat}"
    if not legal:
        return f"{who} cannot act: the game is over"
    options = listed(names(legal))
    if not 0 <= action < KNOCK + row[at.DOGS_LIFE]:
        last = KNOCK + row[at.DOGS_LIFE] - 1
        return f"{who} cannot take action {show(action)}: actions go from 0 to {last}"
    if action == KNOCK:
        what = "knock"
        why = "the last trick needs a card" if has(row[at.DOGS], seat) else "only a dog may"
    elif action >= CALL:
        what = f"name {SUIT_NAMES[action - CALL]} as trumps"
        why = "trumps are already set"
    else:
        what = f"play {NAMES[action]}"
        held = has(row[at.HAND + seat], action) and row[at.TRUMP] != NO_SUIT
        why = f"{SUIT_NAMES[row[at.LED]]} were led" if held else "that card is not in the hand"
    if row[at.TRUMP] == NO_SUIT:
        why = "trumps have to be named first"
    return f"{who} cannot {what}: {why}, so it must be {options}"


def as_action(action: object, who: str) -> int:
    try:
        if type(action) is not bool:
            return operator.index(action)  # type: ignore[arg-type]
    except TypeError:
        pass
    raise IllegalActionError(f"{who} cannot take action {show(action)}: it must be an integer")


def as_actions(actions: object, games: int) -> NDArray[np.int64]:
    """A checked copy, in the one type that the compiled kernels take."""
    try:
        array = np.asarray(actions)
    except ValueError:
        raise IllegalActionError(f"actions must have shape ({games},), not be ragged") from None
    except (TypeError, RuntimeError) as error:  # a tensor that needs grad, or is on a GPU
        raise IllegalActionError(f"actions must be an array of integers: {error}") from None
    if array.shape != (games,):
        raise IllegalActionError(f"actions must have shape ({games},), not {array.shape}")
    if array.dtype.kind not in "iu":
        raise IllegalActionError(f"actions must be integers, not {array.dtype}: {show(actions)}")
    return array.astype(np.int64)


def checked_actions(given: object, rows: Rows) -> NDArray[np.int64]:
    """An agent's answer for games that are not over. An agent never forfeits."""
    actions = as_actions(given, len(rows))
    legal = has(rows[:, at.LEGAL], actions)  # a shift too far gives 0
    if np.count_nonzero(legal) < len(legal):
        game = int(legal.argmin())
        error = IllegalActionError(explain(rows[game].tolist(), int(actions[game])))
        error.game = game
        raise error
    return actions


def warn_of_forfeit(reason: str) -> None:
    warnings.warn(
        f"{reason}. The game is forfeited; use the action mask to avoid this. "
        "Later forfeits here are flagged but not warned of.",
        stacklevel=4,
    )

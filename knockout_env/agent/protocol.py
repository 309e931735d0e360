"""What an agent is."""

import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..game.view import View
from .sources import OUR_PACKAGES, is_installed

T = TypeVar("T")


@runtime_checkable
class Agent(Protocol):
    """Anything with `act`.

    It may also have `prepare(rules)`, which is called before play; `probabilities(view)`, which
    says exactly how often `act` makes each move, as (games, actions); and `preferences(view, rng)`,
    which gives scores (games, actions) for the replay page, which calls them by the text in
    `preferences_are`. The scorer calls `close()` on each copy that it has made, and gives larger
    batches to an agent whose `speed` is "batched" or "compiled". One whose `speed` is "single" is
    asked about one game at a time and has a copy for each seat, as a `Bot` does.
    """

    def act(self, view: View, rng: np.random.Generator) -> NDArray[np.integer]:
        """(games,): a legal action for each game of the view, and any integer in finished ones."""
        ...


def guarded(failure: str, function: Callable[..., T], *arguments: object) -> T:
    """Run a user's code, and turn whatever it raises into a message."""
    try:
        return function(*arguments)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"{failure}: {kind}{error}{where_raised(error)}") from error


def where_raised(error: BaseException) -> str:
    """The innermost line of the user's own code, if there is one, to end a message with."""
    for frame, line in reversed(_foreign_frames(error)):
        code = frame.f_code
        if not is_installed(code.co_filename):
            return f" (in {code.co_name}, line {line} of {Path(code.co_filename).name})"
    return ""


def traceback_of(error: BaseException) -> str:
    """The calls that led to an error or its cause, without ours, to follow a message."""
    frames = _foreign_frames(error)
    if not frames:
        return traceback_of(error.__cause__) if error.__cause__ else ""
    lines = traceback.StackSummary.extract(frames).format()
    return "\n\nIts traceback, with the innermost call last:\n" + "".join(lines).rstrip()


def _foreign_frames(error: BaseException) -> list[tuple[FrameType, int]]:
    return [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith((*OUR_PACKAGES, "importlib"))
    ]

"""A record's `mistake`: a move that an agent makes, a better one, and what the difference costs."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

from ..game.notation import NAMES, parse_move
from ..game.record import Record, Written, record_of
from ..game.single import Game
from ..util.checks import flag, is_list, number, show, whole_number


class Mistake(NamedTuple):
    position: Game  # as it stood before the move
    plays: int
    better: int
    costs: float  # in the chance to win, over all the hands that the others might hold
    exact: bool = False
    ci95: tuple[float, float] | None = None  # of a cost that was measured


def record_of_mistake(mistake: Mistake) -> Record:
    """It stops before the move, and has the move's number in case the game is played on."""
    record = record_of(mistake.position)
    record["mistake"] = {
        "move": mistake.position.length,
        "plays": NAMES[mistake.plays],
        "better": NAMES[mistake.better],
        "costs": min(float(mistake.costs), 1.0),  # a sum of weights may round to just above 1
        "exact": mistake.exact,
    }
    if mistake.ci95:
        record["mistake"]["ci95"] = list(mistake.ci95)
    return record


def mistake_in(record: Written, game: Game) -> Mistake | None:
    """Users may keep keys of their own in a record, so one that is not ours only gets a warning."""
    if record.get("mistake") is None:
        return None
    try:
        return _checked(record["mistake"], game)
    except ValueError as error:
        warnings.warn(f"the record's mistake is not shown: {error}", stacklevel=2)
        return None


def _checked(given: object, game: Game) -> Mistake:
    if not isinstance(given, Mapping) or not given.keys() >= {"plays", "better", "costs"}:
        raise ValueError(f'it needs "plays", "better" and "costs", and is {show(given)}')
    position = game.after(whole_number("move", given.get("move", game.length), 0, game.length))
    plays = parse_move(given["plays"])
    better = parse_move(given["better"])
    for action in (plays, better):
        if not position.allows(action):
            raise ValueError(f"{NAMES[action]} is not legal after {position.length} moves")
    costs = number("costs", given["costs"], 0, 1)
    exact = flag("exact", given.get("exact", False))
    ci95 = None if given.get("ci95") is None else _interval(given["ci95"], costs)
    return Mistake(position, plays, better, costs, exact, ci95)


def _interval(given: object, costs: float) -> tuple[float, float]:
    if not is_list(given) or len(given) != 2:
        raise ValueError(f"ci95 must be [low, high], not {show(given)}")
    low, high = given
    return number("ci95's low end", low, -1, costs), number("ci95's high end", high, costs, 1)

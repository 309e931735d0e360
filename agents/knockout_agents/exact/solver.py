"""Finding an equilibrium of the whole game, a round at a time."""

import time
from collections.abc import Callable, Iterator
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from knockout_env import Rules
from knockout_env.core import NOBODY
from knockout_env.game import Default, Ints, rules_from
from knockout_env.util import (
    StrPath,
    callback,
    check_writable,
    deferred,
    interruptible,
    number,
    stop_requested,
)

from .cfr import CFRSolver
from .limits import check_solvable
from .nash_conv import exploitability
from .rounds import Chances, final_chances, rotations, rounds_of, stakes, turned_up_clubs
from .solution import SOLUTION, SolutionAgent
from .symmetry import folded, level_keys
from .tree import grow

RANKS = Default(4)
HAND_SIZE = Default(3)
ITERATIONS_AT_ONCE = 20
FINEST = 1e-7  # the file keeps float32, so a lower target means nothing
LATER_SHARE = 0.02  # of the target and of the time, for each round but the first: they are small


class OtherRules(TypedDict, total=False):
    """Those of `HouseRules` that have no other default here."""

    lead: str
    dogs_life: bool
    rules: Rules | None
    num_players: int


class Call(TypedDict):
    hand_size: int
    caller_leads: bool
    win_rate: float  # the caller's chance to win the game, before the round is dealt


class Solved(TypedDict):
    path: str
    rules: dict[str, object]
    gain: float  # the exact exploitability of the saved file
    target: float
    timed_out: bool  # before the target was met
    information_states: int
    first_leader_win_rate: float
    calls: list[Call]
    seconds: float


def solve(
    out: StrPath,
    *,
    ranks: int = RANKS,
    hand_size: int = HAND_SIZE,
    target: float = 5e-5,
    minutes: float = 10,
    overwrite: bool = False,
    progress: Callable[[float, str], object] | None = None,
    **house_rules: Unpack[OtherRules],
) -> Solved:
    """Save an equilibrium for two players in `out`, which then loads as an agent.

    It stops when a best response would gain under `target`, or else after `minutes`, and then
    measures the file. If it is interrupted, it saves what it has before it raises.
    `progress` is called with the fraction done and a note.
    """
    size = {"num_players": Default(2), "ranks": ranks, "hand_size": hand_size}
    rules = rules_from({**size, **house_rules})
    if rules.num_players != 2:
        raise ValueError(f"the solver takes 2 players, not {rules.num_players}")
    check_solvable(rules)
    target = number("target", target, 0, 0.5)
    minutes = number("minutes", minutes, 0, 10_000)
    path = check_writable(out, overwrite)
    start = time.monotonic()
    report = callback("progress", progress) or (lambda *_: None)

    saved = False
    try:
        with interruptible():
            with deferred():
                values, solvers = _solve_rounds(rules, target, 60 * minutes, report)
                solved = {"algorithm": "dcfr", "target": target}
                SOLUTION.save(path, rules, *_table(solvers), solved=solved)
                saved = True
            measured = exploitability(
                SolutionAgent(path), rules, lambda done: report(0.9 + 0.1 * done, "measuring")
            )
    except KeyboardInterrupt as stop:
        if saved:
            stop.add_note(f"Stopped. The solution so far is in {path}, and has not been measured.")
        raise
    rounds = rounds_of(rules)
    return {
        "path": str(path),
        "rules": dict(vars(rules)),
        "gain": measured["gain"],
        "target": target,
        "timed_out": measured["gain"] > max(target, FINEST),
        "information_states": measured["information_states"],
        "first_leader_win_rate": float(values[rounds[-1]][0]),
        "calls": [
            {
                "hand_size": round.hand_size,
                "caller_leads": round.caller == round.opener,
                "win_rate": float(values[round][round.caller]),
            }
            for round in sorted(rounds[:-1], key=lambda round: -round.hand_size)
        ],
        "seconds": time.monotonic() - start,
    }


def _solve_rounds(
    rules: Rules, target: float, seconds: float, report: Callable[..., object]
) -> tuple[Chances, list[CFRSolver]]:
    """Each seat's chance to win each round, and a solver for each tree."""
    values = final_chances(2)
    solvers = []
    rounds = rounds_of(rules)
    end = time.monotonic() + seconds  # nothing here is compiled, so all of it is work
    for round in rounds:
        at_stake = stakes(rules, round, values)
        is_first = round.caller == NOBODY
        trees = (folded(grow(rules, round, card)) for card in turned_up_clubs(rules, round))
        parts = [CFRSolver(tree, at_stake) for tree in trees]
        # A best response gains no more in all than the sum of its gains in the rounds.
        aim = max(target, FINEST) * (1 - LATER_SHARE * len(rounds) if is_first else LATER_SHARE)
        deadline = end if is_first else time.monotonic() + seconds * LATER_SHARE
        for done, gain in _improve(parts, aim, deadline):
            note = f"{round.hand_size}-card round: exploitable by {100 * gain:.4f} points"
            report(0.9 * done if is_first else 0.0, note)
        values[round] = np.mean([part.values for part in parts], axis=0)
        values[rotations(round, 2)[1]] = values[round][::-1]
        solvers += parts
    return values, solvers


def _improve(parts: list[CFRSolver], aim: float, deadline: float) -> Iterator[tuple[float, float]]:
    """Work on whichever part is furthest from solved. Yields the fraction done, and the gain."""
    start = time.monotonic()
    done = 0.0
    while (gain := float(np.mean([part.gain for part in parts]))) > aim:
        if (now := time.monotonic()) >= deadline or stop_requested():
            return
        # The gain falls about as the square of the work done.
        done = max(done, (aim / gain) ** 0.5, (now - start) / (deadline - start))
        yield done, gain
        max(parts, key=lambda part: part.gain).advance(ITERATIONS_AT_ONCE)


def _table(solved: list[CFRSolver]) -> tuple[Ints, NDArray[np.float32]]:
    """The key of each move that has an alternative, and how often the solution makes it."""
    moves = [np.empty(0, np.int64)]
    chances = [np.empty(0)]
    for part in solved:
        for level in part.tree.levels:
            moves.append(level_keys(part.tree, level)[1][level.copies > 0])
            chances.append(part.average(level)[level.copies > 0])
    return np.concatenate(moves), np.concatenate(chances, dtype=np.float32)

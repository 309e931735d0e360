"""What the end of a round is worth to each seat.

Between rounds little matters but the hand size, how many are in and who calls. So a small table
of the caller's chance to win stands in for the rest of the game, and search and training can stop
at the end of the round. That is cheaper and far less noisy than playing on.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knockout_env import Agent, Batch, Rules, View
from knockout_env.agent import ready_agent
from knockout_env.core import (
    NO_SUIT,
    WAIT,
    Buffer,
    RoundSetting,
    count,
    deal_round,
    family_seed,
    has,
    possible_callers,
    prepare_game,
    run_per_game,
    safe_seats,
    scratch,
    set_up_round,
    suppose_tricks,
)
from knockout_env.core import layout as at
from knockout_env.game import Bools, Ints, as_actions, check_rng
from knockout_env.game.rows import (
    batch_of,
    blank_log,
    blank_row,
    blank_rows,
    checked_actions,
    rows_of,
)
from knockout_env.util import StrPath, instance_of, show, whole_number

from ..bots.greedy import GreedyAgent
from .leaf_evaluation import TABLE, ValueFunction, Values, advance, play_rounds
from .worlds import copy_game

ROUNDS = 8192


def round_values(rules: Rules, agent: StrPath | Agent = "greedy", rounds: int = ROUNDS) -> Values:
    """(hand size, players in): the caller's chance to win the game, at a table of this agent.

    Each entry is the mean of so many `rounds`, from the one-card round up, with fixed deals.
    """
    rules = instance_of("rules", rules, Rules)
    rounds = whole_number("rounds", rounds, 1, 2**20)
    if isinstance(agent, str) and agent == "greedy" and rounds == ROUNDS:
        return _among_greedy(replace(rules, dogs_life=False))
    return _simulate(rules, ready_agent(agent, rules), rounds)


@cache
def _among_greedy(rules: Rules) -> Values:
    table = _simulate(rules, GreedyAgent(), ROUNDS)
    table.flags.writeable = False
    return table


def _simulate(rules: Rules, agent: Agent, rounds: int) -> Values:
    table = np.zeros(TABLE)
    rng = np.random.default_rng(0)
    for size in range(1, rules.hand_size):
        for players in range(2, _most_safe(rules, size + 1) + 1):
            rows = blank_rows(rules, rounds)
            run_per_game(_deal_to_caller, rows, size, players)
            games = batch_of(rows, blank_log(rules, len(rows)), rules)
            table[size, players] = play_rounds(games, agent, rng, table)[:, 0].copy().mean()
    return table


def _most_safe(rules: Rules, size: int) -> int:
    """How many can come through a round: the most that do when some share its tricks evenly.

    They are taken from the caller on, and from its left, in case a rule spares the caller.
    """
    row = blank_row(rules)
    players = rules.num_players
    found = []
    set_up_round(row, 0, RoundSetting(size, (1 << players) - 1, 0, 0, 0, 0), 0, NO_SUIT)
    for first, takers in product((0, 1), range(1, players + 1)):
        seats = ((first + trick % takers) % players for trick in range(size))
        suppose_tricks(row, 0, sum(1 << 8 * seat for seat in seats))
        found.append(int(count(safe_seats(row, 0))))
    return max(found)


def _deal_to_caller(state: Buffer, game: int, i: int, size: int, players: int) -> None:
    """Deal a round to the first few seats, in which seat 0 calls."""
    seats = state[game + at.NUM_PLAYERS]
    state[game + at.NUM_PLAYERS] = players
    prepare_game(state, game, family_seed(0, i))
    opener = state[game + at.OPENER] if state[game + at.DEALER_LEFT_LEADS] else 0
    set_up_round(state, game, RoundSetting(size, (1 << players) - 1, 0, opener, 0, 0), 0, NO_SUIT)
    deal_round(state, game)
    state[game + at.NUM_PLAYERS] = seats


def checked_values(values: Values | None, rules: Rules) -> Values:
    return checked_table(round_values(rules) if values is None else values)


def table_or_function(
    values: Values | ValueFunction | None, rules: Rules
) -> Values | ValueFunction:
    return values if callable(values) else checked_values(values, rules)


def checked_table(values: object) -> Values:
    """Compiled code checks no bounds, and takes one type."""
    with suppress(TypeError, ValueError):
        table = np.array(values, np.float64, order="C")
        if table.shape == TABLE and np.isfinite(table).all():
            return table
    raise ValueError(f"values must be a table from round_values, of shape {TABLE}")


def rollout(
    batch: Batch,
    agent: StrPath | Agent,
    rng: np.random.Generator,
    *,
    first: ArrayLike | None = None,
    values: Values | ValueFunction | None = None,
) -> NDArray[np.float64]:
    """(games, players): each seat's chance to win, once the agent has played out this round.

    The agent has every seat, and takes over after the moves `first` (games,) if they are given.
    The batch is left as it was. `values` is as for `LookaheadAgent`.
    """
    worth = table_or_function(values, instance_of("batch", batch, Batch).rules)
    actions = None if first is None else _legal_or_wait(first, batch)
    player = ready_agent(agent, batch.rules)
    return play_rounds(batch.copy(), player, check_rng(rng), worth, actions)


def step_round(
    batch: Batch, actions: ArrayLike, values: Values | ValueFunction | None = None
) -> tuple[Bools, NDArray[np.float64]]:
    """Make a move in each game, and the forced moves that follow it in the round.

    Returns where the round has ended (games,), and there each seat's chance to win (games,
    players) by `values`. The next round is then dealt. A game that is over counts as ended.
    """
    worth = table_or_function(values, instance_of("batch", batch, Batch).rules)
    return advance(batch, _legal_or_wait(actions, batch), worth, deal=True)


def _legal_or_wait(given: ArrayLike, batch: Batch) -> Ints:
    """As in `Batch.step`, a finished game ignores its action."""
    playing = ~batch.done
    if playing.all():
        return checked_actions(given, rows_of(batch))
    actions = np.where(playing, as_actions(given, len(batch)), WAIT)
    checked_actions(actions[playing], rows_of(batch)[playing])
    return actions


def is_settled(games: Batch | View) -> Bools:
    """(games,): no move matters, as whoever takes the tricks left, the same are safe and call."""
    if not isinstance(games, Batch | View):
        raise ValueError(f"games must be a Batch or a View, not {show(games)}")
    settled = np.ones(len(games), np.bool_)
    run_per_game(_settled, rows_of(games), settled)
    return settled


def _settled(state: Buffer, game: int, i: int, settled: Buffer) -> None:
    trial = scratch()
    result = -1
    copy_game(state, game, trial, 0)
    for seat in range(state[game + at.NUM_PLAYERS]):
        if has(state[game + at.ALIVE], seat):
            rest = state[game + at.TRICKS_LEFT] << 8 * seat
            suppose_tricks(trial, 0, state[game + at.TRICKS] + rest)
            before = result
            result = safe_seats(trial, 0) << 8 | possible_callers(trial, 0)
            settled[i] &= before in (-1, result)

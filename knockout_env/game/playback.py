"""Playing known moves again, for the arrays of records and of datasets.

Some of a game's states are kept. Any other is reached by playing its log on from one of those.
"""

from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from ..core import (
    PER_TRICK,
    REWARDS,
    Buffer,
    Int,
    action_of,
    chunks,
    has,
    is_over,
    pay,
    play_on,
    run_per_game,
    seat_of,
)
from ..core import layout as at
from ..encodings import AnyEncoding
from ..encodings.base import Observations
from .actions import IllegalActionError
from .batch import Batch, batch_of
from .events import Reward
from .rules import blank_log
from .single import Game
from .view import Bools, Ints, backend_of, encoded, log_of, rows_of

KEPT_EVERY = 8  # moves
DAMAGED = "it is damaged"


def positions_in(games: Sequence[Game], reward: Reward) -> Iterator[Batch]:
    """The position before each move of these games, in order, some thousands at a time.

    The games share their rules. The states that are kept are their deals, since a record
    need not follow its seed.
    """
    rules = games[0].rules
    logs = blank_log(rules, len(games))
    deals: list[list[int]] = []
    lengths: list[int] = []
    owners: list[int] = []
    for number, game in enumerate(games):
        logs[number, : game.length] = game.whole_log()
        deals += game.deals
        lengths += map(len, game.moves)
        owners += [number] * len(game.deals)
    round_of = np.repeat(np.arange(len(deals)), lengths)  # for each position, as are the next three
    game_of = np.repeat(owners, lengths)
    move_of = np.arange(len(game_of)) - np.searchsorted(game_of, game_of)
    dealt_at = move_of[np.searchsorted(round_of, round_of)]
    kept = np.array(deals, np.int64)

    for chunk in chunks(len(move_of)):
        rows = kept.take(round_of[chunk], 0)
        rows[:, at.MOVES] = dealt_at[chunk]
        log = logs.take(game_of[chunk], 0)
        run_per_game(_play_up_to, rows, log, move_of[chunk])
        yield batch_of(rows, log, rules, reward=reward)


class Transitions(TypedDict):
    """Each is one decision, and what had come of it when that seat next acted or was finished."""

    observation: Observations
    action_mask: NDArray[np.int8]
    action: Ints
    reward: NDArray[np.float32]
    next_observation: Observations
    done: Bools
    game: Ints
    seat: Ints
    next_action_mask: NotRequired[NDArray[np.int8]]


class Playback:
    """Whole games, whose transitions can be taken in any order.

    Only every few states are kept, since making a few moves again is quicker than a trip to memory.
    """

    def __init__(self, batch: Batch, actions: NDArray[np.int8], numbers: Ints) -> None:
        """Plays and checks `actions` (games, moves), padded with -1, in a new batch."""
        self._batch = batch
        self._numbers = numbers
        self._longest = actions.shape[1]
        kept = []
        paid = [np.zeros((len(batch), batch.rules.num_players))]
        done = batch.done
        for move, column in enumerate(np.ascontiguousarray(actions.T)):
            if move % KEPT_EVERY == 0:
                kept.append(rows_of(batch).copy())
            if done.all() or (done != (column < 0)).any():
                break
            try:
                rewards, done = batch.step(column)
            except IllegalActionError as error:
                raise ValueError(f"{DAMAGED}: {error}") from None
            if not isinstance(batch.reward, str):
                paid.append(paid[-1] + rewards)
        if not done.all() or (rows_of(batch)[:, at.MOVES] != (actions >= 0).sum(axis=1)).any():
            raise ValueError(f"{DAMAGED}: a game's moves do not end where the game does")
        self._kept = np.concatenate(kept)
        self._paid = np.stack(paid)  # (moves + 1, games, players): by a user's reward, so far
        self.decisions: Ints = np.flatnonzero(actions >= 0)  # game by game, in the order of play

    def transitions(self, decisions: Ints, encoding: AnyEncoding, next_masks: bool) -> Transitions:
        game, move = np.divmod(decisions, self._longest)
        rules = self._batch.rules
        backend = backend_of(self._batch)
        logs = log_of(self._batch)
        rows = self._kept.take(move // KEPT_EVERY * len(self._batch) + game, 0)
        log = logs.take(game, 0)
        entries = logs.take(decisions).astype(np.int64)
        seat = seat_of(entries)

        run_per_game(_play_up_to, rows, log, move)
        observation = encoded(encoding, rules, backend, rows, log, seat)
        action_mask = backend.mask(rows, rules.num_actions)
        reward = np.zeros(len(rows), np.float32)
        done = np.empty(len(rows), np.bool_)
        due = np.empty((1, rules.num_players), np.float32)
        name = self._batch.reward
        scheme = REWARDS.index(name if isinstance(name, str) else "win")
        run_per_game(_play_to_next_turn, rows, log, scheme, due, reward, done)
        if not isinstance(name, str):
            reward[:] = self._paid[rows[:, at.MOVES], game, seat] - self._paid[move, game, seat]
        found = Transitions(
            observation=observation,
            action_mask=action_mask,
            action=action_of(entries),
            reward=reward,
            next_observation=encoded(encoding, rules, backend, rows, log, seat),
            done=done,
            game=self._numbers[game],
            seat=seat,
        )
        if next_masks:
            found["next_action_mask"] = backend.mask(rows, rules.num_actions)
            found["next_action_mask"][done] = 0
        return found


def _play_next(state: Buffer, game: int, i: int, log: Buffer) -> Int:
    made = state[game + at.MOVES]
    state[game + at.MOVES] = made + 1
    return play_on(state, game, action_of(log[i, made]))


def _play_up_to(state: Buffer, game: int, i: int, log: Buffer, moves: Buffer) -> None:
    while state[game + at.MOVES] < moves[i]:
        _play_next(state, game, i, log)


def _play_to_next_turn(
    state: Buffer,
    game: int,
    i: int,
    log: Buffer,
    scheme: int,
    due: Buffer,
    reward: Buffer,
    done: Buffer,
) -> None:
    """Play on until the seat on turn is so again, or is finished. `due` is room to work in."""
    seat = state[game + at.TURN]
    while True:
        were_in = state[game + at.ALIVE]
        taken = _play_next(state, game, i, log)
        if scheme == PER_TRICK or state[game + at.ALIVE] != were_in:
            pay(state, game, 0, scheme, were_in, taken, due)
            reward[i] += due[0, seat]
        done[i] = is_over(state, game) or not has(state[game + at.ALIVE], seat)
        if done[i] or state[game + at.TURN] == seat:
            return

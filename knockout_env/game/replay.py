"""Playing known moves again, in many games at once."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from ..core import (
    CHUNK,
    PER_TRICK,
    REWARDS,
    Buffer,
    Int,
    action_of,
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
from .batch import Batch, batch_of, with_games
from .events import Reward
from .rules import blank_log
from .single import Game
from .view import Bools, Ints, backend_of, encoded, log_of, rows_of

KEPT_EVERY = 8  # moves
DAMAGED = "it is damaged"


def replay_rounds(
    games: Sequence[Game], starts: Ints, reward: Reward, history: bool
) -> Iterator[tuple[Batch, Ints]]:
    """Every position of these games, a batch at a time, with the numbers of the moves made there.

    A game's moves are numbered from its entry in `starts`. The caller must step each batch with
    those moves. Rounds are replayed side by side from their deals, with a `history` only if asked.
    """
    rules = games[0].rules
    deals = np.array([deal for game in games for deal in game.deals], np.int64)
    lengths = np.array([len(moves) for game in games for moves in game.moves])
    firsts = lengths.cumsum() - lengths
    rounds = np.array([len(game.deals) for game in games])
    firsts += np.repeat(starts - firsts[rounds.cumsum() - rounds], rounds)
    owners, logs = np.repeat(np.arange(len(games)), rounds), blank_log(rules, len(games))
    if history:
        deals[:, at.MOVES] = firsts - starts[owners]
        for log, game in zip(logs, games, strict=True):
            log[: game.length] = game.whole_log()

    longest_first = np.argsort(-lengths, kind="stable")
    for chunk in np.split(longest_first, range(CHUNK, len(deals), CHUNK)):
        whole = batch_of(deals[chunk], logs[owners[chunk]], rules, reward=reward)
        for move in range(lengths[chunk[0]]):
            left = np.count_nonzero(lengths[chunk] > move)
            batch = with_games(whole, rows_of(whole)[:left], log_of(whole)[:left])
            yield batch, firsts[chunk[:left]] + move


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
        self._batch, self._numbers, self._longest = batch, numbers, actions.shape[1]
        kept, paid, done = [], [np.zeros((len(batch), batch.rules.num_players))], batch.done
        for move, column in enumerate(np.ascontiguousarray(actions.T)):
            if move % KEPT_EVERY == 0:
                kept.append(rows_of(batch).copy())
            if done.all() or (done != (column < 0)).any():
                break
            try:
                rewards, done = batch.step(column)
            except IllegalActionError as error:
                raise ValueError(f"{DAMAGED}: {error}") from None
            paid += [] if isinstance(batch.reward, str) else [paid[-1] + rewards]
        if not done.all() or (rows_of(batch)[:, at.MOVES] != (actions >= 0).sum(axis=1)).any():
            raise ValueError(f"{DAMAGED}: a game's moves do not end where the game does")
        self._kept = np.concatenate(kept)
        self._paid = np.stack(paid)  # (moves + 1, games, players): by a user's reward, so far
        self.decisions: Ints = np.flatnonzero(actions >= 0)  # game by game, in the order of play

    def transitions(self, decisions: Ints, encoding: AnyEncoding, next_masks: bool) -> Transitions:
        game, move = np.divmod(decisions, self._longest)
        rules, backend, logs = self._batch.rules, backend_of(self._batch), log_of(self._batch)
        rows = self._kept.take(move // KEPT_EVERY * len(self._batch) + game, 0)
        log, entries = logs.take(game, 0), logs.take(decisions).astype(np.int64)
        seat, mask = seat_of(entries), partial(backend.mask, rows, rules.num_actions)

        run_per_game(_play_up_to, rows, log, move)
        observation, action_mask = encoded(encoding, rules, backend, rows, log, seat), mask()
        reward, done = np.zeros(len(rows), np.float32), np.empty(len(rows), np.bool_)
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
        return found | {"next_action_mask": mask() * ~done[:, None]} if next_masks else found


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

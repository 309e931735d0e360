"""How one seat stands in each game of a batch, and a compiled way to play on to its next turn.

That seat is the learner's in the one-seat envs.
"""

from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType

import numpy as np
from numpy.typing import NDArray

from ..core import (
    KNOCK,
    MAX_SEATS,
    PER_TRICK,
    REWARDS,
    WAIT,
    Bool,
    Buffer,
    Float,
    Int,
    NumbaBackend,
    byte_of,
    count,
    has,
    is_over,
    kernels,
    next_seed,
    note_move,
    onward,
    pay,
    play_on,
    run_shared,
    select,
    some,
    spread,
    start_game,
    those,
)
from ..core import layout as at
from ..encodings.flat import FEATURES, encode_with_mask
from .batch import Batch
from .view import Bools, Ints, backend_of, log_of, rows_of

MoveRule = Callable[[Buffer, int], Int]  # a bot's move in one game, as code that can be compiled

_ONE_THREAD = NumbaBackend()


class Standing:
    """The arrays are (games,), and are overwritten as the games go on.

    `team` counts seats on from the learner's, which is 0.
    """

    def __init__(self, batch: Batch, learner: Ints, team: Sequence[int]) -> None:
        games = len(batch)
        players = batch.rules.num_players
        self.learner = learner
        self.place = np.empty(games, np.int64)  # the learner's, or 0 while it is playing
        self.my_turn = np.empty(games, np.bool_)
        self.their_turn = np.empty(games, np.bool_)  # while any of the team is still in
        self.is_compiled = batch.backend == "numba" and isinstance(batch.reward, str)
        self._backend = backend_of(batch)
        self._rows = rows_of(batch)
        self._mask_shape = games, batch.rules.num_actions
        self._raw = np.empty(FEATURES, np.int8)
        self._waits = np.full(games, WAIT)

        # The arguments of `take_stock`, and the last ones of `advance`.
        partners = (np.arange(players)[:, None] + team) % players  # by the learner's seat
        self._stock = learner, partners, self.place, self.my_turn, self.their_turn
        scheme = REWARDS.index(batch.reward) if isinstance(batch.reward, str) else -1
        rewards = np.empty((games, players), np.float32)
        self._table = log_of(batch), scheme, rewards, *self._stock
        self.update()

    def update(self) -> None:
        run_shared(self._backend, take_stock, self._rows, *self._stock)

    def deal_next(self, chosen: Bools) -> None:
        """As `Batch.reset`, in some games only. An `update` or an `advance` is then due."""
        run_shared(self._backend, deal_next, self._rows, chosen)

    # The rest is only for a standing that `is_compiled`.

    def are_legal(self, actions: Ints, moving: Bools) -> bool:
        refused = np.empty(len(actions), np.bool_)
        self._backend.run_straight(kernels.refuse, self._rows, actions, refused)
        refused &= moving
        return not np.count_nonzero(refused)

    def advance(self, actions: Ints, moving: Bools, rule: MoveRule | None) -> NDArray[np.float32]:
        """Where it is `moving`, make a legal move and then the opponents' by any `rule`.

        Returns the team's pay.
        """
        earned = np.empty(len(actions), np.float32)
        self._backend.run(_advance_by(rule), self._rows, actions, moving, earned, *self._table)
        return earned

    def reply(self, games: Bools, rule: MoveRule | None) -> NDArray[np.float32]:
        """`advance`, for the opponents alone."""
        return self.advance(self._waits, games, rule)

    def observe(self, games: Ints | None = None) -> NDArray[np.float32]:
        """(games, features): the learner's `flat` observation, in all the games or in some.

        Writing floats at once is nearly twice as quick as converting a batch's bytes.
        """
        rows = self._rows if games is None else self._rows.take(games, 0)
        learner = self.learner if games is None else self.learner.take(games)
        seen = np.empty((len(rows), FEATURES), np.float32)
        _ONE_THREAD.run(observe, rows, learner, seen, self._raw)
        return seen

    def action_mask(self) -> NDArray[np.int8]:
        """(games, actions): all zero where the learner is not on turn."""
        mask = np.empty(self._mask_shape, np.int8)
        self._backend.run(mask_row, self._rows, self.my_turn, mask)
        return mask


def deal_next(state: Buffer, game: Int, i: Int, chosen: Buffer) -> None:
    if some(chosen[i]):
        game = those(game, chosen[i])
        start_game(state, game, next_seed(state[game + at.SEED]))


def observe(state: Buffer, game: int, i: int, learner: Buffer, seen: Buffer, raw: Buffer) -> None:
    encode_with_mask(state, game, learner[i], onward(seen, i * FEATURES), raw)


def mask_row(state: Buffer, game: int, i: int, my_turn: Buffer, mask: Buffer) -> None:
    legal = select(my_turn[i], state[game + at.LEGAL], 0)
    spread(mask, i * mask.shape[1], legal)
    if mask.shape[1] > KNOCK:
        mask[i, KNOCK] = legal >> KNOCK


def take_stock(
    state: Buffer,
    game: Int,
    i: Int,
    learner: Buffer,
    partners: Buffer,
    place: Buffer,
    my_turn: Buffer,
    their_turn: Buffer,
) -> None:
    seat = learner[i]
    place[i] = final_place(state, game, seat)
    my_turn[i] = (state[game + at.TURN] == seat) & (is_over(state, game) == 0)
    their_turn[i] = is_their_turn(state, game, seat, team_of(seat, partners))


def team_of(seat: Int, partners: Buffer) -> Int:
    team: Int = 0
    for member in range(partners.shape[1]):
        team = team | 1 << partners[seat, member]
    return team


def is_their_turn(state: Buffer, game: Int, seat: Int, team: Int) -> Bool:
    goes_on = (state[game + at.ALIVE] & team != 0) & (is_over(state, game) == 0)
    return goes_on & (state[game + at.TURN] != seat)


def final_place(state: Buffer, game: Int, seat: Int) -> Int:
    """One more than the number of players who have lasted longer, or 0 until that is settled."""
    alive = state[game + at.ALIVE]
    out_in = state[game + at.OUT_IN]
    place = select(is_over(state, game), 1, 0)
    is_out = has(alive, seat) == 0
    if some(is_out):
        ahead = count(alive)
        for other in range(MAX_SEATS):
            ahead = ahead + (byte_of(out_in, other) > byte_of(out_in, seat))
        place = select(is_out, 1 + ahead, place)
    return place


def advance(
    state: Buffer,
    game: int,
    i: int,
    actions: Buffer,
    moving: Buffer,
    earned: Buffer,
    log: Buffer,
    scheme: int,
    rewards: Buffer,
    learner: Buffer,
    partners: Buffer,
    place: Buffer,
    my_turn: Buffer,
    their_turn: Buffer,
) -> None:
    """The pay is added up in the same order as it is move by move, so it rounds alike."""
    earned[i] = 0
    if not moving[i]:
        return
    seat = learner[i]
    team = team_of(seat, partners)
    first = later = np.float32(0)
    moves = actions[i] != WAIT and not is_over(state, game)
    if moves and _play(state, game, i, actions[i], log, scheme, rewards):
        first = _team_pay(i, seat, partners, rewards)
    while is_their_turn(state, game, seat, team):
        action = opponents_move(state, game)
        if action == WAIT:
            break
        if _play(state, game, i, action, log, scheme, rewards):
            later += _team_pay(i, seat, partners, rewards)
    earned[i] = first + later
    take_stock(state, game, i, learner, partners, place, my_turn, their_turn)


def opponents_move(state: Buffer, game: int) -> Int:
    """With no rule, the opponents wait to be asked."""
    return WAIT


@cache
def _advance_by(rule: MoveRule | None) -> Callable[..., None]:
    """The compiler finds what a kernel calls by its global names, so each rule gets a copy."""
    return FunctionType(advance.__code__, globals() | {"opponents_move": rule or opponents_move})


def _play(
    state: Buffer, game: int, i: int, action: int, log: Buffer, scheme: int, rewards: Buffer
) -> bool:
    """Returns whether the move pays anyone, and so has filled in `rewards`."""
    were_in = state[game + at.ALIVE]
    note_move(state, game, i, log, action)
    taken = play_on(state, game, action)
    pays: bool = taken != 0 if scheme == PER_TRICK else state[game + at.ALIVE] != were_in
    if pays:
        pay(state, game, i, scheme, were_in, taken, rewards)
    return pays


def _team_pay(i: int, seat: int, partners: Buffer, rewards: Buffer) -> Float:
    total = np.float32(0)
    for member in range(partners.shape[1]):
        total += rewards[i, partners[seat, member]]
    return total

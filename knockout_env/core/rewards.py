"""What each seat is paid."""

from .bits import byte_of, has
from .layout import ALIVE, NUM_PLAYERS
from .ops import Buffer, Float, Int, Seats, count, only_if, select
from .play import is_over

REWARDS = ("win", "rank", "tricks")
WIN, RANK, PER_TRICK = range(3)


def worth(scheme: int, players: Int, first: Int, last: Int) -> Float:
    """The mean value of the places from `first` to `last`. All the places add up to zero."""
    if scheme == RANK:
        return 1 - (first + last - 2) / (players - 1)
    losing = -1 / (players - 1)
    return select(first == 1, (1 + (last - 1) * losing) / last, losing)


def pay(
    state: Buffer, game: Int, i: Int, scheme: int, were_in: Seats, taken: Int, rewards: Buffer
) -> None:
    """Fill in `rewards` (games, players) after a move, given who was in and what TRICKS gained.

    Only a forfeit ends a game with several players in. They share the best places.
    """
    if scheme == PER_TRICK:
        for seat in range(rewards.shape[1]):
            rewards[i, seat] = byte_of(taken, seat)
        return
    players = state[game + NUM_PLAYERS]
    are_in = state[game + ALIVE]
    left = count(are_in)
    leaving = worth(scheme, players, left + 1, count(were_in))
    staying = only_if(is_over(state, game), worth(scheme, players, 1, left))
    for seat in range(rewards.shape[1]):
        due = only_if(has(were_in ^ are_in, seat), leaving) + only_if(has(are_in, seat), staying)
        rewards[i, seat] = due + 0.0  # never -0.0

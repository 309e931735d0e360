"""How lucky a seat was in its cards and in the cuts: control variates whose mean is exactly zero.

Each round after the first is played again by a baseline. A round's cards do not depend on earlier
play, so rounds that begin in the same setting are worth the same on average, whoever reached them
and how. A seat's share in each, less its mean share in them all, therefore weighs their worths to
a mean of zero. No expectation is needed, so that holds however poor the baseline or the values are.

The idea is that of AIVAT (Burch et al., arXiv 1612.06915), which also corrects for the players' own
random moves and so needs their strategies. This corrects for the deals and cuts alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knockout_env import Agent, Rules, View
from knockout_env.core import (
    NO_SUIT,
    Buffer,
    Int,
    NumpyBackend,
    RoundSetting,
    action_of,
    byte_of,
    count,
    end_round,
    first_from,
    has,
    move,
    next_round,
    possible_callers,
    round_number,
    run_per_game,
    set_up_round,
    start_game,
)
from knockout_env.core import layout as at
from knockout_env.game import Ints
from knockout_env.game.rows import batch_of, blank_log, blank_rows

from ..search.leaf_evaluation import play_rounds
from ..search.values import checked_values, round_values

Floats = NDArray[np.float64]
Moves = NDArray[np.int8]

# A round's setting is one word with a byte for each of these. Seats are counted from the caller
# and skip those that are out, so that a baseline cannot tell two rounds of one setting apart.
SIZE, PLAYERS, DOGS, OPENER, LIFE_LEFT = range(5)
SETTING_BITS = 33
SEATING_BITS = 10


@dataclass(frozen=True)
class OneAmongOthers:
    """A baseline of one agent in the watched seat and another in the rest.

    It is the closest to a difference between two matches at the same table.
    """

    one: Agent
    others: Agent
    seat: int = 0

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        actions = np.empty(len(view), np.int64)
        its = view.seat == self.seat
        for agent, games in ((self.one, its), (self.others, ~its)):
            if games.any():
                actions[games] = agent.act(view[games], rng)
        return actions


class WatchedGames(NamedTuple):
    """Some deals, with a game for each rotation, and the seat whose luck is wanted."""

    seeds: Ints  # (games,)
    moves: Moves  # (games, moves), padded with -1
    seats: Ints  # (games,)


class Rounds(NamedTuple):
    """How the later rounds began, for one seat in each game: each is (games, rounds, ...)."""

    setting: Ints  # 0 for a round that the seat did not reach
    seating: Ints  # who is in and who calls, by the table's own numbers
    place: Ints  # of the seat, from the caller
    hands: Ints  # by place
    cut: Floats  # the chance to win that the cut for the call gave the seat, or took from it


def control_variates(
    rules: Rules,
    matches: Sequence[WatchedGames],
    signs: Ints,
    baselines: Sequence[Agent],
    rng: np.random.Generator,
) -> Floats:
    """(deals, sums, baselines + 1): the games won by luck, as each baseline and the cuts have it.

    The matches have played the same deals. `signs` (matches, sums) says how their seats' wins are
    to be added up.
    """
    players = rules.num_players
    deals = len(matches[0].seats) // players
    each = [_rounds_of(rules, games) for games in matches]
    rounds = Rounds(*map(np.stack, zip(*each, strict=True)))
    luck = np.zeros((deals, signs.shape[1], len(baselines) + 1))
    luck[..., -1] = rounds.cut.reshape(len(matches), deals, -1).sum(axis=2).T @ signs

    # Rotations and matches often reach the same round, which is then played again only once.
    reached = match, game, _ = np.nonzero(rounds.setting)
    deal = game // players
    setting = rounds.setting[reached]
    key = (deal << SEATING_BITS | rounds.seating[reached]) << SETTING_BITS | setting
    _, first, same = np.unique(key, return_index=True, return_inverse=True)
    deal = deal[first]
    setting = setting[first]
    hands = rounds.hands[reached][first]
    visits = np.zeros((len(first), players, len(matches)), np.int64)
    np.add.at(visits, (same, rounds.place[reached], match), 1)
    shares = visits @ signs

    def add(column: int, chosen: Ints, places: slice, agent: Agent) -> None:
        if len(chosen):
            kinds = setting[chosen]
            worths = _centred(_worths(rules, kinds, hands[chosen], agent, rng)[:, places], kinds)
            swings = np.einsum("rps,rp->rs", _centred(shares[chosen, places], kinds), worths)
            np.add.at(luck[..., column], deal[chosen], swings)

    # The worths of a round add up to 1, so equal shares in all its seats leave no luck.
    seated = np.arange(players) < byte_of(setting, PLAYERS)[:, None]
    uneven = np.flatnonzero(((shares != shares[:, :1]).any(axis=2) & seated).any(axis=1))
    for column, baseline in enumerate(baselines):
        if not isinstance(baseline, OneAmongOthers):
            add(column, uneven, slice(None), baseline)
            continue
        for place in range(players):
            visited = np.flatnonzero(shares[:, place].any(axis=1))
            add(column, visited, slice(place, place + 1), replace(baseline, seat=place))
    return luck


def _centred(values: Ints | Floats, setting: Ints) -> Floats:
    """Each round's values, less the mean of the rounds in its setting."""
    _, kind, counts = np.unique(setting, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(values[kind.argsort(kind="stable")], counts.cumsum() - counts)
    return np.asarray(values - (sums.T / counts).T[kind])


def _rounds_of(rules: Rules, games: WatchedGames) -> Rounds:
    shape = len(games.seats), rules.hand_size
    setting, seating, place = np.zeros((3, *shape), np.int64)
    hands = np.zeros((*shape, rules.num_players), np.int64)
    rounds = Rounds(setting, seating, place, hands, np.zeros(shape))
    run_per_game(_retrace, blank_rows(rules, shape[0]), *games, round_values(rules), *rounds)
    return rounds


def _retrace(
    state: Buffer,
    game: int,
    i: int,
    seeds: Buffer,
    moves: Buffer,
    seats: Buffer,
    values: Buffer,
    setting: Buffer,
    seating: Buffer,
    place: Buffer,
    hands: Buffer,
    cut: Buffer,
) -> None:
    """Make a game's moves again, and fill in its row of `Rounds`."""
    start_game(state, game, seeds[i])
    me = seats[i]
    for made in range(moves.shape[1]):  # it stops by itself where the seat's game does
        move(state, game, action_of(moves[i, made]))
        if state[game + at.TRICKS_LEFT]:
            continue
        tied = possible_callers(state, game)
        n = round_number(state, game)
        if not end_round(state, game) or not has(state[game + at.ALIVE], me):
            return
        next_round(state, game)

        alive = state[game + at.ALIVE]
        size = state[game + at.HAND_SIZE]
        seat = state[game + at.CALLER]
        takers = count(alive ^ state[game + at.DOGS])
        call_worth = (values[size, takers] * takers - 1) / (takers - 1)
        cut[i, n] = call_worth * ((seat == me) - has(tied, me) / count(tied))
        seating[i, n] = alive << 3 | seat
        word = size << 8 * SIZE | count(alive) << 8 * PLAYERS
        for turn in range(count(alive)):
            hands[i, n, turn] = state[game + at.HAND + seat]
            if seat == me:
                place[i, n] = turn
            word |= has(state[game + at.DOGS], seat) << turn << 8 * DOGS
            if seat == state[game + at.OPENER]:
                word |= turn << 8 * OPENER
            seat = first_from(alive, seat + 1)
        setting[i, n] = word | state[game + at.LIFE_LEFT] << 8 * LIFE_LEFT


def _worths(
    rules: Rules, setting: Ints, hands: Ints, baseline: Agent, rng: np.random.Generator
) -> Floats:
    """(rounds, players): each place's chance to win, once the baseline has played the round."""
    rows = blank_rows(rules, len(setting))
    NumpyBackend().run(_set_up, rows, setting, hands)
    batch = batch_of(rows, blank_log(rules, len(rows)), rules)
    return play_rounds(batch, baseline, rng, checked_values(None, rules))


def _set_up(state: Buffer, game: Int, i: Int, setting: Buffer, hands: Buffer) -> None:
    for place in range(hands.shape[1]):
        state[game + at.HAND + place] = hands[i, place]
    size = byte_of(setting[i], SIZE)
    alive = (1 << byte_of(setting[i], PLAYERS)) - 1
    opener = byte_of(setting[i], OPENER)
    dogs = byte_of(setting[i], DOGS)
    start = RoundSetting(size, alive, 0, opener, dogs, byte_of(setting[i], LIFE_LEFT))
    set_up_round(state, game, start, 0, NO_SUIT)

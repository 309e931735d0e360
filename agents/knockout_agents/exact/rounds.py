"""The rounds are games of their own, linked only by the setting that each hands on to the next.

So they are valued one at a time, from the one-card round up. The rules treat all seats alike, so
a round that seat 0 opens stands for the same round in every rotation of the table.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import TypeAlias

import numpy as np

from knockout_env import Rules
from knockout_env.core import (
    NO_SUIT,
    NOBODY,
    RANKS,
    RoundSetting,
    cards_held,
    end_round,
    give_call,
    lowest,
    possible_callers,
    prepare_game,
    set_up_round,
    setting_of,
    suppose_tricks,
)
from knockout_env.core import layout as at
from knockout_env.game import Floats, members
from knockout_env.game.rows import blank_row

Chances: TypeAlias = dict[RoundSetting, Floats]  # each seat's chance to win, from each setting


def won_by(seat: int) -> RoundSetting:
    """A round of no cards stands for a game that is over."""
    return RoundSetting(0, 1 << seat, seat, seat, 0, 0)


def final_chances(players: int) -> Chances:
    return {won_by(seat): np.eye(players)[seat] for seat in range(players)}


def first_round(rules: Rules) -> RoundSetting:
    row = blank_row(rules)
    prepare_game(row, 0, 0)
    return setting_of(row, 0)._replace(opener=0)


def rotations(round: RoundSetting, players: int) -> list[RoundSetting]:
    """The same round, with everyone moved on by no seat, by one seat, and so on."""

    def moved(seats: int, by: int) -> int:
        return sum(1 << (seat + by) % players for seat in members(seats))

    return [
        round._replace(
            alive=moved(round.alive, by),
            dogs=moved(round.dogs, by),
            caller=NOBODY if round.caller == NOBODY else (round.caller + by) % players,
            opener=(round.opener + by) % players,
        )
        for by in range(players)
    ]


def rounds_of(rules: Rules) -> list[RoundSetting]:
    """All that can arise with seat 0 as the opener, from the last to the first."""
    found = [first_round(rules)]
    for round in found:
        for following in sequels(rules, round):
            later = [rotations(one, rules.num_players)[-one.opener] for one in following]
            found += {one for one in later if one.hand_size} - set(found)
    return sorted(found)


def turned_up_clubs(rules: Rules, round: RoundSetting) -> list[int]:
    """Each club that may be turned up, as a set; or the empty set, if trumps are called.

    The rules treat the suits alike, so a tree for a club serves for its rank in all four.
    """
    ranks = range(RANKS - rules.ranks, RANKS)
    return [1 << rank for rank in ranks] if round.caller == NOBODY else [0]


def start_row(
    rules: Rules, round: RoundSetting, turned_up: int = 0, hands: Sequence[int] = ()
) -> list[int]:
    """The start of the round. Without hands, it is as an onlooker sees it."""
    row = blank_row(rules)
    row[at.HAND : at.HAND + len(hands)] = hands
    set_up_round(row, 0, round, turned_up, lowest(turned_up) // RANKS if turned_up else NO_SUIT)
    return row


def scores_of(rules: Rules, round: RoundSetting) -> list[int]:
    """Each way to share the tricks, with a byte for each seat. Every rotation has one order."""
    row = start_row(rules, round)
    players = rules.num_players
    seats = [(round.opener + n) % players for n in range(players)]
    return [
        sum(taken << 8 * seat for seat, taken in zip(seats, tricks, strict=True))
        for tricks in product(*(range(cards_held(row, 0, seat) + 1) for seat in seats))
        if sum(tricks) == round.hand_size
    ]


@lru_cache(maxsize=1024)
def sequels(rules: Rules, round: RoundSetting) -> list[list[RoundSetting]]:
    """For each score, what may follow it, each as likely."""
    found = []
    for score in scores_of(rules, round):
        row = start_row(rules, round)
        suppose_tricks(row, 0, score)
        if end_round(row, 0):
            callers = members(possible_callers(row, 0))
            found.append([_with_caller(row.copy(), caller) for caller in callers])
        else:
            found.append([won_by(row[at.TURN])])
    return found


def _with_caller(row: list[int], caller: int) -> RoundSetting:
    give_call(row, 0, caller)
    return setting_of(row, 0)


def stakes(rules: Rules, round: RoundSetting, later: Mapping[RoundSetting, Floats]) -> Floats:
    """(seats from the opener, scores): each one's chance to win, given those of later rounds."""
    by_score = [np.mean([later[one] for one in some], axis=0) for some in sequels(rules, round)]
    return np.roll(np.transpose(by_score), -round.opener, axis=0)

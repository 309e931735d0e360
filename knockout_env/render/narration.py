"""A game in plain sentences, for someone who may be new to tricks and trumps."""

from collections.abc import Iterator, Sequence

from ..core import (
    CALL,
    KNOCK,
    NO_SUIT,
    RANKS,
    byte_of,
    end_round,
    has,
    move,
    possible_callers,
    round_number,
)
from ..core import layout as at
from ..formats.mistakes import Mistake
from ..game.notation import SUIT_NAMES, members, pretty
from ..game.single import Game, Row
from ..util.checks import listed
from .phrases import YOU, counted, mid_sentence, short_deck, told_apart
from .scene import finished_trick


def tell_game(game: Game, names: Sequence[str]) -> Iterator[str]:
    names = told_apart(names)
    for deal, moves in zip(game.deals, game.moves, strict=True):
        if deal is not game.deals[0]:
            yield ""
        yield from tell_deal(deal, names)
        for seat in members(deal[at.ALIVE]):
            yield f"  {names[seat]}: {' '.join(map(pretty, members(deal[at.HAND + seat])))}"
        row = deal.copy()
        for action in moves:
            yield from tell_move(row, action, names)
            move(row, 0, action)
    yield from tell_stop(game, names)


def tell_deal(row: Row, names: Sequence[str]) -> list[str]:
    dealt = [f"{counted(row[at.HAND_SIZE], 'card')} each", *short_deck(row[at.RANKS_KEPT])]
    lines = [f"Round {round_number(row, 0)}: {', from '.join(dealt)}."]
    for card in members(row[at.TURNED_UP]):
        lines.append(f"{pretty(card)} is turned up, so {SUIT_NAMES[card // RANKS]} are trumps.")
    if row[at.TRUMP] == NO_SUIT:
        caller = names[row[at.CALLER]]
        lines.append(f"{caller} {_verb(caller, 'get', 'gets')} to name trumps.")
    elif not row[at.TURNED_UP]:
        lines.append(f"{SUIT_NAMES[row[at.TRUMP]].capitalize()} are trumps.")
    return lines


def tell_move(row: Row, action: int, names: Sequence[str]) -> list[str]:
    """A move, and the end of the trick, the round and the game if it brings them about."""
    lines = tell_play(row, action, names)
    after = list(row)
    move(after, 0, action)
    if after[at.TRICKS_LEFT] > 0:
        return lines
    tally = ", ".join(
        f"{mid_sentence(names[seat])} {byte_of(after[at.TRICKS], seat)}"
        for seat in members(after[at.ALIVE])
    )
    return [*lines, f"The round is over. Tricks: {tally}.", *tell_round_end(after, names)]


def tell_play(row: Row, action: int, names: Sequence[str]) -> list[str]:
    """A move, and who takes the trick if it completes one."""
    mover = names[row[at.TURN]]
    lines = [f"{mover} {_deed(row, action, mover)}."]
    if finished := finished_trick(row, action):
        trick, seat = finished
        taker = names[seat]
        card = trick[seat]
        suit = card // RANKS
        best = "trump" if suit == row[at.TRUMP] else SUIT_NAMES[suit][:-1]
        alone = sum(other // RANKS == suit for other in trick.values()) == 1
        why = f"the {'only' if alone else 'highest'} {best} played"
        takes = _verb(taker, "take", "takes")
        lines.append(f"{taker} {takes} the trick with {pretty(card)}, {why}.")
    return lines


def tell_round_end(row: Row, names: Sequence[str]) -> list[str]:
    """What follows from a round's tricks. `row` is the state just after the last one."""
    lines = []
    after = list(row)
    goes_on = end_round(after, 0)
    first, *tied = (names[seat] for seat in members(possible_callers(row, 0)))
    for seat in members(row[at.ALIVE]):
        name = names[seat]
        if not has(after[at.ALIVE], seat):
            lines.append(f"{name} took no trick and {_verb(name, 'are', 'is')} knocked out.")
        elif has(after[at.DOGS], seat):
            gets = _verb(name, "get", "gets")
            lines.append(f"{name} took no trick, but {gets} a dog's life: one card next round.")
    if not goes_on:
        lines.append(f"{first} took every trick and {_verb(first, 'win', 'wins')} the game!")
    elif tied:
        callers = listed([first, *map(mid_sentence, tied)], "and")
        lines.append(f"{callers} tie for most tricks, and cut the cards to settle it.")
    else:
        lines.append(f"{first} took the most tricks.")
    return lines


def tell_stop(game: Game, names: Sequence[str]) -> list[str]:
    """Why there are no more moves, if the last one did not end the game."""
    if game.forfeited_by is None:
        return [] if game.over else ["The record stops here. The game is not finished."]
    lines = [f"{names[game.forfeited_by]} made an illegal move, which forfeits the game."]
    if game.winner is not None:
        winner = names[game.winner]
        lines.append(f"{winner} {_verb(winner, 'win', 'wins')}, as the only player left.")
    return lines


def tell_mistake(mistake: Mistake, names: Sequence[str]) -> list[str]:
    mover = names[mistake.position.turn]
    deed = _deed(mistake.position.row, mistake.plays, mover)
    if mistake.better == KNOCK:
        instead = "knocking"
    elif mistake.better >= CALL:
        instead = f"naming {pretty(mistake.better)}"
    else:
        instead = pretty(mistake.better)
    cost = cost_in_words(mistake)
    return [
        f"{mover} {deed}, but {instead} is better.",
        f"That costs {cost} of the chance to win, over all the hands that the others might hold.",
    ]


def cost_in_words(mistake: Mistake) -> str:
    cost = f"{_points(mistake.costs)} points"
    if mistake.ci95:
        low, high = map(_points, mistake.ci95)
        return f"{cost} (95% interval {low} to {high})"
    return cost if mistake.exact else f"an estimated {cost}"


def _points(share: float) -> str:
    """A sure cost must not round to nothing."""
    size = 100 * share
    return f"{size:.2f}" if 0 < size < 0.095 else f"{size:.1f}"


def _verb(subject: str, for_you: str, for_others: str) -> str:
    return for_you if subject == YOU else for_others


def _deed(row: Row, action: int, mover: str) -> str:
    if action == KNOCK:
        knocks = _verb(mover, "knock, and keep", "knocks, and keeps")
        return f"{knocks} the card for a later trick"
    if action >= CALL:
        return f"{_verb(mover, 'name', 'names')} {pretty(action)} as trumps"
    led = row[at.LED]
    suit = action // RANKS
    card = pretty(action)
    if led == NO_SUIT:
        return f"{_verb(mover, 'lead', 'leads')} {card}"
    plays = _verb(mover, "play", "plays")
    if suit == led:
        return f"{plays} {card}"
    void = f"{_verb(mover, 'have', 'has')} no {SUIT_NAMES[led]}"
    if suit == row[at.TRUMP]:
        return f"{void} and {plays} a trump, {card}"
    return f"{void} and {_verb(mover, 'throw', 'throws')} away {card}"

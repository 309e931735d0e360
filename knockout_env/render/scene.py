"""What is to be seen at the table. Every renderer draws from this, so none can show more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core import CALL, KNOCK, NO_SUIT, NOBODY, byte_of, count, has, round_number
from ..core import layout as at
from ..game.notation import members
from ..game.single import Game, Row, default_names, trick_on_table
from .phrases import mid_sentence

Trick = tuple[dict[int, int], int]  # each seat's card or knock, and the taker


@dataclass(frozen=True)
class Seat:
    name: str
    hand: list[int | None]  # None for a card that is face down
    tricks: int
    note: str  # "caller", "dog", "out in round 2", "winner" or nothing
    out: bool
    on_turn: bool
    played: int | None  # its card in the trick on show, or KNOCK
    winning: bool


@dataclass(frozen=True)
class Scene:
    round: int
    ranks: int  # of each suit in the deck
    trump: int | None
    turned_up: int | None
    seats: list[Seat]
    nearest: int  # the seat that the table is seen from
    trick_order: list[int]  # the seats that have played to the trick on show
    trick_is_over: bool  # an empty table shows the last trick, or its last card would go unseen
    status: str


def finished_trick(row: Row, action: int) -> Trick | None:
    """The whole trick and its taker, if this move completes one."""
    if CALL <= action < KNOCK or count(row[at.WAITING]) > 1:
        return None
    taker = row[at.TURN] if has(row[at.BEATERS], action) else row[at.WINNING]
    return trick_on_table(row) | {row[at.TURN]: action}, taker


def tricks_so_far(game: Game) -> list[Trick]:
    """This round's, and last the one on the table, which NOBODY has taken yet."""
    finished = (finished_trick(row, action) for row, action in game.history(-1))
    return [*filter(None, finished), (trick_on_table(game.row), NOBODY)]


def scene_of(game: Game, seat: int | None, names: Sequence[str] | None = None) -> Scene:
    """The table from one seat, or with `seat=None` with every hand open."""
    names = names or default_names(game.rules.num_players)
    if game.forfeited_by is not None:
        status = f"Forfeited by {mid_sentence(names[game.forfeited_by])}"
        if game.winner is not None:
            status += f", and won by {mid_sentence(names[game.winner])}"
        # A forfeit leaves nobody waiting to play, which would make the dogs seem to have knocked.
        row = list(game.row)
        row[at.WAITING] = game.after(game.length).row[at.WAITING]
        return replace(scene_at(row, None, seat, names), status=status)
    latest_round = -1 if game.moves[-1] else -2  # with a move in it
    moves = list(game.history(latest_round))
    last_trick = finished_trick(*moves[-1]) if moves else None
    return scene_at(game.row, last_trick, seat, names)


def scene_at(row: Row, last: Trick | None, seat: int | None, names: Sequence[str]) -> Scene:
    """The table in any state, even between two rounds. `last` is a trick that was just taken."""
    trick, winning = last or (trick_on_table(row), row[at.WINNING])
    seats = [
        Seat(
            name=name,
            hand=[card if seat in (None, n) else None for card in members(row[at.HAND + n])],
            tricks=byte_of(row[at.TRICKS], n),
            note=_note(row, n),
            out=not has(row[at.ALIVE], n),
            on_turn=n == row[at.TURN] and row[at.TRICKS_LEFT] > 0,
            played=trick.get(n),
            winning=n == winning,
        )
        for n, name in enumerate(names)
    ]
    return Scene(
        round=round_number(row, 0),
        ranks=row[at.RANKS_KEPT],
        trump=None if row[at.TRUMP] == NO_SUIT else row[at.TRUMP],
        turned_up=next(members(row[at.TURNED_UP]), None),
        seats=seats,
        nearest=seat or 0,
        trick_order=list(trick),
        trick_is_over=last is not None,
        status=_status(row, names),
    )


def _note(row: Row, seat: int) -> str:
    if not has(row[at.ALIVE], seat):
        out_in = byte_of(row[at.OUT_IN], seat)
        return f"out in round {out_in}" if out_in else "out"
    if count(row[at.ALIVE]) == 1:
        return "winner"
    if has(row[at.DOGS], seat):
        return "dog"
    return "caller" if row[at.CALLER] == seat else ""


def _status(row: Row, names: Sequence[str]) -> str:
    if count(row[at.ALIVE]) == 1:
        return f"Won by {mid_sentence(names[row[at.TURN]])}"
    if row[at.TRICKS_LEFT] == 0:
        return f"End of round {round_number(row, 0)}"
    mover = names[row[at.TURN]]
    if row[at.TRUMP] == NO_SUIT:
        return f"{mover} to name trumps"
    return f"{mover} to play" if row[at.TRICK] else f"{mover} to lead"

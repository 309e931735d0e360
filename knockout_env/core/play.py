"""The rules of Knock-Out Whist, written once for every backend and for search.

Everyone is dealt seven cards, and a turned-up card sets trumps. Follow suit if you can. The
highest trump takes the trick, or else the highest card of the suit led, and the taker leads next.
Whoever ends a round without a trick is knocked out. The rest are dealt one card fewer, and the
player who took most tricks names trumps and leads. The last player left wins.

`game` is one game or an array of games (see `layout` and `ops`). Actions must be legal.
"""

from typing import NamedTuple

from . import layout as at
from .bits import (
    ALL_CALLS,
    ALL_CARDS,
    CALL,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    NOBODY,
    byte_of,
    first_from,
    has,
    higher_cards,
    nth,
    ones_for,
    seats_whose_byte_is,
    suit_cards,
    suit_of,
)
from .chance import CUT, FIRST_DEAL, below, deal, draw
from .ops import Bool, Buffer, Cards, Int, Seats, count, lowest, only_if, select, some, those

# The trick


def legal_cards(hand: Cards, led: Int) -> Cards:
    """Follow suit if you can; otherwise anything goes."""
    following = hand & suit_cards(led)
    return select(following != 0, following, hand)


def cards_that_beat(card: Int, trump: Int) -> Cards:
    """Higher cards of its suit, and all the trumps unless it is one itself."""
    return higher_cards(card) | only_if(suit_of(card) != trump, suit_cards(trump))


def move(state: Buffer, game: Int, action: Int) -> None:
    """The seat on turn acts. After a round's last card, `end_round` is due."""
    plays = action < CALL
    speaks = action >= CALL
    if some(plays):
        play_card(state, those(game, plays), those(action, plays))
    if some(speaks):
        call_or_knock(state, those(game, speaks), those(action, speaks))

    complete = state[game + at.WAITING] == 0
    if some(complete):
        take_trick(state, those(game, complete))
    offer_turn(state, game)


def play_card(state: Buffer, game: Int, card: Int) -> None:
    seat = state[game + at.TURN]
    suit = suit_of(card)
    bit = 1 << card
    state[game + at.HAND + seat] ^= bit
    state[game + at.PLAYED + seat] |= bit
    state[game + at.TRICK] |= bit
    state[game + at.WAITING] ^= 1 << seat

    led = state[game + at.LED]
    led = select(led == NO_SUIT, suit, led)
    state[game + at.LED] = led
    state[game + at.VOIDS] |= (suit != led) << 4 * seat + led

    beaters = state[game + at.BEATERS]
    wins = beaters & bit != 0
    state[game + at.WINNING] = select(wins, seat, state[game + at.WINNING])
    state[game + at.BEATERS] = select(wins, cards_that_beat(card, state[game + at.TRUMP]), beaters)


def call_or_knock(state: Buffer, game: Int, action: Int) -> None:
    calls = action < KNOCK
    knocks = action == KNOCK
    if some(calls):
        state[those(game, calls) + at.TRUMP] = those(action, calls) - CALL
    if some(knocks):
        knock(state, those(game, knocks))


def knock(state: Buffer, game: Int) -> None:
    """A dog keeps its card for a later trick. If it was on lead, the lead passes to its left."""
    state[game + at.WAITING] ^= 1 << state[game + at.TURN]
    on_lead = state[game + at.TRICK] == 0
    if some(on_lead):
        game = those(game, on_lead)
        state[game + at.LEADER] = first_from(state[game + at.WAITING], state[game + at.LEADER])


def take_trick(state: Buffer, game: Int) -> None:
    taker = state[game + at.WINNING]
    tricks = state[game + at.TRICKS] + (1 << 8 * taker)
    state[game + at.TRICKS] = tricks
    state[game + at.MOST_TRICKS] += byte_of(tricks, taker) > state[game + at.MOST_TRICKS]
    state[game + at.TRICKS_LEFT] -= 1
    start_trick(state, game, taker)


def start_trick(state: Buffer, game: Int, leader: Int) -> None:
    """Clear the table. A dog whose card is gone is skipped, even if it took the last trick."""
    playing = state[game + at.ALIVE]
    dogs = state[game + at.DOGS]
    if some(dogs != 0):
        for seat in range(MAX_SEATS):
            has_played = state[game + at.PLAYED + seat] != 0
            playing = playing & ~(dogs & only_if(has_played, 1 << seat))
        leader = first_from(playing, leader)
    state[game + at.WAITING] = playing
    state[game + at.LEADER] = leader
    state[game + at.LED] = NO_SUIT
    state[game + at.TRICK] = 0
    state[game + at.BEATERS] = ALL_CARDS
    state[game + at.WINNING] = NOBODY


def offer_turn(state: Buffer, game: Int) -> None:
    """Play goes clockwise from the leader. A dog may knock until the last trick."""
    seat = first_from(state[game + at.WAITING], state[game + at.LEADER])
    legal = legal_cards(state[game + at.HAND + seat], state[game + at.LED])
    dogs = state[game + at.DOGS]
    if some(dogs != 0):
        may_knock = has(dogs, seat) & (state[game + at.TRICKS_LEFT] > 1)
        legal = legal | may_knock << KNOCK
    state[game + at.TURN] = seat
    state[game + at.LEGAL] = legal


# The round


class RoundSetting(NamedTuple):
    """All that a round inherits from the game so far."""

    hand_size: Int
    alive: Seats
    caller: Int  # NOBODY in round 1
    opener: Int
    dogs: Seats
    life_left: Int


def setting_of(state: Buffer, game: Int) -> RoundSetting:
    return RoundSetting(
        state[game + at.HAND_SIZE],
        state[game + at.ALIVE],
        state[game + at.CALLER],
        state[game + at.OPENER],
        state[game + at.DOGS],
        state[game + at.LIFE_LEFT],
    )


def set_up_round(
    state: Buffer, game: Int, setting: RoundSetting, turned_up: Cards, trump: Int
) -> None:
    """Begin a round that no play has led to, with the hands that are there."""
    state[game + at.HAND_SIZE] = setting.hand_size
    state[game + at.ALIVE] = setting.alive
    state[game + at.CALLER] = setting.caller
    state[game + at.OPENER] = setting.opener
    state[game + at.DOGS] = setting.dogs
    state[game + at.LIFE_LEFT] = setting.life_left
    state[game + at.TURNED_UP] = turned_up
    state[game + at.FIRST_TURNED_UP] |= turned_up
    start_round(state, game, trump)


def start_round(state: Buffer, game: Int, trump: Int) -> None:
    """Begin play with the hands as dealt. With NO_SUIT for trumps, the caller acts first."""
    state[game + at.TRUMP] = trump
    state[game + at.TRICKS_LEFT] = state[game + at.HAND_SIZE]
    for column in (at.TRICKS, at.MOST_TRICKS, at.VOIDS):
        state[game + column] = 0
    for column in range(at.PLAYED, at.PLAYED + MAX_SEATS):
        state[game + column] = 0
    start_trick(state, game, state[game + at.OPENER])
    offer_turn(state, game)

    if some(trump == NO_SUIT):
        calling = those(game, trump == NO_SUIT)
        state[calling + at.TURN] = state[calling + at.CALLER]
        state[calling + at.LEGAL] = ALL_CALLS


def round_number(state: Buffer, game: Int) -> Int:
    return state[game + at.FIRST_HAND_SIZE] - state[game + at.HAND_SIZE] + 1


def seats_with(state: Buffer, game: Int, tricks: Int) -> Seats:
    """Those still in who have taken exactly this many tricks."""
    return seats_whose_byte_is(state[game + at.TRICKS], tricks) & state[game + at.ALIVE]


def suppose_tricks(state: Buffer, game: int, tricks: int) -> None:
    """Give one game another score, with a byte for each seat, to see what would follow from it."""
    most = 0
    for seat in range(MAX_SEATS):
        most = max(most, byte_of(tricks, seat))
    state[game + at.TRICKS] = tricks
    state[game + at.MOST_TRICKS] = most


def safe_seats(state: Buffer, game: Int) -> Seats:
    """Those who have earned a hand in the next round: everyone with a trick."""
    return state[game + at.ALIVE] ^ seats_with(state, game, 0)


def round_result(state: Buffer, game: Int) -> tuple[Seats, Seats, Bool]:
    """After the last trick: who is safe, who stays in as a dog, and whether the game goes on.

    A player who alone is safe has won. Otherwise the first to fail get the dog's life, if any.
    """
    safe = safe_seats(state, game)
    goes_on = safe & safe - 1 != 0
    failed = state[game + at.ALIVE] ^ safe
    dogs = only_if(goes_on & (state[game + at.LIFE_LEFT] == 1), failed)
    return safe, dogs, goes_on


def end_round(state: Buffer, game: Int) -> Bool:
    """Knock out those who failed, and return whether the game goes on."""
    safe, dogs, goes_on = round_result(state, game)
    state[game + at.DOGS] = dogs
    state[game + at.LIFE_LEFT] = only_if(dogs == 0, state[game + at.LIFE_LEFT])
    knock_out(state, game, state[game + at.ALIVE] ^ safe ^ dogs)

    won = goes_on == 0
    if some(won):
        end_game(state, those(game, won))
    return goes_on


def knock_out(state: Buffer, game: Int, seats: Seats) -> None:
    state[game + at.OUT_IN] += ones_for(seats) * round_number(state, game)
    state[game + at.ALIVE] ^= seats


def possible_callers(state: Buffer, game: Int) -> Seats:
    """Most tricks earns the call."""
    return seats_with(state, game, state[game + at.MOST_TRICKS])


def cut_for_caller(state: Buffer, game: Int) -> Int:
    """A fair cut settles a tie."""
    tied = possible_callers(state, game)
    key = draw(state[game + at.SEED], CUT)
    return nth(tied, below(count(tied), key, state[game + at.HAND_SIZE]))


def next_opener(state: Buffer, game: Int, caller: Int) -> Int:
    """The caller leads; or by house rule the deal moves on, and the dealer's left leads."""
    alive = state[game + at.ALIVE]
    dealer = first_from(alive, state[game + at.OPENER])  # the opener sat on the last dealer's left
    return select(state[game + at.DEALER_LEFT_LEADS] == 1, first_from(alive, dealer + 1), caller)


def give_call(state: Buffer, game: Int, caller: Int) -> None:
    """After `end_round`, go on to the next round with this caller. `deal_round` is then due."""
    state[game + at.OPENER] = next_opener(state, game, caller)
    state[game + at.CALLER] = caller
    state[game + at.HAND_SIZE] -= 1


def prepare_round(state: Buffer, game: Int) -> None:
    give_call(state, game, cut_for_caller(state, game))


def open_round(state: Buffer, game: Int, top: Int) -> None:
    """Begin play after a deal. With nobody to call, the stock's top card is turned up as trumps."""
    turn_up = state[game + at.CALLER] == NOBODY
    state[game + at.TURNED_UP] = only_if(turn_up, 1 << top)
    state[game + at.FIRST_TURNED_UP] |= state[game + at.TURNED_UP]
    start_round(state, game, select(turn_up, suit_of(top), NO_SUIT))


def deal_round(state: Buffer, game: Int) -> None:
    open_round(state, game, deal(state, game))


# The game


def is_over(state: Buffer, game: Int) -> Bool:
    return state[game + at.WAITING] == 0


def prepare_game(state: Buffer, game: Int, seed: Int) -> None:
    """Seat everyone and draw the first dealer. `deal_round` is then due."""
    players = state[game + at.NUM_PLAYERS]
    state[game + at.SEED] = seed
    state[game + at.ALIVE] = (1 << players) - 1
    for column in (at.DOGS, at.OUT_IN, at.FIRST_TURNED_UP, at.MOVES, at.ORIGIN):
        state[game + column] = 0
    state[game + at.LIFE_LEFT] = state[game + at.DOGS_LIFE]
    state[game + at.HAND_SIZE] = state[game + at.FIRST_HAND_SIZE]
    state[game + at.CALLER] = NOBODY
    dealer = below(players, seed, FIRST_DEAL)
    state[game + at.OPENER] = (dealer + 1) % players


def start_game(state: Buffer, game: Int, seed: Int) -> None:
    prepare_game(state, game, seed)
    deal_round(state, game)


def next_round(state: Buffer, game: Int) -> None:
    prepare_round(state, game)
    deal_round(state, game)


def play_on(state: Buffer, game: int, action: int) -> Int:
    """A move in one game, and the next deal if it is due. Returns what it added to TRICKS."""
    before = state[game + at.TRICKS]
    move(state, game, action)
    taken = state[game + at.TRICKS] - before
    if state[game + at.TRICKS_LEFT] == 0 and end_round(state, game):
        next_round(state, game)
    return taken


def forfeit(state: Buffer, game: Int) -> None:
    """The seat on turn is knocked out, and the game stops there."""
    knock_out(state, game, 1 << state[game + at.TURN])
    end_game(state, game)


def end_game(state: Buffer, game: Int) -> None:
    for column in (at.LEGAL, at.WAITING, at.TRICKS_LEFT):
        state[game + column] = 0
    state[game + at.TURN] = lowest(state[game + at.ALIVE])

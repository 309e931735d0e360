"""Cards, seats and actions as bits."""

from .ops import Cards, Int, Seats, lowest, scratch, times

RANKS = 13
SUITS = 4
DECK = 52
MAX_SEATS = 7

CALL = 52  # actions below this play a card; CALL + suit names trumps
KNOCK = 56

NO_SUIT = 4
NOBODY = 7

ALL_CARDS = (1 << DECK) - 1
ALL_CALLS = 0b1111 << CALL
ONE_SUIT = (1 << RANKS) - 1
TWOS = sum(1 << RANKS * suit for suit in range(SUITS))

_LOW_BITS = 0x01010101010101  # of a word with a byte for each seat
_SUIT_OUT = sum(1 << (RANKS - 1) * suit for suit in range(SUITS))
_FAN_OUT = sum(1 << 7 * seat for seat in range(MAX_SEATS))


def has(members: Int, member: Int) -> Int:
    """1 if the set holds the member, and 0 if not."""
    return members >> member & 1


def nth(members: Int, n: Int) -> Int:
    """The member that has `n` members below it."""
    if type(members) is int:
        return nth_of_one(members, n)
    for passed in range(n.max(initial=0)):
        members = members & members - (n > passed)  # drops the lowest, where any are yet to pass
    return lowest(members)


def nth_of_one(members: int, n: int) -> Int:
    """`nth` of a single set. Up to a hand of seven, there is no branch to mispredict."""
    while n > 6:
        members &= members - 1
        n -= 1
    rests = scratch()
    for passed in range(7):
        rests[passed] = members
        members &= members - 1
    return lowest(rests[n])


def suit_of(card: Int) -> Int:
    """`card // RANKS`, without a division."""
    return card * 5 >> 6


def suit_cards(suit: Int) -> Cards:
    """The cards of a suit. NO_SUIT gives bits that no hand holds."""
    return ONE_SUIT << RANKS * suit


def cards_of_suits(suits: Int) -> Cards:
    """All the cards of a set of suits. One product moves each suit's bit to its lowest card."""
    return (suits * _SUIT_OUT & TWOS) * ONE_SUIT


def deck_cards(ranks: Int) -> Cards:
    """The deck that keeps the top `ranks` of each suit."""
    return (ONE_SUIT & -(1 << RANKS - ranks)) * TWOS


def higher_cards(card: Int) -> Cards:
    """The cards above this one in its suit."""
    return suit_cards(suit_of(card)) & -(2 << card)


def first_from(seats: Seats, seat: Int) -> Int:
    """The first of `seats` going clockwise, starting with `seat` itself."""
    return (seat + lowest((seats | seats << 8) >> seat)) & 7


def byte_of(word: Int, seat: Int) -> Int:
    """A seat's number, in a word that keeps a byte for each seat."""
    return word >> 8 * seat & 0xFF


def ones_for(seats: Seats) -> Int:
    """The word whose byte is 1 for each of these seats."""
    return seats * _FAN_OUT & _LOW_BITS


def seats_whose_byte_is(word: Int, value: Int) -> Seats:
    """All seven bytes are compared at once, and one product gathers the answers."""
    differs = (word ^ value * _LOW_BITS) + 0x7F * _LOW_BITS >> 7
    return times(~differs & _LOW_BITS, _FAN_OUT) >> 42 & 127


def ranks_in(cards: Cards) -> Int:
    return (cards | cards >> RANKS | cards >> 2 * RANKS | cards >> 3 * RANKS) & ONE_SUIT

"""Cards, seats and actions as bits."""

from .ops import Cards, Int, Seats, lowest, some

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


def has(members: Int, member: Int) -> Int:
    """1 if the set holds the member, and 0 if not."""
    return members >> member & 1


def nth(members: Int, n: Int) -> Int:
    """The member that has `n` members below it."""
    while some(n > 0):
        members = members & (members - (n > 0))
        n = n - 1
    return lowest(members)


def suit_cards(suit: Int) -> Cards:
    """The cards of a suit. NO_SUIT gives bits that no hand holds."""
    return ONE_SUIT << RANKS * suit


def higher_cards(card: Int) -> Cards:
    """The cards above this one in its suit."""
    return suit_cards(card // RANKS) & -(2 << card)


def first_from(seats: Seats, seat: Int) -> Int:
    """The first of `seats` going clockwise, starting with `seat` itself."""
    return (seat + lowest((seats | seats << 8) >> seat)) & 7


def byte_of(word: Int, seat: Int) -> Int:
    """A seat's number, in a word that keeps a byte for each seat."""
    return word >> 8 * seat & 0xFF

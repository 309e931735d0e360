"""Which games are small enough to be walked in full."""

from math import perm

from knockout_env import Rules
from knockout_env.core import RANKS, SUITS
from knockout_env.game import brief, largest_hand
from knockout_env.util import listed, show

MAX_SIZE = 400_000_000
# The trees assume that seats and suits are alike, and that `legal_cards` says what may be played.
CHECKED_FOR = "num_players", "hand_size", "ranks", "lead", "dogs_life"


def size_of(players: int, ranks: int, hand_size: int) -> int:
    """The ways to deal round 1 card by card, which are also the most ways that it can be played."""
    return perm(SUITS * ranks, players * hand_size + 1)


def largest_games(players: int) -> dict[int, int]:
    """The most ranks for each hand size. With one card nobody has a choice, so any deck will do."""
    return {1: RANKS} | {
        hand_size: ranks
        for hand_size in range(2, RANKS + 1)
        for ranks in range(2, RANKS + 1)
        if hand_size <= largest_hand(players, ranks)
        and size_of(players, ranks, hand_size) <= MAX_SIZE
    }


def check_solvable(rules: Rules) -> None:
    """Raise a ValueError that names what would work, unless exact methods can take this game."""
    if not isinstance(rules, Rules):
        raise ValueError(
            f"rules must be as in Rules(num_players=2, ranks=4, hand_size=3), not {show(rules)}"
        )
    for name in brief(rules).keys() - CHECKED_FOR:
        raise ValueError(f"exact methods cannot take the house rule {name}")
    players = rules.num_players
    largest = largest_games(rules.num_players)
    if rules.ranks > largest.get(rules.hand_size, 0):
        size = size_of(players, rules.ranks, rules.hand_size)
        hands = {ranks: hand_size for hand_size, ranks in largest.items()}
        games = listed(f"ranks={ranks} with hand_size={hand}" for ranks, hand in hands.items())
        raise ValueError(
            f"exact methods cannot take a game as large as ranks={rules.ranks}, "
            f"hand_size={rules.hand_size} with {players} players: its cards can be dealt in "
            f"{format(size, ',' if size < 10**15 else '.1e')} orders, and the limit is "
            f"{MAX_SIZE:,}. With {players} players they work up to {games}"
        )

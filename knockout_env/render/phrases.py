"""Names, counts and rules in words."""

from collections.abc import Sequence

from ..core import RANKS, SUITS
from ..game.notation import RANK_LETTERS, SUIT_NAMES, SUIT_SYMBOLS
from ..game.rules import Rules

YOU = "You"  # the name of the person at the table


def counted(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def mid_sentence(name: str) -> str:
    return "you" if name == YOU else name


def told_apart(names: Sequence[str]) -> list[str]:
    """Names that are blank, or that another seat shares, get their seat's number."""
    plain = [" ".join(name.split()) for name in names]
    numbered = [
        f"{name} in seat {seat}" if name.endswith(")") else f"{name or 'player'} (seat {seat})"
        for seat, name in enumerate(plain)
    ]
    apart = [
        name if name and plain.count(name) == 1 else numbered[seat]
        for seat, name in enumerate(plain)
    ]
    return apart if len(set(apart)) == len(apart) else numbered


def trumps_in_words(trump: int | None) -> str:
    return "to be named" if trump is None else f"{SUIT_SYMBOLS[trump]} {SUIT_NAMES[trump]}"


def short_deck(ranks: int) -> list[str]:
    """A phrase for the deck, unless it is the whole one."""
    if ranks == RANKS:
        return []
    lowest = RANK_LETTERS[-ranks].replace("T", "10")
    return [f"a short deck of {SUITS * ranks} cards ({lowest} to A)"]


def rules_in_words(rules: Rules) -> str:
    """The table size, and the house rules that are not at their defaults."""
    phrases = [counted(rules.num_players, "player"), *short_deck(rules.ranks)]
    if rules.hand_size != Rules.hand_size:
        phrases.append(f"{counted(rules.hand_size, 'card')} each in round 1")
    if rules.lead == "dealer_left":
        phrases.append("the dealer's left leads")
    chosen = (name for name, value in vars(rules).items() if value is True)
    phrases += [name.replace("_", " ").replace("dogs life", "a dog's life") for name in chosen]
    return ", ".join(phrases)

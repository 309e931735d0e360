"""The rules that a run trains on: its own, and those that the entries of its `mix` add.

An entry changes `players` or some house rules, each to one value or to a list. It stands for every
combination of those that can be dealt.
"""

from itertools import product
from typing import Any, NamedTuple

from knockout_env import Rules
from knockout_env.game import HOUSE_RULES, largest_hand
from knockout_env.util import blamed_on, is_list, known_names, number

from .settings import Given, Settings

MAX_ENTRIES = 64


class Variant(NamedTuple):
    share: float  # of the games; the run's own rules have 1
    by_players: dict[int, list[Rules]]


def variants_of(settings: Settings) -> list[Variant]:
    """The run's own rules come first."""
    if len(settings.mix) > MAX_ENTRIES:
        raise ValueError(f"mix has {len(settings.mix)} entries, past the limit of {MAX_ENTRIES}")
    variants = [Variant(1.0, {size: [settings.rules(size)] for size in settings.players})]
    for place, entry in enumerate(settings.mix, 1):
        with blamed_on(f"entry {place} of mix"):
            variants.append(_variant(entry, settings))
    return variants


def every_table(variants: list[Variant]) -> list[Rules]:
    found = (rules for one in variants for some in one.by_players.values() for rules in some)
    return list(dict.fromkeys(found))


def _variant(entry: Given, settings: Settings) -> Variant:
    known_names("key", entry, ["share", "players", *HOUSE_RULES])
    share = number("share", entry.get("share", 1), 0.001, 1000)
    given = {"players": settings.players} | settings.house_rules | entry
    choices = {name: _checked(name, given[name]) for name in HOUSE_RULES}

    by_players: dict[int, list[Rules]] = {}
    for players in _checked("num_players", given["players"]):
        for values in product(*choices.values()):
            rules = dict(zip(choices, values, strict=True))
            largest = largest_hand(players, rules["ranks"])
            if "hand_size" not in entry:
                rules["hand_size"] = min(rules["hand_size"], largest)
            if rules["hand_size"] <= largest:
                by_players.setdefault(players, []).append(Rules(players, **rules))
    if not by_players:
        raise ValueError("none of its tables can be dealt")
    return Variant(share, by_players)


def _checked(name: str, given: object) -> list[Any]:
    """Its different values, each of which is allowed at some table."""
    values = given if is_list(given) else [given]
    tables = (Rules(**{"num_players": 2, name: value}) for value in values)  # type: ignore[arg-type]
    return list(dict.fromkeys(getattr(rules, name) for rules in tables))

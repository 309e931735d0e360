"""Figures and verdicts as people read them. No figure is ever a signed zero."""

from collections.abc import Sequence
from typing import TypeVar

from knockout_env.util import listed

from .results import CompareResults, Difference, HeadToHead

MIXED_TABLES = "(mixed tables)"  # in a CSV, in place of an opponent
POINT = "A point is one game in a hundred."
TIME_UNITS = {"s": 1e3, "ms": 1, "µs": 1e-3, "ns": 1e-6}  # in milliseconds

T = TypeVar("T")
D = TypeVar("D", bound=Difference)


def percent(share: float, decimals: int = 1) -> str:
    return f"{share:z.{decimals}%}"


def short_percent(share: float) -> str:
    """No wider than a phone's cell."""
    return percent(share, 1 if 0 < share < 0.9995 else 0)


def signed(value: float, decimals: int = 0) -> str:
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"


def points(share: float, decimals: int = 1) -> str:
    """A difference of win rates, in percentage points."""
    return signed(100 * share, decimals)


def decimals_for(ci95: Sequence[float]) -> int:
    """Enough, in points, to tell an interval's ends apart."""
    low, high = ci95
    width = 100 * (high - low)
    if width >= 0.5:
        return 1
    return 2 if width >= 0.05 else 3


def give_or_take(value: float, ci95: Sequence[float] | None, decimals: int = 1) -> str:
    """The longer side of the interval, in points."""
    if not ci95:
        return ""
    low, high = ci95
    return f"±{100 * max(value - low, high - value):.{decimals}f}"


def duration(milliseconds: float) -> str:
    """To two figures, in a unit that suits."""
    for unit, size in TIME_UNITS.items():
        if milliseconds >= size:
            value = milliseconds / size
            return f"{value:.1f} {unit}" if value < 10 else f"{value:.0f} {unit}"
    return "under 1 ns"


def first_rotation(lineup: tuple[T, ...]) -> tuple[T, ...]:
    """The one that stands for all those that are the same table."""
    return min(lineup[n:] + lineup[:n] for n in range(len(lineup)))


def leader_first(lead: D) -> D:
    if lead["difference"] >= 0:
        return lead
    low, high = lead["ci95"]
    turned = lead.copy()
    turned["agents"] = lead["agents"][::-1]
    turned["difference"] = -lead["difference"]
    turned["ci95"] = [-high, -low]
    return turned


def verdict(comparison: HeadToHead) -> str:
    """On a pair in an arena."""
    lead = leader_first(comparison)
    ahead, behind = lead["agents"]
    size, interval = _lead_in_words(lead, decimals_for(lead["ci95"]))
    margin = f"{size} ({interval})"
    if lead["better"]:
        return f"{ahead} beats {behind} by {margin}."
    if lead["more_games"] is None:
        return f"{ahead} and {behind} tied in these games, and cannot be told apart: {margin}."
    roughly = float(f"{lead['more_games']:.2g}")
    return (
        f"{ahead} leads {behind} by {margin}, which could be luck. "
        f"If the lead is real, about {roughly:,.0f} more games a match would show it."
    )


def final_verdict(results: CompareResults, lacking: str) -> str:
    """On `compare`'s two sides. `lacking` is what it would take more of, if it cannot tell."""
    size, interval = _lead_in_words(leader_first(results), 2)
    evidence = f"({interval}, {results['games']:,} games)"
    leaders, others = results["runs"] if results["difference"] >= 0 else results["runs"][::-1]
    opening = _side(leaders, "The")
    behind = _side(others, "the")
    where = f"against {results['against']}" if results["against"] else "head to head"
    if results.get("team"):
        where += ", counting the team's wins"

    if results["better"]:
        return f"{opening} is better than {behind} {where}, by {size} {evidence}."
    if results["settled"]:
        margin = "1 point" if results["margin"] == 0.01 else f"{100 * results['margin']:g} points"
        return f"{opening} and {behind} are within {margin} of each other {where} {evidence}."
    return (
        f"It would take more {lacking} to tell: {_side(leaders, 'the')} leads {behind} {where} "
        f"by {size}, which could be luck {evidence}."
    )


def _side(runs: list[str], article: str) -> str:
    return runs[0] if len(runs) == 1 else f"{article} mean of {listed(runs, 'and')}"


def _lead_in_words(lead: Difference, decimals: int) -> tuple[str, str]:
    """Its size and its interval."""
    low, high = (f"{100 * end:z.{decimals}f}" for end in lead["ci95"])
    return f"{100 * lead['difference']:z.{decimals}f} points", f"95% interval {low} to {high}"

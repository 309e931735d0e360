"""Results as figures and sentences for people. No figure is ever a signed zero."""

from collections.abc import Mapping, Sequence
from typing import TypeVar, cast

from knockout_env import Rules
from knockout_env.render import counted, rules_in_words
from knockout_env.util import listed

from .results import (
    Adjusted,
    ArenaResults,
    CompareResults,
    Difference,
    EstimatedLoss,
    Exploit,
    HeadToHead,
    Match,
    Payoffs,
    Rate,
    Results,
)

DECISIONS = {"call": "Naming trumps", "lead": "Leading", "follow": "Following"}
MIXED_TABLES = "(mixed tables)"  # in a CSV, in place of an opponent
POINT = "A point is one game in a hundred."

T = TypeVar("T")


def matches_of(results: Results) -> list[Match]:
    """Those in which a game was played."""
    matches = cast(Mapping[str, list[Match]], results).get("matches", [cast(Match, results)])
    return [match for match in matches if match["games"] and "win_rate" in match]


def percent(share: float, decimals: int = 1) -> str:
    return f"{share:z.{decimals}%}"


def signed(value: float, decimals: int = 0) -> str:
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"


def points(share: float, decimals: int = 1) -> str:
    """A difference of win rates, in percentage points."""
    return signed(100 * share, decimals)


def decimals_for(ci95: Sequence[float]) -> int:
    """Enough, in points, to tell an interval's ends apart."""
    width = 100 * (ci95[1] - ci95[0])
    return 1 if width >= 0.5 else 2 if width >= 0.05 else 3


def duration(milliseconds: float) -> str:
    """To two figures, in a unit that suits."""
    for unit, size in (("s", 1e3), ("ms", 1), ("µs", 1e-3), ("ns", 1e-6)):
        if milliseconds >= size:
            value = milliseconds / size
            return f"{value:.{int(value < 10)}f} {unit}"
    return "under 1 ns"


def interval(rate: Rate | Adjusted, decimals: int = 1) -> str:
    return " to ".join(percent(end, decimals) for end in rate["ci95"])


def setting(results: Results) -> str:
    rules = rules_in_words(Rules(**results["rules"]))
    return f"{rules}, seed {results['seed']}. Chance is {percent(results['chance'])}."


def shortfall(results: Results) -> str:
    played, planned = results["games_played"], results["games_planned"]
    if results["kind"] == "exploit":
        return f"it was stopped early, and the figure rests on {played:,} games"
    return f"{played:,} of {planned:,} games were played"


def reuse(results: Results) -> str:
    """Whose games came from the store."""
    reused, fresh = results["games_reused"], results["games_played"] - results["games_reused"]
    if not reused:
        return "No games were reused from the store."
    opening = f"Reused {counted(reused, 'game')} from the store, and played {fresh:,}."
    new = [name for name in results["ms_per_move"] if not results["reused"].get(name)]
    if new:
        return f"{opening} Games were reused for every agent but {listed(new, 'and')}."
    return f"{opening} Games were reused for every agent."


def members(match: Match) -> list[tuple[str, str, Rate]]:
    """The name, the place and the win rate of each in a line-up, and last of its team."""
    lineup = match.get("lineup", [])
    rows: list[tuple[str, str, Rate]] = [
        (one["agent"], str(n), one) for n, one in enumerate(lineup)
    ]
    if team := match.get("team"):
        places = " + ".join(map(str, team["members"]))
        rows.append((f"The team (chance is {percent(team['chance'])})", places, team))
    return rows


def first_rotation(lineup: tuple[T, ...]) -> tuple[T, ...]:
    """The one that stands for all those that are the same table."""
    return min(lineup[n:] + lineup[:n] for n in range(len(lineup)))


def distinct_lineups(results: ArenaResults) -> list[Payoffs]:
    """One rotation of each, since the others are the same games."""
    tables: dict[tuple[str, ...], Payoffs] = {}
    for one in results.get("lineups", []):
        tables.setdefault(first_rotation(tuple(one["agents"])), one)
    return list(tables.values())


def standing(results: Exploit) -> str:
    """What kind of figure an exploit's gain is."""
    if results.get("exact"):
        states = counted(results["information_states"], "information state")
        return f"That is exact, over {states}: no response can gain more."
    if results.get("method") == "exact":
        return f"That is not exact: {results['caveat']}."
    return "That is an estimate for this one response. A better response may gain more."


def losses_by_round(results: Exploit) -> dict[int, dict[str, EstimatedLoss]]:
    """Each round's by decision. There are none where the gain that they split is itself unknown."""
    rounds: dict[int, dict[str, EstimatedLoss]] = {}
    if results.get("gain_ci95") or not results["games"]:
        for loss in sorted(results.get("losses", []), key=lambda loss: loss["round"]):
            rounds.setdefault(loss["round"], {})[loss["decision"]] = loss
    return rounds


def give_or_take(value: float, ci95: Sequence[float] | None, decimals: int = 1) -> str:
    """The longer side of the interval, in points."""
    return f"±{100 * max(value - ci95[0], ci95[1] - value):.{decimals}f}" if ci95 else ""


def about_costs(results: Exploit) -> str:
    what = "A cost is in points of the chance to win, over all the hands that the others might hold"
    if results.get("method") == "exact":
        return f"{what}." if results.get("exact") else f"{what}. Like the gain, it is not exact."
    return f"{what}. These are the largest of many estimates, so they tend to be too high."


def _lead(lead: Difference, decimals: int) -> tuple[int, str, str]:
    """1 if the first side leads and else -1, and the leader's points and interval in words."""
    sign = 1 if lead["difference"] >= 0 else -1
    size, low, high = (
        f"{100 * sign * share:z.{decimals}f}"
        for share in (lead["difference"], *lead["ci95"][::sign])
    )
    return sign, f"{size} points", f"95% interval {low} to {high}"


def verdict(comparison: HeadToHead) -> str:
    """On a pair in an arena."""
    sign, size, ends = _lead(comparison, decimals_for(comparison["ci95"]))
    (ahead, behind), margin = comparison["agents"][::sign], f"{size} ({ends})"
    if comparison["better"]:
        return f"{ahead} beats {behind} by {margin}."
    if comparison["more_games"] is None:
        return f"{ahead} and {behind} tied in these games, and cannot be told apart: {margin}."
    return (
        f"{ahead} leads {behind} by {margin}, which could be luck. "
        f"If the lead is real, about {roughly(comparison['more_games'])} more games a match "
        "would show it."
    )


def final_verdict(results: CompareResults, lacking: str) -> str:
    """On `compare`'s two sides. `lacking` is what it would take more of, if it cannot tell."""
    sign, size, ends = _lead(results, 2)
    ahead, behind = (
        side[0] if len(side) == 1 else f"the mean of {listed(side, 'and')}"
        for side in results["runs"][::sign]
    )
    where = f"against {results['against']}" if results["against"] else "head to head"
    where += ", counting the team's wins" * bool(results.get("team"))
    evidence = f"({ends}, {results['games']:,} games)"
    opening = ahead if len(results["runs"][::sign][0]) == 1 else "T" + ahead[1:]
    if results["better"]:
        return f"{opening} is better than {behind} {where}, by {size} {evidence}."
    if results["settled"]:
        margin = f"{100 * results['margin']:g} point" + "s" * (results["margin"] != 0.01)
        return f"{opening} and {behind} are within {margin} of each other {where} {evidence}."
    return (
        f"It would take more {lacking} to tell: {ahead} leads {behind} {where} by {size}, "
        f"which could be luck {evidence}."
    )


def roughly(games: int) -> str:
    return f"{float(f'{games:.2g}'):,.0f}"

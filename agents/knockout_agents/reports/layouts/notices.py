"""What is said of any result: what was played, if it was cut short, and what a store gave."""

from knockout_env import Rules
from knockout_env.render import counted, rules_in_words
from knockout_env.util import listed

from ..blocks import Paragraph
from ..results import Results
from ..wording import percent


def setting_of(results: Results) -> str:
    rules = rules_in_words(Rules(**results["rules"]))
    return f"{rules}, seed {results['seed']}. Chance is {percent(results['chance'])}."


def notices_of(results: Results) -> list[Paragraph]:
    paragraphs = []
    if results["partial"]:
        paragraphs.append(Paragraph(f"Partial: {_shortfall(results)}.", "warning"))
    if "games_reused" in results:
        paragraphs.append(Paragraph(_reuse(results)))
    if changed := results.get("changed"):
        paragraphs.append(Paragraph(_change(changed), "warning"))
    if damaged := results.get("damaged_rows"):
        rows = counted(damaged, "damaged row")
        damage = f"The store had {rows}. Any games that were lost were played again."
        paragraphs.append(Paragraph(damage, "warning"))
    return paragraphs


def _shortfall(results: Results) -> str:
    played = results["games_played"]
    if results["kind"] != "exploit":
        return f"{played:,} of {results['games_planned']:,} games were played"
    if not played:
        return "it was stopped early"
    return f"it was stopped early, and the figure rests on {counted(played, 'game')}"


def _reuse(results: Results) -> str:
    reused = results["games_reused"]
    if not reused:
        return "No games were reused from the store."
    fresh = results["games_played"] - reused
    opening = f"Reused {counted(reused, 'game')} from the store, and played {fresh:,}."
    new = [name for name in results["ms_per_move"] if not results["reused"].get(name)]
    if new:
        return f"{opening} Games were reused for every agent but {listed(new, 'and')}."
    return f"{opening} Games were reused for every agent."


def _change(names: list[str]) -> str:
    whose = "its" if len(names) == 1 else "their"
    return (
        f"As a check, some stored games of {listed(names, 'and')} were played again. They went "
        f"otherwise, so none of {whose} games was reused. If an agent cannot repeat itself, "
        "--trust-store skips the check."
    )

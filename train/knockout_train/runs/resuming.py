"""What must be the same for a run to carry on."""

from pathlib import Path

from knockout_agents.policy import behaves_as

from .checkpoint import Checkpoint
from .inputs import Inputs
from .settings import DECLARED, Given, Settings
from .settings_checks import settings_from, without_idle

BUDGET = ("minutes", "steps")
SPACING = ("report_seconds", "report_steps")
REPORTING = [name for name in DECLARED if name.startswith("report_")]
MAY_CHANGE = {*BUDGET, *REPORTING, "device", "threads", "network"} - {"report_against"}


def overridden(earlier: Given, later: Given) -> Given:
    """Minutes and steps are one budget, so either replaces both. So it is with reports."""
    replaced = [name for pair in (BUDGET, SPACING) if later.keys() & pair for name in pair]
    return {name: value for name, value in earlier.items() if name not in replaced} | later


def refuse_another_learner(out: Path, saved: Given, algo: str) -> None:
    """A class is the same whether it is passed or named, and from whatever folder."""
    if _class_name(was := str(saved.get("algo", algo))) != _class_name(algo):
        raise ValueError(f"the run in {out} has algo={was!r}, which cannot change on resuming")


def _class_name(algo: str) -> str:
    return algo.rpartition(":")[2].strip("<> ")


def changes(out: Path, saved: Given, settings: Settings) -> Given:
    """The settings that differ from those that were saved. Only some may."""
    refuse_another_learner(out, saved, settings.algo)
    model = type(settings)
    before = settings_from(without_idle(saved, model) | {"algo": settings.algo}, model).as_given()
    now = settings.as_given()
    changed = {name: now.get(name) for name in before | now if before.get(name) != now.get(name)}
    for name in changed:
        if name not in MAY_CHANGE:
            raise ValueError(
                f"the run in {out} has {name}={before.get(name)!r}, which cannot change on resuming"
            )
    return changed


def check_resumable(out: Path, checkpoint: Checkpoint, settings: Settings, inputs: Inputs) -> None:
    changed = changes(out, checkpoint.settings, settings)  # the settings file may be edited
    last = checkpoint.history[-1]
    if changed.keys() & BUDGET and settings.spent(last["steps"], last["seconds"]) == 1:
        raise ValueError(
            f"the run in {out} has had {last['steps']:,} steps and {last['seconds'] / 60:.2f} "
            "minutes already; a budget counts from its start, so give a larger one"
        )
    for name, answers in inputs.answers.items():
        if not behaves_as(checkpoint.sketches.get(name), answers):
            raise ValueError(
                f"{name} is {settings.as_given()[name]} as before, but in fixed games it does not "
                f"behave as it did when the run in {out} began; it cannot change on resuming"
            )

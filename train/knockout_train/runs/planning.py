"""From a call of `train` and the files that it names, to a learner and its checked settings."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from knockout_agents.policy import Weights
from knockout_env.agent import imported
from knockout_env.game import HOUSE_RULES
from knockout_env.util import StrPath, listed, one_of, show

from .files import CHECKPOINT_FILE, SETTINGS_FILE
from .folder import refuse_another_run
from .inputs import Sources, as_named, name_of
from .learner import Learner
from .process_group import ProcessGroup
from .resuming import changes, overridden, refuse_another_learner
from .settings import LINE_UPS, NAMED, Given, Settings
from .settings_checks import settings_from, suitable_learner, without_idle
from .settings_file import read_settings

NOT_SETTINGS = "out", "config", "resume", "progress", "on_update", "rules", "format", "json", "help"


class Plan(NamedTuple):
    learner: type[Learner]
    reason: str  # why that one was chosen, if the user named none
    settings: Settings
    sources: Sources
    start: Weights | None


def plan_run(
    out: Path,
    config: StrPath | None,
    resume: bool,
    keywords: Given,
    ours: Mapping[str, type[Learner]],
    group: ProcessGroup,
) -> Plan:
    """Nothing is written yet. Only the first process reads files, as the others may lack them."""
    saved = group.on_first(lambda: _saved_settings(out) if resume else {})
    filed = overridden(saved, group.on_first(lambda: read_settings(config) if config else {}))
    named = as_named(keywords)

    reason = ""
    algo = named.get("algo") or filed.get("algo")
    if not algo:
        algo, reason = suitable_learner(without_idle(filed, ours["rollout"].Settings) | named)
    refuse_another_learner(out, saved, str(algo))
    learner = _learner_class(Sources({"algo": algo}, keywords).code("algo"), ours)
    model = learner.Settings
    given = overridden(without_idle(filed, model), named) | {"algo": algo}

    # What a learner's own code names by default is as good as stated.
    defaults = {name: model.model_fields[name].default for name in NAMED}
    stated = {name: one for name, one in defaults.items() if given.get(name, one) == one}
    stated |= keywords
    sources = Sources(defaults | given, stated)
    if not resume and not (defaults | given)["encoding"]:
        given["encoding"] = name_of(sources.networks_encoding())
    start = None
    if (defaults | given)["start"] and group.on_first(lambda: not (out / CHECKPOINT_FILE).exists()):
        start = group.on_first(sources.starting_weights)
    if start and not resume and not (defaults | given)["network"]:
        given |= _shape_of(start, given, keywords, model)

    settings = settings_from(given, model)
    if resume:
        changes(out, saved, settings)
    else:
        group.on_first(lambda: refuse_another_run(out))
    return Plan(learner, reason, settings, Sources(settings.as_given(), stated), start)


def _saved_settings(out: Path) -> Given:
    if not (out / SETTINGS_FILE).is_file():
        raise ValueError(f"there is no run to resume in {out}: it has no {SETTINGS_FILE}")
    return read_settings(out / SETTINGS_FILE)


def _learner_class(source: object, ours: Mapping[str, type[Learner]]) -> type[Learner]:
    if not isinstance(source, str) or ":" in source:
        return own_learner(source)
    try:
        return ours[one_of("algo", source, ours)]
    except ValueError as error:
        raise ValueError(f"{error}; name your own as in mine.py:Mine") from None


def own_learner(source: object) -> type[Learner]:
    """From the class, or from "mine.py:Mine"."""
    found = imported(source) if isinstance(source, str) else source
    if not (isinstance(found, type) and issubclass(found, Learner)):
        raise ValueError(f"algo must be a subclass of knockout_train.Learner, not {show(found)}")
    name = found.__name__
    if inspect.isabstract(found):
        raise ValueError(
            f"{name} lacks the method {listed(sorted(found.__abstractmethods__), 'and')}"
        )
    if found.__init__ is not Learner.__init__:
        raise ValueError(f"{name} has an __init__ of its own; move that code to setup(self)")
    if not (isinstance(found.Settings, type) and issubclass(found.Settings, Settings)):
        raise ValueError(f"{name}.Settings must be a subclass of Learner.Settings")
    if taken := found.Settings.model_fields.keys() & {*NOT_SETTINGS, *HOUSE_RULES}:
        raise ValueError(f"{name}.Settings cannot have {min(taken)}, as `train` uses that name")
    for setting in ("players", "team", *LINE_UPS):
        if not isinstance(found.Settings.model_fields[setting].default, tuple):
            raise ValueError(f"{name}.Settings.{setting} must be a tuple, even of one value")
    return found


def _shape_of(start: Weights, given: Given, keywords: Given, model: type[Settings]) -> Given:
    shape = {
        "architecture": start.architecture,
        "width": len(start.arrays["move.bias"]),
        "depth": sum(name.startswith("layers.") for name in start.arrays) // 2,
    }
    for name, size in shape.items():
        default = model.model_fields[name].default
        is_asked_for = name in keywords or given.get(name, default) != default
        if is_asked_for and given[name] != size:
            raise ValueError(f"{start.path} has {name}={size}, which training cannot change")
    return shape

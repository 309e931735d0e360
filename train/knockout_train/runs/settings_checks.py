"""From settings as a user gave them to checked ones, with every default filled in."""

import json
from typing import Any

import numpy as np
from pydantic import ValidationError

from knockout_agents.exact import check_solvable
from knockout_agents.policy import MOVE_ENCODINGS
from knockout_env import ENCODINGS, Rules
from knockout_env.game import HOUSE_RULES, checked_team, largest_hand
from knockout_env.util import is_dict, is_list, known_names, listed, one_of, show, whole_number

from .mix import every_table, variants_of
from .settings import DECLARED, LINE_UPS, MODELS, SHAPE, Given, Settings, declared


def suitable_learner(given: Given) -> tuple[str, str]:
    """The learner for settings that name none, and why.

    `rollout` makes ten times the moves of PPO for each decision that it learns from. That pays only
    where episodes are short and moves are cheap.
    """
    for name in given:
        if (takers := _takers(name)) and "rollout" not in takers:
            return takers[0], f"{name} is a setting of it, and not of rollout"
    if given.get("reward", "win") != "win":
        return "selfplay", "rollout is slow with a reward other than win"
    if given.get("against"):
        return "selfplay", "rollout would ask the opponents for ten times the moves"
    if given.get("network"):
        return "selfplay", "rollout would call your network for ten times the moves"
    if given.get("encoding", "") not in ("", *MOVE_ENCODINGS):
        return "selfplay", "rollout is slow with an encoding that does not list the moves"
    return "rollout", "it is the default"


def without_idle(saved: Given, model: type[Settings]) -> Given:
    """A file may hold our other learners' settings at their defaults, where they say nothing."""
    others = DECLARED.keys() - declared(model).keys()
    idle = {name for name in others if saved.get(name) == DECLARED[name].default}
    return {name: value for name, value in saved.items() if name not in idle}


def settings_from(given: Given, model: type[Settings]) -> Settings:
    known = [*declared(model), *HOUSE_RULES]
    for name in given:
        if name not in known and (takers := _takers(name)):
            raise ValueError(
                f"{name} is a setting of {listed(takers, 'and')}, not of {given['algo']}"
            )
    known_names("setting", given, known)
    settings = _validated({name: given[name] for name in given if name not in HOUSE_RULES}, model)

    default_encoding = "flat" if settings.network else "clues"
    default_minutes = 0.0 if settings.steps else 2.0
    filled_in = {
        "encoding": settings.encoding or default_encoding,
        "minutes": settings.minutes or default_minutes,
    }
    settings = settings.model_copy(update=filled_in)
    _check_network(settings)
    if settings.report_steps and _is_changed(settings, "report_seconds"):
        raise ValueError("give report_steps or report_seconds, not both")
    settings = _with_tables(settings, {name: given[name] for name in HOUSE_RULES if name in given})
    _check_seating(settings)
    if settings.report_exact:
        check_solvable(settings.report_rules)
    return settings


def _takers(setting: str) -> list[str]:
    return [name for name, model in MODELS.items() if setting in declared(model)]


def _is_changed(settings: Settings, name: str) -> bool:
    return bool(getattr(settings, name) != type(settings).model_fields[name].default)


def _validated(given: Given, model: type[Settings]) -> Settings:
    values = {name: _plain(value) for name, value in given.items()}
    if "seat" in values and values["seat"] is None:
        values["seat"] = "any"
    for name in values.keys() & {"players", "team", "encoding", *LINE_UPS}:
        if values[name] in (None, "", []):
            del values[name]
        elif name in ("players", *LINE_UPS) and not isinstance(values[name], list):
            values[name] = [values[name]]
    try:
        # As JSON, a list serves for a tuple and text for a path, but "2" is still not a number.
        return model.model_validate_json(json.dumps(values, default=str))
    except ValidationError as error:
        raise ValueError(_first_fault(error)) from None


def _plain(value: Any) -> Any:
    """Python's values for NumPy's, lists for other sequences, and a whole number for `1e6`."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if is_dict(value):
        return {name: _plain(one) for name, one in value.items()}
    if is_list(value):
        return [_plain(one) for one in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _first_fault(error: ValidationError) -> str:
    faults = error.errors()
    first = faults[0]
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    name = first["loc"][0]
    if first["type"] == "missing":
        return f"{name} has no default, and must be given"
    ways = [one["msg"].removeprefix("Input should be ") for one in faults if name in one["loc"]]
    return f"{name} must be {listed(dict.fromkeys(ways))}, not {show(first['input'])}"


def _check_network(settings: Settings) -> None:
    if settings.network and any(_is_changed(settings, name) for name in SHAPE):
        raise ValueError(f"{listed(SHAPE, 'and')} shape the built-in network, not one of your own")
    if not (settings.encoding.startswith("<") or ":" in settings.encoding):
        one_of("encoding", settings.encoding, ENCODINGS)
    if settings.encoding == "history" and not settings.network and settings.algo in MODELS:
        raise ValueError("without a network of your own, encoding cannot be 'history'")
    if _is_changed(settings, "architecture") and settings.encoding not in MOVE_ENCODINGS:
        raise ValueError(f"architecture is for the encodings {listed(MOVE_ENCODINGS, 'and')}")


def _check_seating(settings: Settings) -> None:
    if settings.against and len(settings.players) > 1:
        raise ValueError("players must be one table size when training against an opponent")
    if settings.against and settings.mix:
        raise ValueError("a mix of rules is for self-play, and cannot go with `against`")
    if settings.seat != 0 and not settings.against:
        raise ValueError("the learner has every seat unless it trains `against` others")
    if settings.seat != "any":
        whole_number("seat", settings.seat, 0, settings.players[0] - 1)
    smallest = min(every_table(variants_of(settings)), key=lambda rules: rules.num_players)
    if settings.team:
        checked_team(settings.team, smallest)


def _with_tables(settings: Settings, house_rules: Given) -> Settings:
    """Unless it is given, the hand size is the largest that every table can be dealt."""
    players = settings.players or _implied_players(settings)
    tables = [Rules(size, **house_rules) for size in players or (2,)]
    rules = min(tables, key=lambda table: table.hand_size)
    dealable = (size for size in range(2, 8) if rules.hand_size <= largest_hand(size, rules.ranks))
    settled = {
        "players": tuple(sorted(set(players or dealable))),
        "house_rules": {name: getattr(rules, name) for name in HOUSE_RULES},
    }
    return settings.model_copy(update=settled)


def _implied_players(settings: Settings) -> tuple[int, ...]:
    """None, if the settings suit a table of any size."""
    listed_opponents = max(len(settings.against), len(settings.report_against))
    if listed_opponents > 1:
        return (listed_opponents + 1,)
    if settings.report_exact:
        return (2,)
    if settings.against or settings.team:
        return (4,)
    return ()

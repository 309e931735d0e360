"""What the settings only name: agents, weights and code. A saved file never starts code."""

import os
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, cast

import numpy as np

from knockout_agents import PolicyAgent
from knockout_agents.policy import Arrays, Weights, encoding_from, load_weights, weights_of
from knockout_env import ENCODINGS, Agent, Batch, Rules, View, load_agent
from knockout_env.agent import (
    ask,
    close,
    guarded,
    imported,
    is_quick,
    one_for_each_seat,
    ready_opponents,
    runs_code,
)
from knockout_env.encodings import AnyEncoding
from knockout_env.game import Ints, Reward, checked_reward
from knockout_env.util import is_list, seeded_globals, show

from ..networks.agent import NetworkSource, built
from .settings import NAMED, Given, Settings
from .settings_checks import defaults_for


class Inputs(NamedTuple):
    network: NetworkSource | None = None
    encoding: AnyEncoding = "flat"
    reward: Reward = "win"
    against: list[Agent] | None = None
    report_against: Any = "greedy"  # as `evaluate` takes it
    start: Arrays | None = None


def as_named(keywords: Given) -> Given:
    """The keywords as a settings file has them. An object is only hinted at, in angle brackets."""
    return {key: _name_of(value) if key in NAMED else value for key, value in keywords.items()}


def _name_of(thing: object) -> object:
    if is_list(thing):
        return [_name_of(one) for one in thing]
    if isinstance(thing, os.PathLike):
        return os.path.join(os.curdir, thing)  # noqa: PTH118 (Path would drop the dot)
    if any(thing is built_in for built_in in ENCODINGS.values()):
        return encoding_from(thing)
    if callable(thing) or isinstance(thing, Agent) or hasattr(thing, "space"):
        return f"<{getattr(thing, '__name__', type(thing).__name__)}>"
    return "" if thing is None else thing


def implied(given: Given, keywords: Given) -> Given:
    """The settings of a new run that follow from its network or from its starting weights."""
    if given.get("network"):
        return {} if given.get("encoding") else {"encoding": _name_of(_networks_encoding(keywords))}
    if not given.get("start"):
        return {}
    start = _starting_weights(given, keywords)
    depth = sum(name.startswith("layers.") for name in start.arrays) // 2
    width = len(start.arrays["move.bias"])
    shape = {"architecture": start.architecture, "width": width, "depth": depth}
    defaults = defaults_for(given)
    for name, size in shape.items():
        asked = name in keywords or given.get(name) not in (None, getattr(defaults, name))
        if asked and given[name] != size:
            raise ValueError(f"{given['start']} has {name}={size}, which training cannot change")
    return shape


def inputs_of(settings: Settings, keywords: Given, is_new: bool, stack: ExitStack) -> Inputs:
    """The agents that are loaded here are closed with the stack."""
    given, rules = settings.as_given(), settings.rules(settings.players[0])
    network = _source("network", given, keywords) or None
    if settings.encoding not in ENCODINGS and not keywords.get("encoding"):
        its = _networks_encoding(keywords)
        keywords = keywords | {"encoding": its if _name_of(its) == settings.encoding else None}
    encoding = encoding_from(_source("encoding", given, keywords))
    tables = (Batch(1, seed=0, rules=settings.rules(size)) for size in settings.players)
    if len({guarded("the encoding failed", one.encode, encoding).shape for one in tables}) > 1:
        raise ValueError("the encoding's shape changes with the table, so players must be one size")
    reward = _source("reward", given, keywords)
    reward = checked_reward(cast(Reward, imported(reward)) if _is_code(reward) else reward)
    if callable(reward):
        reward = partial(guarded, f"the reward {settings.reward} failed", reward)

    against, scored = (_source(name, given, keywords) for name in ("against", "report_against"))
    scored = _lineup(scored, settings.rules(settings.report_players))
    for one in scored:
        load_agent(one)
    opponents = _opponents(against, rules, stack) if settings.against else None
    start = _starting_weights(given, keywords).arrays if is_new and settings.start else None
    return Inputs(network, encoding, reward, opponents, scored if scored[1:] else scored[0], start)


def can_start_from(agent: Agent) -> bool:
    return isinstance(agent, PolicyAgent) and "move.bias" in weights_of(agent).arrays


def _source(setting: str, given: Given, keywords: Given) -> Any:
    """What the user gave, or else what a file names, unless that is code."""
    if _name_of(keywords.get(setting)):
        return keywords[setting]
    value = given[setting]
    for name in value if is_list(value) else [value]:
        if not isinstance(name, str):
            raise ValueError(f"{setting} must be text, not {show(name)}")
        is_agent = name and setting in ("against", "report_against", "start")
        if name.startswith("<") or (runs_code(name) if is_agent else _is_code(name)):
            example = " my_net.py:MyNet" * (setting == "network")
            raise ValueError(
                f"{setting} is {name}, and saved files never run code; give it again, "
                f"with --{setting.replace('_', '-')}{example} or {setting}="
            )
    return value


def _is_code(name: object) -> bool:
    return isinstance(name, str) and ":" in name


def _lineup(agents: Any, rules: Rules) -> list[Any]:
    given = list(agents) if is_list(agents) else [agents]
    one_for_each_seat(given, rules)
    return given


def _networks_encoding(keywords: Given) -> object:
    """Its `__init__` may set it, so one is made just to be asked."""
    if not _name_of(keywords.get("network")):
        return None
    with seeded_globals(0):
        return getattr(built(keywords["network"]), "encoding", None)


def _starting_weights(given: Given, keywords: Given) -> Weights:
    source = _source("start", given, keywords)
    if given.get("network") and isinstance(source, str | os.PathLike):
        return load_weights(source)
    if not can_start_from(agent := load_agent(source)):
        raise ValueError(f"start must be a policy that scores moves, and {given['start']} is not")
    assert isinstance(agent, PolicyAgent)
    return weights_of(agent)


def _opponents(against: Any, rules: Rules, stack: ExitStack) -> list[Agent]:
    opponents: list[Agent] = []
    for given, agent in zip(cycle(_lineup(against, rules)), ready_opponents(against, rules)):
        opponents.append(_Opponent(_name_of(given), agent))
        if agent is not given:
            stack.callback(close, agent)
    return opponents


class _Opponent:
    """Names the agent if it fails."""

    def __init__(self, name: object, agent: Agent) -> None:
        self._name, self._agent = name, agent
        self.speed = "batched" if is_quick(agent) else None

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        return guarded(f"the opponent {self._name} failed", ask, self._agent, view, rng)

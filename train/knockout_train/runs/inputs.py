"""What the settings only name: agents, weights and code. A saved file never starts code."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, cast

import numpy as np

from knockout_agents import PolicyAgent
from knockout_agents.policy import (
    MOVE_ENCODINGS,
    Answers,
    Arrays,
    Weights,
    encoding_from,
    fixed_rewards,
    fixed_view,
    load_weights,
    weights_of,
)
from knockout_env import ENCODINGS, Agent, Batch, Rules, View, load_agent
from knockout_env.agent import (
    ask,
    close,
    data_only,
    guarded,
    imported,
    is_quick,
    one_for_each_seat,
    ready_opponents,
)
from knockout_env.encodings import AnyEncoding
from knockout_env.game import Ints, Reward, checked_reward
from knockout_env.util import is_list, seeded_globals, show

from ..networks.agent import NetworkSource, built
from .mix import every_table, variants_of
from .settings import NAMED, Given, Settings


class Opponent:
    """Counts an agent's moves, and names it if it fails."""

    def __init__(self, name: object, agent: Agent) -> None:
        self._name = name
        self._agent = agent
        self.speed = "batched" if is_quick(agent) else None
        self.moves = 0

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        self.moves += len(view)
        return guarded(f"the opponent {self._name} failed", ask, self._agent, view, rng)


class Inputs(NamedTuple):
    network: NetworkSource | None = None
    encoding: AnyEncoding = "flat"
    reward: Reward = "win"
    against: list[Opponent] | None = None
    report_against: Any = "greedy"  # as `evaluate` takes it
    start: Arrays | None = None
    answers: dict[str, Answers] = {}  # noqa: RUF012 (by setting: how it behaves in fixed games)


def as_named(keywords: Given) -> Given:
    """The keywords as a settings file has them. An object is only hinted at, in angle brackets."""
    return {key: name_of(value) if key in NAMED else value for key, value in keywords.items()}


def name_of(thing: object) -> object:
    if is_list(thing):
        return [name_of(one) for one in thing]
    if isinstance(thing, os.PathLike):
        return os.path.join(os.curdir, thing)  # noqa: PTH118 (Path would drop the dot)
    if any(thing is built_in for built_in in ENCODINGS.values()):
        return encoding_from(thing)
    if callable(thing) or isinstance(thing, Agent) or hasattr(thing, "space"):
        return f"<{getattr(thing, '__name__', type(thing).__name__)}>"
    return "" if thing is None else thing


class Sources:
    """Finds what a setting names. Only what the user has `stated` in this call may be code."""

    def __init__(self, given: Given, stated: Given) -> None:
        self._given = given
        self._stated = {name: value for name, value in stated.items() if name_of(value)}

    def code(self, setting: str) -> Any:
        """What the user gave, or else a built-in name from a file."""
        if setting in self._stated:
            return self._stated[setting]
        name = self._text(setting, self._given.get(setting, ""))
        if name.startswith("<") or ":" in name:
            raise ValueError(self._needs_naming(setting, name))
        return name

    def network(self) -> NetworkSource | None:
        return self.code("network") if self._given.get("network") else None

    def networks_encoding(self) -> object:
        """Its `__init__` may set it, so one is made just to be asked."""
        if (network := self.network()) is None:
            return None
        with seeded_globals(0):
            return getattr(built(network), "encoding", None)

    def encoding(self) -> AnyEncoding:
        name = self._given["encoding"]
        if name not in ENCODINGS and "encoding" not in self._stated:
            its = self.networks_encoding()
            if name_of(its) == name:
                return encoding_from(its)
        return encoding_from(self.code("encoding"))

    def reward(self) -> Reward:
        source = self.code("reward")
        if isinstance(source, str) and ":" in source:
            source = imported(source)
        reward = checked_reward(cast(Reward, source))
        if callable(reward):
            return partial(guarded, f"the reward {self._given['reward']} failed", reward)
        return reward

    def line_up(self, setting: str) -> list[Any]:
        found = self._stated.get(setting, self._given[setting])
        return list(found) if is_list(found) else [found]

    def opponents(self, setting: str, rules: Rules, stack: ExitStack) -> list[Opponent]:
        """One for all the other seats, or one for each. Those loaded here close with the stack."""
        line_up = self.line_up(setting)
        one_for_each_seat(line_up, rules)
        with self._loading(setting):
            agents = ready_opponents(line_up, rules)
        opponents = []
        for given, agent in zip(cycle(line_up), agents):
            opponents.append(Opponent(name_of(given), agent))
            if agent is not given:
                stack.callback(close, agent)
        return opponents

    def starting_weights(self) -> Weights:
        source: Any = self._stated.get("start", self._given["start"])
        if self._given.get("network") and isinstance(source, str | os.PathLike):
            return load_weights(source)
        with self._loading("start"):
            agent = load_agent(source)
        if not can_start_from(agent):
            raise ValueError(
                f"start must be a policy that scores moves, and {self._given['start']} is not"
            )
        return weights_of(cast(PolicyAgent, agent))

    def _loading(self, setting: str) -> Any:
        """A context in which to load the agents of a setting."""
        return nullcontext() if setting in self._stated else self._from_a_file(setting)

    @contextmanager
    def _from_a_file(self, setting: str) -> Iterator[None]:
        for name in self.line_up(setting):
            if self._text(setting, name).startswith("<"):
                raise ValueError(self._needs_naming(setting, name))
        with data_only() as refused:
            try:
                yield
            except ValueError:
                if refused:
                    raise ValueError(self._needs_naming(setting, self._given[setting])) from None
                raise

    def _text(self, setting: str, name: object) -> str:
        if not isinstance(name, str):
            raise ValueError(f"{setting} must be text, not {show(name)}")
        return name

    def _needs_naming(self, setting: str, name: str) -> str:
        flag = "--" + setting.replace("_", "-")
        if setting == "network":
            flag += " my_net.py:MyNet"
        return (
            f"{setting} is {name}, and saved files never run code; give it again, "
            f"with {flag} or {setting}="
        )


def can_start_from(agent: Agent) -> bool:
    return isinstance(agent, PolicyAgent) and "move.bias" in weights_of(agent).arrays


def inputs_of(
    settings: Settings, sources: Sources, start: Weights | None, stack: ExitStack
) -> Inputs:
    rules = settings.rules(settings.players[0])
    network = sources.network()
    encoding = sources.encoding()
    _check_one_shape(encoding, settings)
    reward = sources.reward()
    scorers = sources.opponents("report_against", settings.report_rules, stack)
    against = sources.opponents("against", rules, stack) if settings.against else None

    answers: dict[str, Answers] = {}
    answers["report_against"] = partial(_fixed_moves, scorers, settings.report_rules, 0)
    if against:
        answers["against"] = partial(_fixed_moves, against, rules, settings.seating["seat"] or 0)
    if callable(reward):
        answers["reward"] = partial(fixed_rewards, rules, reward)
    if not isinstance(encoding, str):
        view = fixed_view(rules)
        answers["encoding"] = partial(guarded, "the encoding failed", view.encode, encoding)

    scored = sources.line_up("report_against")
    report_against = scored if len(scored) > 1 else scored[0]
    arrays = start.arrays if start else None
    return Inputs(network, encoding, reward, against, report_against, arrays, answers)


def _check_one_shape(encoding: AnyEncoding, settings: Settings) -> None:
    if settings.encoding in MOVE_ENCODINGS:  # their slots are padded
        return
    batches = (Batch(1, seed=0, rules=rules) for rules in every_table(variants_of(settings)))
    if len({guarded("the encoding failed", one.encode, encoding).shape for one in batches}) > 1:
        raise ValueError(
            "the encoding's shape changes with the table, so players must be one size, and a mix "
            "must keep to one shape"
        )


def _fixed_moves(opponents: list[Opponent], rules: Rules, learners_seat: int) -> Ints:
    """Each is asked only about its own seats, as in play."""
    view = fixed_view(rules)
    rng = np.random.default_rng(0)
    places = (view.seat - learners_seat) % rules.num_players
    moves = np.zeros(len(view), np.int64)
    for place, opponent in enumerate(one_for_each_seat(opponents, rules), 1):
        if (theirs := places == place).any():
            moves[theirs] = opponent.act(view[theirs], rng)
    return moves

"""Making the agent that a description names."""

import importlib
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from ..game.rules import Rules
from ..util.checks import known_names, listed, show
from ..util.files import StrPath
from .descriptions import Spec, existing_file, parse_spec, registered
from .importing import import_file, may_clash
from .protocol import Agent, guarded
from .sources import OUR_PACKAGES, make_importable

RUN_CODE = {"torch", "program"}  # of the names that we register

Importer = Callable[[Path], ModuleType]

_refused: ContextVar[list[str] | None] = ContextVar("refused", default=None)


@contextmanager
def data_only() -> Iterator[list[str]]:
    """Loading may run no code but ours here. The list gains each name that is refused for that."""
    token = _refused.set(refused := list[str]())
    try:
        yield refused
    finally:
        _refused.reset(token)


def runs_code(description: StrPath) -> bool:
    """Whether loading it would run any code but ours. That is found by trying, where none can."""
    with data_only() as refused, suppress(ValueError):
        load_agent(description)
    return bool(refused)


def _about_to_run(name: str) -> None:
    if (refused := _refused.get()) is not None:
        refused.append(name)
        raise ValueError(f"{name} is code, and a saved file may not run code")


def load_agent(agent: StrPath | Agent) -> Agent:
    """An agent from its description; an agent itself is passed through.

    A description is a name ("greedy"), "my_bot.py:MyBot", "package.module:MyBot", a weights file,
    a training run's folder or "program:COMMAND". Options may follow: "montecarlo:worlds=500".
    """
    if not isinstance(agent, str | os.PathLike):
        return _checked(agent)
    spec = parse_spec(agent)
    if spec.source_file:
        _about_to_run(str(spec.source_file))
        if may_clash(existing_file(spec.source_file)):
            from .hosting.stand_in import hosted_agent  # which is built on this module

            return hosted_agent(spec)
    return maker_of(spec)()


def ready_agent(agent: StrPath | Agent, rules: Rules) -> Agent:
    """`load_agent`, and then let it check the rules and do any slow set-up."""
    loaded = load_agent(agent)
    if prepare := getattr(loaded, "prepare", None):
        guarded(f"cannot prepare {type(loaded).__name__}", prepare, rules)
    return loaded


def maker_of(spec: Spec, importer: Importer = import_file) -> Callable[[], Agent]:
    """Import the spec's code now. Each call of the result makes an agent from it."""
    if source := spec.module or spec.source_file:
        return partial(_make, _found_in(str(source), spec.name, importer), spec.name, spec.options)
    entry = registered()[spec.name]
    if spec.name in RUN_CODE or entry.module.partition(".")[0] not in OUR_PACKAGES:
        _about_to_run(spec.name)
    path = {"path": spec.file.absolute()} if spec.file else {}
    return partial(_make, entry.load(), spec.name, spec.options | path)


def imported(description: str) -> object:
    """What "my_file.py:Name" or "package.module:Name" names."""
    source, _, name = description.strip().rpartition(":")
    if not source:
        raise ValueError(f"name a class as my_file.py:Name or module:Name, not {show(description)}")
    return _found_in(source, name, import_file)


def _make(factory: object, name: str, options: dict[str, Any]) -> Agent:
    if isinstance(factory, Agent) and not isinstance(factory, type) and not options:
        return factory
    if not callable(factory):
        raise ValueError(f"{name} is not an agent, nor a class or function that makes one")
    parameters = inspect.signature(factory).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        known_names(f"{name} option", options, parameters)
    return load_agent(guarded(f"cannot make {name}", lambda: factory(**options)))


def _checked(agent: object) -> Agent:
    if isinstance(agent, type) or not isinstance(agent, Agent):
        raise ValueError(
            f"{show(agent)} is not an agent: give a name, or an object with act(view, rng)"
        )
    return agent


def _found_in(source: str, name: str, importer: Importer) -> object:
    _about_to_run(source)
    if source.endswith(".py"):
        module = guarded(f"cannot run {source}", importer, Path(source).expanduser())
    else:
        make_importable(Path.cwd())  # as under `python -m`
        module = guarded(f"cannot import {source}", importlib.import_module, source)
    if hasattr(module, name):
        return getattr(module, name)
    bots = [
        key
        for key, value in vars(module).items()
        if hasattr(value, "act") and value.__module__ == module.__name__
    ]
    raise ValueError(f"{source} has no {show(name)}" + (f"; try {listed(bots)}" if bots else ""))

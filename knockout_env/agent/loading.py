"""Finding an agent by its description."""

import ast
import importlib
import inspect
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import safetensors

from ..game.rules import Rules
from ..util.checks import known_names, listed, show
from ..util.files import StrPath
from .protocol import Agent, guarded
from .sources import OUR_PACKAGES, package_of, run_file

WEIGHTS_FILE = "policy.safetensors"  # what a training run's folder plays with
NOT_NAMES = {"policy", "torch", "solution", "response", "program"}  # each needs a file or a command
PLAYED_BY = {"knockout-solution": "solution", "knockout-response": "response"}  # by file format


RUN_CODE = {"torch", "program"}  # of the names that we register

_refused: ContextVar[list[str] | None] = ContextVar("refused", default=None)


@contextmanager
def data_only() -> Iterator[list[str]]:
    """Loading may run no code but ours here. The list gains each name that is refused for that."""
    token = _refused.set(refused := list[str]())
    try:
        yield refused
    finally:
        _refused.reset(token)


def _about_to_run(name: str) -> None:
    if (refused := _refused.get()) is not None:
        refused.append(name)
        raise ValueError(f"{name} is code, and a saved file may not run code")


class Spec(NamedTuple):
    """An agent's description, taken apart."""

    file: Path | None  # Python source, or else weights or a solution
    module: str | None
    name: str  # of a class in the file or module, or else of a registered agent
    options: dict[str, Any]

    @property
    def runs_code(self) -> bool:
        """Whether it is the user's own code, which a saved file may never start."""
        source = self.file is not None and self.file.suffix == ".py"
        own = source or self.module is not None or self.name in ("torch", "program")
        return own or any(spec.runs_code for spec in _specs_in(self.options))


def _specs_in(option: object) -> Iterator[Spec]:
    """An agent may take others as options."""
    if isinstance(option, dict | list | tuple | set):
        for item in option.values() if isinstance(option, dict) else option:
            yield from _specs_in(item)
    elif isinstance(option, str):
        with suppress(ValueError):
            yield parse_spec(option)


@cache
def _registered() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="knockout_env.agents")}


def load_agent(agent: StrPath | Agent) -> Agent:
    """An agent from its description; an agent itself is passed through.

    A description is a name ("greedy"), "my_bot.py:MyBot", "package.module:MyBot", a weights file,
    a training run's folder or "program:COMMAND". Options may follow: "montecarlo:worlds=500".
    """
    if isinstance(agent, str | os.PathLike):
        return maker_of(parse_spec(agent))()
    if isinstance(agent, type) or not isinstance(agent, Agent):
        raise ValueError(
            f"{show(agent)} is not an agent: give a name, or an object with act(view, rng)"
        )
    return agent


def name_of(agent: StrPath | Agent) -> str:
    return os.fspath(agent) if isinstance(agent, str | os.PathLike) else type(agent).__name__


def files_of(agent: object) -> list[Path]:
    """Those that an agent or its description is made from, which no output may replace."""
    if not isinstance(agent, str | os.PathLike):
        module = type(agent).__module__
        if package := package_of(module):
            return [path for path, _ in package.sources.values()]
        return [Path(file)] if (file := getattr(sys.modules.get(module), "__file__", None)) else []
    try:
        return _files_named(parse_spec(agent))
    except ValueError:  # whatever loads it will say why
        return []


def _files_named(spec: Spec) -> list[Path]:
    files = [spec.file] if spec.file else []
    if spec.module:
        files.append(Path(spec.module.replace(".", "/") + ".py"))
    for option in spec.options.values():
        words = shlex.split(str(option)) if spec.name == "program" else []
        files += [Path(word).expanduser() for word in (*words, str(option)) if _exists(word)]
    return files + [file for inner in _specs_in(spec.options) for file in _files_named(inner)]


def ready_agent(agent: StrPath | Agent, rules: Rules) -> Agent:
    """`load_agent`, and then let it check the rules and do any slow set-up."""
    loaded = load_agent(agent)
    if prepare := getattr(loaded, "prepare", None):
        guarded(f"cannot prepare {type(loaded).__name__}", prepare, rules)
    return loaded


def parse_spec(description: StrPath) -> Spec:
    """A `Path` always names a file or a folder. A string that could be a name too is refused."""
    target, options = os.fspath(description).strip(), {}
    names = _registered() if isinstance(description, str) else {}
    if names and (match := re.fullmatch(r"program:(?!\s*command\s*=)(.*)", target, re.S)):
        return Spec(None, None, "program", {"command": match[1]})
    if not _exists(target) and (match := re.fullmatch(r"(.+?):(\s*\w+\s*=.*)", target)):
        target, options = match[1], _parse_options(match[2])
    if target in names:
        if _format_of(_agent_file(target)):
            raise ValueError(
                f"{show(target)} is both an agent's name and saved here: write ./{target} for "
                f"what is saved, or {names[target].value} for the other"
            )
        return Spec(None, None, target, options)

    source, _, name = target.rpartition(":")
    if source.endswith(".py"):
        return Spec(Path(source).expanduser(), None, name.strip(), options)
    if target.endswith(".py"):
        raise ValueError(f"name the class as well, as in {target}:MyBot")
    if _exists(target):
        file = _agent_file(target)
        usual = "torch" if "network" in options else "policy"
        return Spec(file, None, PLAYED_BY.get(_format_of(file).partition("/")[0], usual), options)
    if source in names:
        raise ValueError(f"options are written name=value, not {show(name)}")
    if not names or re.search(r"[/\\]", target) or ("." in target and not source):
        raise ValueError(f"unknown agent {show(target)}: there is no such file or folder")
    if not (re.fullmatch(r"\w[\w.]*", source) and name.isidentifier()):
        known_names("agent", [target], sorted(set(names) - NOT_NAMES))
    return Spec(None, source, name, options)


def maker_of(spec: Spec, afresh: bool = False) -> Callable[[], Agent]:
    """Run the spec's file now. Each call of the result makes an agent from that version of it."""
    if spec.module or (spec.file and spec.file.suffix == ".py"):
        module = _module_with(spec.name, str(spec.module or spec.file), afresh)
        return partial(_make, module.__name__, spec.name, spec.options)
    path = {"path": spec.file.absolute()} if spec.file else {}
    return partial(_make, None, spec.name, spec.options | path)


def _make(module: str | None, name: str, options: dict[str, Any]) -> Agent:
    if module:
        factory = getattr(importlib.import_module(module), name)
    else:
        entry = _registered()[name]
        if name in RUN_CODE or entry.module.partition(".")[0] not in OUR_PACKAGES:
            _about_to_run(name)
        factory = entry.load()
    if isinstance(factory, Agent) and not isinstance(factory, type) and not options:
        return factory
    if not callable(factory):
        raise ValueError(f"{name} is not an agent, nor a class or function that makes one")
    parameters = inspect.signature(factory).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        known_names(f"{name} option", options, parameters)
    return load_agent(guarded(f"cannot make {name}", lambda: factory(**options)))


def imported(description: str) -> object:
    """What "my_file.py:Name" or "package.module:Name" names."""
    source, _, name = description.strip().rpartition(":")
    if not source:
        raise ValueError(f"name a class as my_file.py:Name or module:Name, not {show(description)}")
    return getattr(_module_with(name, source), name)


def _agent_file(target: str) -> Path:
    path = Path(target).expanduser()
    return path / WEIGHTS_FILE if path.is_dir() else path


def _format_of(file: Path) -> str:
    """What a safetensors file says that it holds. Whatever opens it will explain any fault."""
    try:
        if file.is_file():
            with safetensors.safe_open(file, "np") as opened:
                return str((opened.metadata() or {}).get("format", ""))
    except (safetensors.SafetensorError, OSError):
        pass
    return ""


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 (these never raise)


def _parse_options(text: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for option in re.split(r"[,:](?=\s*\w+\s*=)", text):
        name, _, value = (part.strip() for part in option.partition("="))
        if name in options:
            raise ValueError(f"the option {name} is given twice")
        try:
            options[name] = ast.literal_eval(value.title() if value in ("true", "false") else value)
        except (ValueError, SyntaxError):
            options[name] = value
    return options


def _module_with(name: str, source: str, afresh: bool = False) -> ModuleType:
    _about_to_run(source)
    if source.endswith(".py"):
        file = Path(source).expanduser()
        if not file.is_file():
            raise ValueError(f"cannot read {source}: there is no such file")
        module = guarded(f"cannot run {source}", run_file, file.resolve(), afresh)
    else:
        make_importable(Path.cwd())  # as under `python -m`
        module = guarded(f"cannot import {source}", importlib.import_module, source)
    if hasattr(module, name):
        return module
    bots = [
        key
        for key, value in vars(module).items()
        if hasattr(value, "act") and value.__module__ == module.__name__
    ]
    raise ValueError(f"{source} has no {show(name)}" + (f"; try {listed(bots)}" if bots else ""))


def make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))

"""Taking an agent's description apart. Nothing here runs any of its code."""

import ast
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, NamedTuple

import safetensors

from ..util.checks import known_names, show
from ..util.files import StrPath
from .sources import Sources, sources_of_file, sources_of_module, sources_of_object

WEIGHTS_FILE = "policy.safetensors"  # what a training run's folder plays with
NOT_NAMES = {"policy", "torch", "solution", "response", "program"}  # each needs a file or a command
PLAYED_BY = {"knockout-solution": "solution", "knockout-response": "response"}  # by file format


class Spec(NamedTuple):
    """An agent's description, taken apart."""

    file: Path | None  # Python source, or else weights or a solution
    module: str | None
    name: str  # of a class in the file or module, or else of a registered agent
    options: dict[str, Any]

    @property
    def source_file(self) -> Path | None:
        return self.file if self.file and self.file.suffix == ".py" else None

    def sources(self) -> Sources | None:
        """The Python code that it is in, unless that is ours."""
        if self.source_file:
            return sources_of_file(existing_file(self.source_file))
        return sources_of_module(self.module or registered()[self.name].module)


@cache
def registered() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="knockout_env.agents")}


def existing_file(source: StrPath) -> Path:
    if not (file := Path(source).expanduser()).is_file():
        raise ValueError(f"cannot read {source}: there is no such file")
    return file


def name_of(agent: object) -> str:
    return os.fspath(agent) if isinstance(agent, str | os.PathLike) else type(agent).__name__


def parse_spec(description: StrPath) -> Spec:
    """A `Path` always names a file or a folder. A string that could be a name too is refused."""
    target = os.fspath(description).strip()
    options = {}
    names = registered() if isinstance(description, str) else {}
    if names and (match := re.fullmatch(r"program:(?!\s*command\s*=)(.*)", target, re.S)):
        return Spec(None, None, "program", {"command": match[1]})
    if not _exists(target) and (match := re.fullmatch(r"(.+?):(\s*\w+\s*=.*)", target)):
        target = match[1]
        options = _parse_options(match[2])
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
        kind = _format_of(file).partition("/")[0]
        usual = "torch" if "network" in options else "policy"
        return Spec(file, None, PLAYED_BY.get(kind, usual), options)
    if source in names:
        raise ValueError(f"options are written name=value, not {show(name)}")
    if not names or re.search(r"[/\\]", target) or ("." in target and not source):
        raise ValueError(f"unknown agent {show(target)}: there is no such file or folder")
    if not (re.fullmatch(r"\w[\w.]*", source) and name.isidentifier()):
        known_names("agent", [target], sorted(set(names) - NOT_NAMES))
    return Spec(None, source, name, options)


def files_of(agent: object) -> list[Path]:
    """Those that an agent or its description names, with the source that goes with them."""
    if not isinstance(agent, str | os.PathLike):
        sources = sources_of_object(agent)
        return sources.files if sources else []
    try:
        spec = parse_spec(agent)
        sources = spec.sources()
    except ValueError:  # whatever loads it will say why
        return []
    files = [spec.file] if spec.file else []
    files += sources.files if sources else []
    for text in _texts_in(spec.options):
        files += files_of(text)  # an option may be another agent, a network or an encoding
        files += files_named_in(text)
    return list(dict.fromkeys(file.resolve() for file in files))


def _texts_in(option: object) -> Iterator[str]:
    if isinstance(option, str):
        yield option
    elif isinstance(option, dict | list | tuple | set):
        for item in option.values() if isinstance(option, dict) else option:
            yield from _texts_in(item)


def files_named_in(text: str) -> list[Path]:
    """By the whole text, by its words if it is a command, or by a --flag=value among those."""
    words = [text]
    with suppress(ValueError):
        words += shlex.split(text)
    words += [word.partition("=")[2] for word in words if "=" in word]
    files = []
    for file in (Path(word).expanduser().resolve() for word in words if _exists(word)):
        files += sources_of_file(file).files if file.suffix == ".py" else [file]
    return files


def _agent_file(target: str) -> Path:
    path = Path(target).expanduser()
    return path / WEIGHTS_FILE if path.is_dir() else path


def _format_of(file: Path) -> str:
    """What a safetensors file says that it holds. Whatever opens it will explain any fault."""
    with suppress(safetensors.SafetensorError, OSError):
        if file.is_file():
            with safetensors.safe_open(file, "np") as opened:
                return str((opened.metadata() or {}).get("format", ""))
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

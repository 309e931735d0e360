"""The source files that go with a user's code, found by reading it and never by running it.

They are the code's own file, and those in its folder that it names in an import or in a string.
Other files are left out, so that two bots can share a folder.
"""

import ast
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..util.files import read_bytes

OUR_PACKAGES = ("knockout_env", "knockout_agents", "knockout_train", "knockout_cli")
MAX_SOURCE_BYTES = 2**24


class Sources(NamedTuple):
    folder: Path  # from which they are imported
    files: list[Path]

    def read(self) -> dict[Path, bytes]:
        return {file: read_bytes(file, MAX_SOURCE_BYTES) for file in self.files}


def sources_of_file(file: Path) -> Sources:
    """The file itself comes first."""
    file = file.resolve()
    return _gathered(file.parent, [file], [])


def sources_of_module(module: str) -> Sources | None:
    """All of a package that is installed, and None for one of ours or one that is not found."""
    top = module.partition(".")[0]
    if top in OUR_PACKAGES or top in sys.stdlib_module_names or top == "__main__":
        return None
    make_importable(Path.cwd())  # as under `python -m`
    if not (found := importlib.util.find_spec(top)):
        return None
    path = Path(next(iter(found.submodule_search_locations or [found.origin or ""]))).absolute()
    if is_installed(path):
        return Sources(path.parent, sorted(path.rglob("*.py")) if path.is_dir() else [path])
    return _gathered(path.parent, [], module.split("."))


def sources_of_object(thing: object) -> Sources | None:
    """Those of the module that its class is in."""
    module = type(thing).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module.startswith(OUR_PACKAGES) or is_installed(file):
        return None
    return sources_of_file(Path(file))


def make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def is_installed(file: str | Path) -> bool:
    """Whether it belongs to Python or to a library, and not to the user."""
    return str(file).startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    return sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()


def _gathered(folder: Path, files: list[Path], first_names: Iterable[str]) -> Sources:
    names = set(first_names)
    unread = files
    while True:
        names.update(name for file in unread for name in _names_in(file))
        unread = [file for file in _named_in(folder, names) if file not in files]
        if not unread:
            return Sources(folder, files)
        files = files + unread


def _named_in(folder: Path, names: set[str]) -> Iterator[Path]:
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if path.suffix == ".py" and path.stem in names and path.is_file():
                yield path
            elif path.name in names and path.is_dir():
                yield from _named_in(path, names | {"__init__"})


def _names_in(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError):  # importing it will say what is wrong
        for node in ast.walk(ast.parse(read_bytes(file, MAX_SOURCE_BYTES))):
            match node:
                case ast.alias(name=text) | ast.ImportFrom(module=str(text)):
                    yield from text.split(".")
                case ast.Constant(value=str(text)) if " " not in text:
                    yield from re.findall(r"\w+", text)

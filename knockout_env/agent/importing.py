"""Importing a user's file into this process, where other users' files may be already.

Many files are called `bot.py`, so each is imported inside a package whose name holds its path. That
also lets a pickle that names it open in another process. The modules beside it are imported in the
ordinary way, and so a second one of the same name is refused.
"""

import hashlib
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from .sources import Sources, make_importable, sources_of_file

# A digest of the source, and the path in hexadecimal. Stored pickles hold such names.
PACKAGE = re.compile(r"knockout_source_[0-9a-f]{8}_((?:[0-9a-f]{2})+)")

_as_imported: dict[Path, bytes] = {}
_folders: set[Path] = set()  # that we have put on the path
_importing = threading.RLock()  # no thread may see a module that another has only half run


def import_file(file: Path) -> ModuleType:
    """It runs again only if it or a module beside it has been edited."""
    sources = sources_of_file(file)
    texts = sources.read()
    digest = hashlib.sha256(b"".join(texts.values())).hexdigest()[:8]
    with _importing:
        if any(_as_imported.get(path, text) != text for path, text in texts.items()):
            _forget(sources)
        _as_imported.update(texts)
        package = f"knockout_source_{digest}_{bytes(sources.files[0]).hex()}"
        importlib.import_module(package)
        return sys.modules[f"{package}.{module_name(file.resolve())}"]


def module_name(file: Path) -> str:
    return file.stem.replace(".", "_")


def run_as(name: str, file: Path) -> ModuleType:
    """Import a file under this name. Cached bytecode could miss an edit made within the second."""
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    importlib.invalidate_caches()
    before = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        sys.dont_write_bytecode = before
    return module


def may_clash(file: Path) -> bool:
    """Whether a module beside it might be taken for another.

    Beside an earlier file any module counts, since a saved model can name one that no code does.
    """
    folder, (itself, *named) = sources_of_file(file)
    others = [other for other in _folders - {folder} if str(other) in sys.path]
    earlier = {name for other in others for name in _module_names(other)}
    return bool(_clash(folder, named) or earlier & _module_names(folder) - {itself.stem})


def _module_names(folder: Path) -> set[str]:
    packages = {path.parent.name for path in folder.glob("*/__init__.py")}
    return packages | {path.stem for path in folder.glob("[!_]*.py")}


def _clash(folder: Path, files: list[Path]) -> str | None:
    for path in files:
        inside = path.relative_to(folder)
        own = {inside.parts[0].removesuffix(".py"): folder / inside.parts[0]}
        if len(inside.parts) > 1 and not path.with_name("__init__.py").exists():
            own.setdefault(path.stem, path)  # the file may put that folder on the path
        for name, place in own.items():
            if (other := _place_of(name)) and other != place.resolve():
                return f"the module {name} beside it has the same name as {other}; rename one"
    return None


def _place_of(name: str) -> Path | None:
    """The file or the package that `import name` would give, unless that is Python's own."""
    if name in sys.stdlib_module_names:
        return None
    if name in sys.modules:
        found = getattr(sys.modules[name], "__spec__", None)
    else:
        found = importlib.util.find_spec(name)
    place = found and next(iter(found.submodule_search_locations or ()), found.origin)
    return Path(place).resolve() if place else None


def _forget(sources: Sources) -> None:
    files = set(map(str, sources.files))
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in files:
            del sys.modules[name]
            if PACKAGE.fullmatch(package := name.partition(".")[0]):
                sys.modules.pop(package, None)


class _Packages:
    """Makes the package that a name of ours stands for, whether we or a pickle ask for it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if not (match := PACKAGE.fullmatch(name)):
            return None
        file = Path(os.fsdecode(bytes.fromhex(match[1])))
        spec = ModuleSpec(name, self, loader_state=file)  # type: ignore[arg-type]
        spec.submodule_search_locations = [str(file.parent)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, package: ModuleType) -> None:
        assert package.__spec__
        file = package.__spec__.loader_state
        folder, (_, *named) = sources_of_file(file)
        if clash := _clash(folder, named):
            raise ValueError(clash)
        make_importable(folder)
        _folders.add(folder)
        run_as(f"{package.__name__}.{module_name(file)}", file)


sys.meta_path.append(_Packages())

"""Opening the pickles of release 2.0 that hold a bot from a file. This module is closed.

They name the file, and each module beside it, as part of a package whose name holds its path.
"""

import builtins
import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGE = re.compile(r"knockout_file_[0-9a-f]{8}_((?:[0-9a-f]{2})+)")


class OldFileFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if not (match := PACKAGE.fullmatch(name.partition(".")[0])):
            return None
        if name == match[0]:
            package = ModuleSpec(name, None, is_package=True)
            package.submodule_search_locations = [str(_path_in(match[1]).parent)]
            return package
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _InPackage(name, spec.loader.path)
        return spec


def _path_in(hexadecimal: str) -> Path:
    return Path(os.fsdecode(bytes.fromhex(hexadecimal)))


class _InPackage(SourceFileLoader):
    """Leads a module's imports of those beside it into its package, where the pickle has them."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        package = sys.modules[self.name.partition(".")[0]]
        top = name.partition(".")[0]
        usual = level or fromlist == [] or top in sys.stdlib_module_names  # C code passes a list
        if usual or not PathFinder.find_spec(top, package.__path__):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{package.__name__}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{package.__name__}.{top}"]

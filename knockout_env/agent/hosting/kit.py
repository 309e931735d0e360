"""What a host needs to load an agent, and loading it there."""

import os
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import cloudpickle

from ...game.rules import Rules
from ..copying import Original
from ..descriptions import Spec
from ..generators import global_generators, held_generators, reseed
from ..importing import module_name, run_as
from ..loading import maker_of, ready_agent
from ..protocol import Agent, guarded
from ..sources import OUR_PACKAGES, is_installed


@dataclass(frozen=True)
class Kit:
    """Every host that is given this plays the same agent, whatever becomes of its files."""

    spec: Spec
    home: Path  # the working folder
    folder: Path | None  # from which its code is imported, unless that is installed
    sources: dict[Path, bytes]
    pickled: bytes | None = None  # the agent as its first host made it, if that can be had

    @classmethod
    def of(cls, spec: Spec) -> Self:
        sources = spec.sources()
        if not sources or is_installed(sources.folder):
            return cls(spec, Path.cwd(), None, {})
        return cls(spec, Path.cwd(), sources.folder, sources.read())

    def is_in_place(self) -> bool:
        """Whether its source is on this machine, and has not been edited."""
        return all(
            file.is_file() and file.read_bytes() == text for file, text in self.sources.items()
        )

    def restore(self, target: Path) -> None:
        """Write its source into another folder, with links to whatever else is beside that."""
        assert self.folder
        for file, text in self.sources.items():
            copy = target / file.relative_to(self.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(text)
        for folder in {file.parent for file in self.sources}:
            for path in folder.glob("*"):
                with suppress(OSError):  # it has just been written
                    if path.name != "__pycache__":
                        (target / path.relative_to(self.folder)).symlink_to(path)

    def load(self, folder: Path | None, rules: Rules | None) -> Original:
        """In a new process, which becomes the agent's own. Its source is now in `folder`."""
        with suppress(OSError):  # another machine may lack it
            os.chdir(self.home)
        if folder:
            sys.path.insert(0, str(folder))
        sys.dont_write_bytecode = True

        def import_plainly(file: Path) -> ModuleType:
            name = module_name(file)
            name += "_" if name in sys.modules else ""  # it must not replace `random`, say
            return run_as(name, folder / next(iter(self.sources)).name if folder else file)

        def ready(agent: Agent) -> Agent:
            return ready_agent(agent, rules) if rules else agent

        reseed(global_generators(), 0)
        make = maker_of(self.spec, import_plainly)
        reseed(global_generators(), 0)  # again, since the import may have brought in torch
        if self.pickled is None:
            return Original(ready(make()), lambda: ready(make()))
        with suppress(ValueError):  # making it may set globals, though its data may have gone
            make()
        return Original(ready(guarded("cannot unpickle it", pickle.loads, self.pickled)))


def pickled_if_possible(agent: Agent) -> bytes | None:
    with suppress(Exception):
        return bytes(cloudpickle.dumps(agent))
    return None


def generators_in_modules(folder: Path) -> list[Any]:
    """Those among the globals of the modules from a folder, and in their classes."""
    holders: list[object] = []
    for name, module in sorted(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        if (
            file.startswith(str(folder))
            and not is_installed(file)
            and not name.startswith(OUR_PACKAGES)
        ):
            for key, value in vars(module).items():
                if isinstance(value, type) and value.__module__ == name:
                    holders += vars(value).values()
                elif not key.startswith("__"):
                    holders.append(value)
    return held_generators(holders)

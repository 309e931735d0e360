"""What a store knows an agent by. This is only what is stated: the store checks the rest."""

import hashlib
import io
import os
import pickle
import re
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from knockout_env.agent import files_named_in, files_of, is_generator, name_of, parse_spec

PATH = re.compile(r".{0,999}[./\\].{0,999}")


def identity_of(agent: object) -> str:
    """A digest of its description or its pickle, and of the files that go with that."""
    files = files_of(agent)
    if isinstance(agent, str | os.PathLike):
        spec = parse_spec(agent)
        stated = repr([spec.module, spec.name, spec.options]).encode()
    else:
        stated, paths = _pickled(agent)
        files += [file for path in sorted(paths) for file in files_named_in(path)]
        # The script that holds the contest changes for other reasons, and its code is in `stated`.
        script = getattr(sys.modules["__main__"], "__file__", None)
        files = [file for file in files if not script or file != Path(script).resolve()]
    digest = hashlib.sha256(stated)
    for file in filter(Path.is_file, files):
        with file.open("rb") as opened:
            digest.update(bytes(file) + hashlib.file_digest(opened, "sha256").digest())
    return digest.hexdigest()


def _pickled(agent: object) -> tuple[bytes, set[str]]:
    """With each text in it that might be a path."""
    pickler = _Pickler(stream := io.BytesIO())
    try:
        pickler.dump(agent)
    except Exception as error:
        raise ValueError(
            f"a store cannot tell {name_of(agent)} from another, because it cannot be pickled "
            f"({error}); name it as 'file.py:Class'"
        ) from error
    return stream.getvalue(), pickler.paths


class _Pickler(pickle.Pickler):
    """It takes code by its instructions, so that a class from a script or a notebook will do."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.paths: set[str] = set()

    def persistent_id(self, thing: object) -> str | None:
        if isinstance(thing, str | Path) and PATH.fullmatch(str(thing)):
            self.paths.add(str(thing))
        if isinstance(thing, type):
            methods = [method for kind in thing.__mro__ for method in vars(kind).values()]
            codes = [method.__code__ for method in methods if isinstance(method, FunctionType)]
            return repr([thing.__qualname__, *map(_instructions, codes)])
        if isinstance(thing, FunctionType):
            return repr(_instructions(thing.__code__))
        if isinstance(thing, ModuleType):
            return thing.__name__
        return "a generator, which the scorer seeds" if is_generator(thing) else None


def _instructions(part: object) -> object:
    if isinstance(part, CodeType):
        return part.co_code, part.co_names, list(map(_instructions, part.co_consts))
    return sorted(map(repr, part)) if isinstance(part, frozenset) else part

"""Reading files as people save them, and writing them so that a crash leaves no half file."""

import io
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .checks import flag, show

StrPath = str | os.PathLike[str]

TEXT_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251")
PAUSES = (0.01, 0.04, 0.2, 0.75, 2.0)  # seconds between tries to replace a file that is in use


@contextmanager
def blamed_on(where: str) -> Iterator[None]:
    """Say where in a file a fault lies."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def as_path(path: StrPath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"a file's name must be text or a Path, not {show(path)}")
    return Path(path).expanduser()


@contextmanager
def opened(path: StrPath, limit: int) -> Iterator[BinaryIO]:
    """A file of at most `limit` bytes. A pipe is read in first, as it has no size and no seek."""
    source = as_path(path)
    try:
        with source.open("rb") as given:
            file = given if source.is_file() else io.BytesIO(given.read(limit + 1))
            if file.seek(0, os.SEEK_END) > limit:
                raise ValueError(f"{path} is larger than the limit of {limit:,} bytes")
            file.seek(0)
            yield file
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def readable(path: StrPath, limit: int) -> Path:
    """For a library that opens the file itself: check that it can, and that it is not too large."""
    with opened(path, limit):
        return as_path(path)


def read_bytes(path: StrPath, limit: int) -> bytes:
    with opened(path, limit) as file:
        return file.read()


def read_text(path: StrPath, limit: int) -> str:
    """With plain line endings, and no marks of a file's start or end, which joined files keep."""
    from chardet import detect

    data = read_bytes(path, limit).rstrip(b"\x1a")
    found = detect(data, include_encodings=TEXT_ENCODINGS, max_bytes=len(data) + 1)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), found["encoding"] or "utf-8").read()
    except UnicodeError:
        raise ValueError(
            f"{path} is not a text file in UTF-8, UTF-16, Windows-1252 or -1251"
        ) from None
    return text.replace("\ufeff", "")


def check_format(found: object, kind: str, version: int = 1) -> None:
    """Formats are named "knockout-<kind>/<version>"."""
    match = re.fullmatch(rf"knockout-{kind}/(\d{{1,9}})", str(found).strip())
    if not match or int(match[1]) < 1:
        raise ValueError(f"its format is {show(found)}, not 'knockout-{kind}/{version}'")
    if int(match[1]) > version:
        raise ValueError(f"its format {found} is newer than this release reads; upgrade to open it")


def same_file(one: StrPath, other: StrPath) -> bool:
    first, second = as_path(one), as_path(other)
    return first.exists() and second.exists() and first.samefile(second)


def check_different(paths: Iterable[StrPath | None]) -> None:
    files = [as_path(path).resolve() for path in paths if path]
    for file in files:
        if files.count(file) > 1:
            raise ValueError(f"{file.name} is named twice; these must be different files")


@dataclass
class Output:
    """A file that is to be written later, and stays the same one if the working folder changes."""

    name: str  # as the user gave it
    path: Path
    overwrite: bool

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.name


def check_writable(path: StrPath, overwrite: bool, inputs: Iterable[StrPath | None] = ()) -> Output:
    """Find out before the work is done whether its result can be saved, and not over its inputs."""
    overwrite = flag("overwrite", overwrite)
    file = as_path(path).absolute()
    if any(source and same_file(file, source) for source in inputs):
        raise ValueError(f"{path} is also an input, and would be lost; choose another name")
    if isinstance(path, Output):
        return path
    if file.exists() and not file.is_file():
        raise ValueError(f"{path} is a {'folder' if file.is_dir() else 'device'}; name a file")
    if file.exists() and not overwrite:
        raise ValueError(f"{path} already exists; choose another name, or ask to overwrite it")
    folder = next(parent for parent in file.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {path}: {folder} is not a writable folder")
    return Output(os.fspath(path), file, overwrite)


@contextmanager
def replacing(path: Path | Output) -> Iterator[BinaryIO]:
    """A draft that becomes the file if all goes well. A link to it and its permissions stay.

    A finished draft that cannot take the file's place is kept beside it, and the error says where.
    """
    target = Path(path).resolve()
    spare = target.with_stem(f"{target.stem[:50]}-{secrets.token_hex(4)}")
    draft = spare.with_name(f".{spare.name}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _put_in_place(draft, path, spare)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise type(error)(error.errno, f"cannot write {path}: {error.strerror}") from None


def _put_in_place(draft: Path, path: Path | Output, spare: Path) -> None:
    target = Path(path).resolve()
    try:
        if isinstance(path, Output) and not path.overwrite:
            target.touch(exist_ok=False)  # another run may have written it since it was checked
            path.overwrite = True
        for pause in PAUSES:
            with suppress(PermissionError):  # on Windows, for as long as a reader has it open
                draft.replace(target)
                return
            time.sleep(pause)
        draft.replace(target)
    except OSError as error:
        draft.replace(spare)
        reason = f"{error.strerror}, so the new one is saved as {spare.name}"
        raise type(error)(error.errno, reason) from None


def write_atomically(path: Path | Output, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def do_each(jobs: Iterable[Callable[[], object]]) -> None:
    """One that fails does not cost the others."""
    failures = []
    for job in jobs:
        try:
            job()
        except (Exception, SystemExit) as error:  # rich exits if its reader has gone
            failures.append(error)
    for failure in failures:
        if not isinstance(failure, OSError):
            raise failure
    if failures:
        raise OSError("; ".join(map(str, failures))) from failures[0]

"""Settings as a TOML file."""

import re
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from knockout_env.util import StrPath, blamed_on, check_format, read_text, write_atomically

from .settings import Given

VERSION = 4
FORMAT = f"knockout-settings/{VERSION}"
MAX_FILE_BYTES = 2**16
# Text that is copied from a web page has them between words. Strings and comments keep theirs.
NO_BREAK_SPACE = re.compile(r"""("(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*)|\u00a0""")


def upgraded(values: Given, version: int) -> Given:
    """Settings that were written in an earlier format, with the meaning that they had then."""
    values = dict(values)
    if version < 3:
        values.setdefault("algo", "selfplay")
        if values["algo"] == "maskable-ppo":
            values["encoding"] = values.get("encoding") or "flat"
            values["against"] = values.get("against") or "random"
        # These were accepted, and did nothing.
        if values["algo"] == "mmd":
            values.pop("clip", None)
        if values.get("network"):
            values.pop("width", None)
            values.pop("depth", None)
    if version < 2:
        values = {"optimizer": "adam", "learning_rate": 3e-3, "encoding": "moves"} | values
    return values


def read_settings(path: StrPath) -> Given:
    text = read_text(path, MAX_FILE_BYTES)
    with blamed_on(str(path)):
        values = _with_plain_names(_parse(text).unwrap())
        version = str(values.pop("format", FORMAT)).strip()
        check_format(version, "settings", VERSION)
        if isinstance(mix := values.get("mix"), list):
            values["mix"] = [_with_plain_names(one) if type(one) is dict else one for one in mix]
    return upgraded(values, int(version.rpartition("/")[2]))


def write_settings(path: Path, values: Given) -> None:
    """A file that is there keeps its comments, its order and its other settings."""
    if path.exists():
        document = _parse(read_text(path, MAX_FILE_BYTES))
    else:
        document = tomlkit.document()
        document["format"] = FORMAT
    spellings = {_plain(name): name for name in document}
    for name, value in values.items():
        if value is not None:  # TOML cannot say it
            document[spellings.get(name, name)] = value
    write_atomically(path, document.as_string())


def _parse(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(NO_BREAK_SPACE.sub(lambda match: match[1] or " ", text))
    except (TOMLKitError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}") from None


def _with_plain_names(given: Given) -> Given:
    values = {_plain(name): value for name, value in given.items()}
    if len(values) < len(given):
        raise ValueError("a setting is given twice, in two spellings")
    return values


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")

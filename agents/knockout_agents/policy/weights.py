"""Weights and checkpoints on disk: safetensors, with a header that says what they are."""

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from knockout_env import ENCODINGS, Rules
from knockout_env.agent import WEIGHTS_FILE
from knockout_env.game import HOUSE_RULES, rules_from
from knockout_env.util import (
    Output,
    StrPath,
    blamed_on,
    check_format,
    listed,
    readable,
    show,
    write_atomically,
)

from .behaviour import Sketch

MAX_BYTES = 2**28
# Each kind's newest version and its size limit, where those are not 1 and MAX_BYTES. An optimizer's
# state can be hundreds of times its network, and whatever fitted in memory must be saved.
FORMATS = {"weights": (3, MAX_BYTES), "checkpoint": (3, 2**40)}

MOVE_ENCODINGS = "moves", "clues", "tells"  # those that list the legal moves

Arrays = dict[str, NDArray[Any]]
Header = dict[str, object]


def save_arrays(path: Path | Output, kind: str, arrays: Arrays, header: Header) -> None:
    """Write a file of the format "knockout-<kind>". Each value of the header is kept as JSON."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = header | {"version": version("knockout-env"), "crc32": _checksum(arrays)}
    metadata = {name: json.dumps(value) for name, value in header.items()}
    newest, limit = FORMATS.get(kind, (1, MAX_BYTES))
    data = safetensors.numpy.save(arrays, metadata | {"format": f"knockout-{kind}/{newest}"})
    if len(data) > limit:
        raise ValueError(f"{path} would take {len(data):,} bytes, past the limit of {limit:,}")
    write_atomically(path, _with_sorted_header(data))


def _with_sorted_header(data: bytes) -> bytes:
    """safetensors writes the metadata in a random order, and equal contents must give one file."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    text = json.dumps(header, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    return b"".join([data[:8], text.ljust(end - 8), memoryview(data)[end:]])


def load_arrays(path: StrPath, kind: str) -> tuple[Arrays, Header]:
    newest, limit = FORMATS.get(kind, (1, MAX_BYTES))
    source = readable(path, limit)
    try:
        with safetensors.safe_open(source, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
        check_format(metadata.pop("format", None), kind, newest)
        header = {name: json.loads(value) for name, value in metadata.items()}
    except (safetensors.SafetensorError, json.JSONDecodeError, TypeError, RecursionError) as error:
        if zipfile.is_zipfile(source):
            raise ValueError(
                f"{path} is a zip, like the models of Stable-Baselines3. Those are pickles, so we "
                "never load one unasked: name its run's folder, or load it yourself with its env "
                "and pass knockout_train.TorchAgent(model)"
            ) from None
        raise ValueError(f"{path} is damaged, or is not a safetensors file ({error})") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if header.get("crc32") != _checksum(arrays):
        raise ValueError(f"{path} is damaged: its numbers do not match its checksum")
    own_network = kind == "checkpoint" or "network" in header  # it may hold a mask of -inf
    if not (own_network or all(np.isfinite(array).all() for array in arrays.values())):
        raise ValueError(f"{path} is damaged: it holds numbers that are not finite")
    return arrays, header


class EncodingSketch(NamedTuple):
    """What a user's own encoding gave in the fixed games, at a table of this size."""

    players: int
    sketch: Sketch


class Weights(NamedTuple):
    path: Path
    arrays: Arrays
    encoding: str  # its version
    rules: Rules
    network: str  # the name of the user's own class, or nothing
    architecture: str  # see `architecture_for`
    more_rules: tuple[Rules, ...] = ()  # the others in the mix that it was trained on
    encoding_sketch: EncodingSketch | None = None

    @property
    def trained_for(self) -> tuple[Rules, ...]:
        return self.rules, *self.more_rules


def architecture_for(encoding: str, network: str = "", scorer: str = "scorer") -> str:
    """The kind of network. `scorer` is the kind to take if the encoding lists the moves."""
    if network:
        return "own"
    lists_moves = encoding in (ENCODINGS[name].version for name in MOVE_ENCODINGS)
    return scorer if lists_moves else "mlp"


def save_weights(weights: Weights, training: Header) -> None:
    header: Header = {
        "encoding": weights.encoding,
        "architecture": weights.architecture,
        "rules": _house_rules(weights.rules),
        "training": training,
    }
    if weights.network:
        header["network"] = weights.network
    if weights.more_rules:
        header["more_rules"] = [_house_rules(rules) for rules in weights.more_rules]
    if weights.encoding_sketch:
        header["encoding_sketch"] = weights.encoding_sketch._asdict()
    save_arrays(weights.path, "weights", weights.arrays, header)


def load_weights(path: StrPath) -> Weights:
    """From a weights file, or a run's folder."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"path must name a weights file or a run's folder, not {show(path)}")
    file = Path(path).expanduser()
    if file.is_dir():
        file /= WEIGHTS_FILE
    arrays, header = load_arrays(file, "weights")
    with blamed_on(str(file)):
        try:
            return _weights_from(file, arrays, header)
        except (KeyError, TypeError) as error:
            raise ValueError(f"its header is damaged ({error!r})") from None


def _weights_from(file: Path, arrays: Arrays, header: dict[str, Any]) -> Weights:
    encoding = str(header.get("encoding"))
    network = str(header.get("network", ""))
    architecture = header.get("architecture", architecture_for(encoding, network))  # not in 1
    rules, *more_rules = (
        rules_from({"num_players": 2} | house_rules)
        for house_rules in [header["rules"], *header.get("more_rules", [])]
    )
    sketch = None
    if found := header.get("encoding_sketch"):
        sketch = EncodingSketch(found["players"], [float(one) for one in found["sketch"]])
    return Weights(
        file, arrays, encoding, rules, network, str(architecture), tuple(more_rules), sketch
    )


def check_trained_for(path: StrPath, trained: Rules | Sequence[Rules], asked: Rules) -> None:
    """The table's size does not count. The message sets the nearest rules beside those asked."""
    wanted = _house_rules(asked)
    differences = []
    for rules in [trained] if isinstance(trained, Rules) else trained:
        differing = [name for name in HOUSE_RULES if getattr(rules, name) != wanted[name]]
        if not differing:
            return
        differences.append({name: getattr(rules, name) for name in differing})
    nearest = min(differences, key=len)
    known = listed((f"{name}={value!r}" for name, value in nearest.items()), "and")
    unknown = listed((repr(wanted[name]) for name in nearest), "and")
    raise ValueError(
        f"{path} was trained for {known}, not {unknown}; "
        "to play it all the same, add the option any_rules=true, as in NAME:any_rules=true"
    )


def _house_rules(rules: Rules) -> dict[str, object]:
    return {name: getattr(rules, name) for name in HOUSE_RULES}


def _checksum(arrays: Arrays) -> int:
    return zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))

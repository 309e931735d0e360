"""All that a run needs to carry on, in one file."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from knockout_agents.policy import Arrays, Header, Sketch, load_arrays

from ..networks.policy import uncompiled
from .learner import Learner, attributes_of, parts_of
from .report import Report
from .settings import Given
from .settings_file import VERSION, upgraded
from .state import packed, unpacked

MAX_NETWORK_BYTES = 80 * 2**20  # each report rewrites it, with about six times as much for SOAP

Sketches = dict[str, Sketch | None]  # by the name of a setting


class Checkpoint(NamedTuple):
    arrays: Arrays
    settings: Given
    history: list[Report]
    sketches: Sketches


def check_size(learner: Learner) -> None:
    networks = [part for part in parts_of(learner).values() if isinstance(part, nn.Module)]
    size = sum(tensor.nbytes for one in networks for tensor in one.state_dict().values())
    if size > MAX_NETWORK_BYTES:
        raise ValueError(
            f"the networks take {size:,} bytes, past the limit of {MAX_NETWORK_BYTES:,}; "
            "make them smaller"
        )


def checkpoint_of(
    learner: Learner, history: list[Report], sketches: Sketches
) -> tuple[Arrays, Header]:
    arrays: Arrays = {}
    parts = parts_of(learner)
    state = {}
    for name, value in attributes_of(learner).items():
        if name in parts:
            value = uncompiled(value).state_dict()
        elif isinstance(value, Tensor):
            value = value.detach()
        state[name] = packed(value, f"{type(learner).__name__}.{name}", arrays)
    # A header has too little room for these.
    arrays["state"] = _as_array(state)
    arrays["history"] = _as_array(history)
    header: Header = {
        "settings": learner.settings.as_given(),
        "settings_version": VERSION,
        "sketches": sketches,
    }
    return arrays, header


def load_checkpoint(path: Path) -> Checkpoint:
    arrays, found = load_arrays(path, "checkpoint")
    header: dict[str, Any] = found
    settings = header.get("settings")
    history = json.loads(bytes(arrays["history"])) if "history" in arrays else header.get("history")
    if not (isinstance(settings, dict) and isinstance(history, list) and history):
        raise ValueError(f"{path} is damaged: it lacks the settings or the history")
    settings = upgraded(settings, header.get("settings_version", 1))
    return Checkpoint(arrays, settings, history, header.get("sketches", {}))


def restore(learner: Learner, arrays: Arrays) -> None:
    """Whatever an optimizer may hold on to is changed in place."""
    if "state" in arrays:
        trees = json.loads(bytes(arrays["state"]))
        state = {name: unpacked(tree, arrays, learner.device) for name, tree in trees.items()}
    else:
        state = _state_before_format_3(learner, arrays)
    for name, part in parts_of(learner).items():
        uncompiled(part).load_state_dict(state.pop(name))
    for name, value in state.items():
        held = getattr(learner, name, None)
        if isinstance(held, Tensor) and held.requires_grad:
            held.detach().copy_(value)
        else:
            setattr(learner, name, value)


def _state_before_format_3(learner: Learner, arrays: Arrays) -> dict[str, Any]:
    """Those held "networks/NETWORK.NAME" and "optimizer/INDEX/NAME". MaskablePPO had no NETWORK."""
    moments: dict[int, dict[str, Tensor]] = {}
    state = {"optimizer": parts_of(learner)["optimizer"].state_dict() | {"state": moments}}
    for key, array in arrays.items():
        match key.split("/"):
            case ["optimizer", index, name]:
                moments.setdefault(int(index), {})[name] = torch.tensor(array)
            case ["networks", name]:
                network = "policy"
                if learner.settings.algo != "maskable-ppo":
                    network, _, name = name.partition(".")
                state.setdefault(network, {})[name.removeprefix("_orig_mod.")] = torch.tensor(array)
    return state


def _as_array(plain: object) -> Any:
    return np.frombuffer(json.dumps(plain).encode(), np.uint8)

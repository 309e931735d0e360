"""A learner's state as JSON and arrays, so that opening it runs no code."""

from collections import Counter, OrderedDict, deque
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knockout_agents.policy import Arrays

SEQUENCES = {"list": list, "tuple": tuple, "set": set}
DICTS = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}


def packed(value: object, name: str, arrays: Arrays) -> Any:
    """A plain value, or [its kind, ...]. Its arrays go into `arrays`, and `name` is for errors."""

    def kept(array: Any) -> str:
        key = f"state/{len(arrays)}"
        arrays[key] = array
        return key

    def each(items: Any) -> list[Any]:
        return [packed(item, name, arrays) for item in items]

    match value:
        case Tensor() if value.requires_grad and value.is_leaf:
            raise ValueError(f"{name} holds parameters; put them in a module or a ParameterList")
        case Tensor() if value.dtype == torch.bfloat16:  # NumPy has no such type
            return ["bfloat16", packed(value.float(), name, arrays)]
        case Tensor():
            return ["tensor", kept(value.detach().cpu().numpy()), value.is_cpu]
        case np.ndarray() if value.dtype.kind in "biuf":
            return ["array", kept(value)]
        case np.bool_() | np.integer() | np.floating():
            return ["scalar", kept(np.asarray(value))]
        case np.random.Generator() if type(value.bit_generator) is np.random.PCG64:
            return ["generator", value.bit_generator.state]
        case deque():
            return ["deque", each(value), value.maxlen]
        case dict() if type(value) in DICTS.values():
            return [type(value).__name__, each(value), each(value.values())]
        case _ if type(value) in SEQUENCES.values():
            return [type(value).__name__, each(value)]
        case _ if value is None or type(value) in (bool, int, float, str):
            return value
    raise ValueError(
        f"{name} holds a {type(value).__name__}, which a checkpoint cannot keep. It keeps tensors, "
        "arrays, plain data, and attributes with a state_dict that `setup` made. If a resumed run "
        "can do without this one, list it in `unsaved`"
    )


def unpacked(tree: Any, arrays: Arrays, device: torch.device) -> Any:
    """A tensor that was not on the CPU goes to the `device`."""

    def each(items: list[Any]) -> list[Any]:
        return [unpacked(item, arrays, device) for item in items]

    match tree:
        case ["bfloat16", tensor]:
            return unpacked(tensor, arrays, device).bfloat16()
        case ["tensor", key, on_cpu]:
            return torch.tensor(arrays[key], device="cpu" if on_cpu else device)
        case ["array", key]:
            return arrays[key].copy()
        case ["scalar", key]:
            return arrays[key][()]
        case ["generator", state]:
            rng = np.random.default_rng()
            rng.bit_generator.state = state
            return rng
        case ["deque", items, longest]:
            return deque(each(items), longest)
        case [kind, keys, values]:
            return DICTS[kind](dict(zip(each(keys), each(values), strict=True)))
        case [kind, items]:
            return SEQUENCES[kind](each(items))
    return tree

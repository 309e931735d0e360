"""The raw state and the backend as plain data, for pickles."""

import numpy as np
from numpy.typing import ArrayLike

from ..core import Backend, NumbaBackend, NumpyBackend, Rows, numba_problem
from ..core import layout as at
from ..util.checks import known_names
from ..util.pickling import Codec, State


def _named(rows: ArrayLike) -> State:
    return {"columns": tuple(at.COLUMNS), "rows": np.asarray(rows, np.int64)}


def _in_order(data: State) -> Rows:
    """A column that is newer than the pickle, such as a new house rule's, holds 0."""
    if list(data["columns"]) == at.COLUMNS:
        return np.require(data["rows"], np.int64, ["C", "W"])
    known_names("column in a pickle, which may be a newer release's:", data["columns"], at.COLUMNS)
    rows = np.zeros((len(data["rows"]), at.WIDTH), np.int64)
    rows[:, list(map(at.COLUMNS.index, data["columns"]))] = data["rows"]
    return rows


def _backend(data: State) -> Backend:
    """0 threads stands for NumPy, which also serves where Numba is missing."""
    compiles = data["threads"] and not numba_problem()
    return NumbaBackend(data["threads"]) if compiles else NumpyBackend()


ROWS = Codec(_named, _in_order)
BACKEND = Codec(lambda backend: {"threads": getattr(backend, "threads", 0)}, _backend)
COMPILED = Codec(bool, lambda compiled: compiled and not numba_problem())

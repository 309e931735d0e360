"""Names for compiled kernels on disk, which change whenever their code does."""

import hashlib
import zlib
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType

import numpy as np


def fingerprint(functions: Iterable[FunctionType]) -> str:
    """A hash of the code as it is in memory, which a file that is edited later cannot change."""
    parts = (f"{one.__name__}{_contents(one.__code__, one.__globals__)}" for one in functions)
    return digest(sorted(parts))


def digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _contents(code: CodeType, names: dict[str, object]) -> list[object]:
    """The instructions, and each constant that Numba would build in: its own, or a global."""
    used = [names.get(name) for name in code.co_names]
    modules = [vars(one) for one in used if isinstance(one, ModuleType)]
    used += [module.get(name) for module in modules for name in code.co_names]
    return [
        code.co_code,
        code.co_names,
        [_contents(one, names) if isinstance(one, CodeType) else one for one in code.co_consts],
        [one for one in used if isinstance(one, int | float | tuple)],
        [one._fields for one in used if isinstance(one, type) and hasattr(one, "_fields")],
        [zlib.crc32(one.tobytes()) for one in used if isinstance(one, np.ndarray)],
    ]

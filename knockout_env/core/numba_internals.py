"""All that relies on Numba's private API. tests/test_compiler.py names any part that has changed.

Public means exist for both jobs, but cost too much: with `register_jitable`, compiling takes 2.4
times as long, and with `cache=True`, each process waits half a second longer for its first kernel.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cache, partial
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target

from .fingerprint import digest

# The functions that a kernel calls


class Draft(JITCodeLibrary):  # type: ignore[misc]
    """A function's code, left as it is for the kernels that link it to optimize and assemble.

    Numba would do both for each function again at every depth.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _typing_context() -> Any:
    """A copy of Numba's that types each kind of call only once. Calls must have no keywords."""
    context = copy(cpu_target.typing_context)
    resolve = cache(partial(context.resolve_function_type, kws={}))
    context.resolve_function_type = lambda function, kinds, _: resolve(function, tuple(kinds))
    return context


@cache
def _drafted(function: Any, kinds: tuple[Any, ...]) -> Any:
    flags = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = True
    flags.error_model = "numpy"
    flags.no_rewrites = True  # they serve array expressions, which kernels do not have
    target = cpu_target.target_context
    draft = Draft(target.codegen(), function.__name__)
    return compile_extra(_typing_context(), target, function, kinds, None, flags, {}, draft)


def signature_of(function: Any, kinds: tuple[Any, ...]) -> Any:
    return _drafted(function, kinds).signature


def emit_call(function: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    drafted = _drafted(function, signature.args)
    context.add_linking_libs([drafted.library])
    return context.call_internal(builder, drafted.fndesc, signature, arguments)


# The kernels


class KernelCache(FunctionCache):  # type: ignore[misc]
    """A cache file that is damaged, or cannot be written, costs only a compilation."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba asks for this before each load and save, so here each key gets files of its own.

        Under one index, two processes that saved at once could put different code in one file.
        """
        key = super()._index_key(signature, codegen)
        name = f"{self._impl.filename_base}-{digest([numba.__version__, key])}"
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self.cache_path, name, stamp)
        return key

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, which a finished kernel never uses."""
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def jit(function: Callable[..., Any]) -> Any:
    """Cached machine code that releases the GIL. It cannot allocate, so it counts no references."""
    compiled = numba.njit(function, nogil=True, _nrt=False, no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        compiled._cache = KernelCache(function)
    return compiled

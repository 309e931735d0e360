import inspect
import os
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, knockout, python

from knockout_env.core import numba_problem
from knockout_env.core.fingerprint import fingerprint
from knockout_env.encodings.base import columns

FIRST_DEALER = "import knockout_env as ko; print(ko.Batch(1, 2, seed=0).current_player[0])"


@pytest.mark.slow
def test_compiling_is_announced_cached_and_redone_when_a_rule_in_another_file_changes():
    shutil.copytree(
        ROOT / "knockout_env", "knockout_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    first, second = python("-c", FIRST_DEALER), python("-c", FIRST_DEALER)
    assert "compiling" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, "")

    rules = Path("knockout_env/core/play.py")
    rules.write_text(rules.read_text().replace("(dealer + 1) % players", "dealer"))
    assert int(python("-c", FIRST_DEALER).stdout) == 1 - int(first.stdout)


@pytest.mark.release
def test_workers_do_not_announce_compiling_again():
    cold = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    result = knockout("eval", "greedy", "--games", 40_000, "--workers", 2, env=cold)
    assert (result.returncode, result.stderr.count("compiling")) == (0, 1)


@pytest.mark.slow
def test_compiling_leaves_the_garbage_collector_as_it_was_even_if_it_fails():
    script = """
import contextlib, gc, knockout_env as ko, numpy
from knockout_env.core.backends import run_per_game
for switch in (gc.enable, gc.disable):
    switch()
    with contextlib.suppress(Exception):
        run_per_game(lambda state, game, i: open(i), numpy.zeros((1, 1), int))
    print(gc.isenabled())
"""
    result = python("-c", script)
    assert (result.stdout, "compiling" in result.stderr) == ("True\nFalse\n", True)


@pytest.mark.slow
def test_an_install_with_nowhere_to_cache_still_works():
    shutil.copytree(
        ROOT / "knockout_env", "knockout_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in ("knockout_env/core/__pycache__", "home"):
        Path(blocked).touch()  # a file in the folder's place stops even root
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(Path("home").resolve()))
    result = python("-c", FIRST_DEALER, env=os.environ | homeless | {"NUMBA_CACHE_DIR": ""})
    assert result.stdout.strip() in ("0", "1")
    assert "compiling" in result.stderr


@pytest.mark.slow
def test_threads_are_safe_beside_torch_and_in_forked_workers():
    script = """
import multiprocessing, torch, knockout_env as ko
def look(_):
    return int(ko.Batch(40_000, seed=0, threads=2).observe().sum())
torch.ones(300, 300) @ torch.ones(300, 300)
here = look(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(look, range(2)) == [here, here])
"""
    assert python("-c", script).stdout == "True\n"


@pytest.mark.release
def test_a_file_edited_after_it_was_imported_does_not_poison_the_cache():
    Path("kernel.py").write_text("STEP = 1\ndef add(state, game, i):\n    state[game] += STEP\n")
    script = """
import numpy, pathlib, kernel
from knockout_env.core.backends import run_per_game
path, rows = pathlib.Path("kernel.py"), numpy.zeros((1, 1), int)
path.write_text(path.read_text().replace("= 1", "= 22"))
run_per_game(kernel.add, rows)
print(rows.item())
"""
    cache = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    assert [python("-c", script, env=cache).stdout for _ in range(2)] == ["1\n", "22\n"]

    for ending in ("nbc", "nbi"):  # an emptied cache is made again
        for file in Path("cache").rglob(f"*.{ending}"):
            file.write_bytes(b"")
        damaged, mended = (python("-c", script, env=cache) for _ in range(2))
        assert (damaged.stdout, "compiling" in damaged.stderr, mended.stderr) == ("22\n", True, "")


@pytest.mark.slow
def test_processes_that_fill_the_cache_at_once_do_not_load_each_others_code():
    Path("kernel.py").write_text("def copy(state, game, i, given):\n    state[game] = given[i]\n")
    script = """
import sys, numpy, kernel
from knockout_env.core.backends import run_per_game
rows = numpy.zeros((1, 1), int)
run_per_game(kernel.copy, rows, numpy.full(1, 7, sys.argv[1]))
print(rows.item())
"""

    def run(kind):
        return python("-c", script, kind, env=os.environ | {"NUMBA_CACHE_DIR": kind}).stdout

    # Each finds the cache empty. Then one is the last to write an index, and the other its code.
    assert run("int64") == run("float64") == "7\n"
    shutil.copytree("float64", "int64", ignore=shutil.ignore_patterns("*.nbi"), dirs_exist_ok=True)
    assert run("int64") == "7\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "trouble",
    ["os.environ['NUMBA_DISABLE_JIT'] = '1'", "import numba.core; del numba.core.event.Listener"],
)
def test_a_numba_that_cannot_compile_for_us_is_done_without(trouble):
    script = (
        f"import os; {trouble}; import knockout_env as ko; ko.env(); print(ko.Batch(1).backend)"
    )
    assert python("-c", script).stdout == "numpy\n"


def test_numba_still_has_the_private_parts_that_we_rely_on():
    from numba.core import caching, codegen, compiler, cpu, dispatcher, options

    relied_on = {
        codegen.JITCodeLibrary: {
            "_optimize_functions": 2,
            "_optimize_final_module": 1,
            "_finalize_final_module": 1,
        },
        caching.FunctionCache: {"_index_key": 3, "_load_overload": 3, "load_overload": 3},
        caching.IndexDataCacheFile: {"__init__": 4},
        cpu.CPUContext: {"call_internal": 5, "add_linking_libs": 2},
    }
    advice = "has changed in this Numba: mend knockout_env/core/numba_internals.py"
    for owner, methods in relied_on.items():
        for name, parameters in methods.items():
            assert hasattr(owner, name), f"{owner.__name__}.{name} {advice}"
            found = inspect.signature(getattr(owner, name)).parameters
            assert len(found) == parameters, f"{owner.__name__}.{name} {advice}"
    flags = {"no_compile", "no_cpython_wrapper", "no_cfunc_wrapper", "forceinline", "no_rewrites"}
    assert flags <= compiler.Flags.options.keys(), f"Flags {advice}"
    assert hasattr(options.DefaultOptions, "_nrt"), f"the option _nrt {advice}"
    assert "self._cache.load_overload" in inspect.getsource(dispatcher), f"_cache {advice}"
    assert numba_problem() is None, f"something {advice}"


@pytest.mark.slow
def test_cached_kernels_load_without_numbas_compiler():
    script = """
import sys, knockout_env as ko
ko.Batch(9, seed=0).encode("moves"), ko.env(backend="numba").reset()
print("numba.np.arraymath" in sys.modules)
"""
    python("-c", script)
    assert python("-c", script).stdout == "False\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1, 2),
        (columns("a b"), columns("b a")),
        (namedtuple("Pair", "a b"), namedtuple("Pair", "b a")),
        (np.zeros(2), np.ones(2)),
    ],
)
def test_a_kernel_is_compiled_again_when_a_constant_that_it_uses_changes(before, after):
    first, same, changed = (
        fingerprint([eval("lambda: USED", {"USED": value})]) for value in (before, before, after)
    )
    assert first == same != changed

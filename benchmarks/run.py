"""Us beside our peers, on one core: python benchmarks/run.py [SECTION ...]

Prints Markdown tables. The sections in `ratios` are run five times, and the others once.
"""

import os
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections import defaultdict
from functools import partial
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, CORES[:1])  # before any library starts its threads
os.environ["OMP_NUM_THREADS"] = "1"

import advice  # noqa: E402
import commands  # noqa: E402
import datasets  # noqa: E402
import exact  # noqa: E402
import loops  # noqa: E402
import mistakes  # noqa: E402
import psutil  # noqa: E402
import ratios  # noqa: E402
import scoring  # noqa: E402

import knockout_env as ko  # noqa: E402

RUNS = 5


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    print("".join(f"\n| {' | '.join(line)} |" for line in lines), flush=True)


def sizes():
    rows = []
    for games in (1, 16, 256, 4096, 65_536, 1_000_000):
        runs = {name: loops.batch(name, games) for name in ("numpy", "numba")}
        speeds = ratios.rates(runs | {"limit": loops.bytes_only(games)})
        tracemalloc.start()
        batch = ko.Batch(games)
        state = tracemalloc.get_traced_memory()[0]
        tracemalloc.reset_peak()
        batch.observe()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([f"{n:,.0f}" for n in (games, *speeds.values(), state / games, peak / 1000)])
    table(
        ["Games", "NumPy", "Numba", "The limit", "State, bytes a game", "kB with observations"],
        rows,
    )


def memory():
    rows = []
    for backend in ("numpy", "numba"):
        run = loops.batch(backend)
        resident = []
        for actions in (10**6, 10**7):
            for _ in range(actions // 4096):
                run()
            resident.append(f"{psutil.Process().memory_info().rss / 1e6:.1f}")
        rows.append([backend, *resident])
    table(["Backend", "Process MB", "After ten million more actions"], rows)


def profile():
    """The loop of `steps`, call by call."""
    cases = [("numpy", 4096, 1), ("numba", 4096, 1), ("numba", 10**6, 1), ("numba", 10**6, 2)]
    samples = {case: defaultdict(list) for case in cases}

    def timed(case, method, *arguments):
        start = time.perf_counter()
        result = method(*arguments)
        samples[case][method.__name__].append(1e9 * (time.perf_counter() - start) / case[1])
        return result

    os.sched_setaffinity(0, CORES[:2])
    batches = [loops.under_way(backend, games, threads=n) for backend, games, n in cases]
    for _ in range(20):
        for case, (batch, rng) in zip(cases, batches, strict=True):
            for _ in range(max(200_000 // len(batch), 2)):
                timed(case, batch.observe)
                timed(case, batch.action_mask)
                timed(case, batch.step, timed(case, batch.random_actions, rng))
    os.sched_setaffinity(0, CORES[:1])
    rows = [
        [backend, f"{games:,}", str(n), *(f"{statistics.median(t):.0f}" for t in calls.values())]
        for (backend, games, n), calls in samples.items()
    ]
    names = [f"`{name}`" for name in samples[cases[0]]]
    table(["Nanoseconds an action", "Games", "Threads", *names], rows)


class Stopwatch:
    """Adds up the time that is spent in some methods of a class."""

    def __init__(self, owner, *methods):
        self.seconds = 0.0
        for name in methods:
            setattr(owner, name, self.timed(getattr(owner, name)))

    def timed(self, method):
        def call(*arguments, **options):
            start = time.perf_counter()
            result = method(*arguments, **options)
            self.seconds += time.perf_counter() - start
            return result

        return call


def training():
    """Both learn four-player tables. MaskablePPO has `greedy` itself to practise on."""
    from knockout_train import WhistVecEnv, train

    in_env = Stopwatch(WhistVecEnv, "step", "env_method")

    def measure(algo, against, encoding):
        options = {
            "algo": algo,
            "against": against,
            "players": 4,
            "report_seconds": 3,
            "encoding": encoding,
        }
        ahead = []

        def watch(report):
            if report["win_rate_low"] > 0.25:
                ahead.append(f"{time.perf_counter() - start:.0f} s")

        with tempfile.TemporaryDirectory() as folder:
            train(Path(folder, "warm-up"), steps=1, **options)
            in_env.seconds = 0.0
            start = time.perf_counter()
            last = train(Path(folder, "run"), minutes=1, progress=watch, **options)
        return [
            algo,
            f"{last['steps'] / last['seconds']:,.0f}",
            ahead[0] if ahead else "not in a minute",
            f"{last['win_rate']:.1%} ({last['win_rate_low']:.1%} to {last['win_rate_high']:.1%})",
            f"{in_env.seconds / last['seconds']:.1%}" if in_env.seconds else "",
        ]

    table(
        ["Trainer", "Steps a second", "Ahead of `greedy`", "Wins after a minute", "In the VecEnv"],
        [measure("rollout", "", "clues"), measure("maskable-ppo", "greedy", "moves")],
    )


def scorer():
    for section in (scoring.speed, scoring.luck, scoring.settling):
        table(*section())


def leagues():
    """On two cores, of which a bot's host gets one."""
    os.sched_setaffinity(0, CORES[:2])
    table(*scoring.league())
    table(*scoring.large_league())
    os.sched_setaffinity(0, CORES[:1])


def dataset():
    table(datasets.HEADINGS, datasets.rows())


def solver():
    table(*exact.speed())


def rungs():
    table(*exact.costs())
    table(*exact.larger_tables())


def exploitability():
    table(*exact.bots())


def costs():
    table(*mistakes.short_decks())
    table(*mistakes.full_game())


def calibration():
    table(*advice.calibration())


def bots():
    table(*scoring.bots())


def startup():
    table(commands.HEADINGS, commands.first_runs() + commands.later_runs())


def repeated(section):
    for headings, rows in ratios.tables(section, CORES, RUNS):
        table(headings, rows)


ONCE = [sizes, memory, profile, bots, scorer, leagues, dataset]
ONCE += [solver, rungs, exploitability, costs, calibration, training, startup]
SECTIONS = {f.__name__: partial(repeated, f) for f in ratios.SECTIONS}
SECTIONS |= {f.__name__: f for f in ONCE}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"unknown section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n## {name}")
        SECTIONS[name]()

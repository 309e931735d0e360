"""Loops that are compared side by side, over several runs in processes of their own.

Each section returns comparisons: a unit and some named loops, of which the first is the peer.
"""

import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import loops
from released import Released


def steps():
    runs = {
        "OpenSpiel `oh_hell`": loops.open_spiel(),
        "RLCard `bridge`": loops.rlcard_bridge(),
        "Pgx `leduc_holdem`, 4,096 games": loops.pgx_leduc(),
        "`Batch`, NumPy": loops.batch("numpy"),
        "`Batch`, Numba": loops.batch("numba"),
        "`Batch`, Numba, dog's life and dealer's left": loops.batch(
            "numba", dogs_life=True, lead="dealer_left"
        ),
        "The limit: writing the same bytes": loops.bytes_only(),
    }
    return [("Actions", runs)]


def encodings():
    def beside_its_limit(name):
        return {"The limit": loops.encoded_bytes(name), f"`{name}`": loops.encoding(name)}

    return [("Observations", beside_its_limit(name)) for name in loops.ENCODINGS]


def aec():
    runs = {
        "PettingZoo `texas_holdem`": loops.aec("classic/texas_holdem-v4"),
        "`ko.env()`": loops.aec("KnockoutWhist-v0"),
        '`ko.env(backend="numpy")`': loops.aec("KnockoutWhist-v0", backend="numpy"),
        "`ko.env()`, with an `ansi` frame after each action": loops.frames("ansi"),
    }
    return [("Actions", runs)]


def learners():
    one = {"`ko.env()`": loops.aec("KnockoutWhist-v0"), "`gymnasium.make`": loops.one_seat()}
    many = {
        "`Batch`, 256 games": loops.batch("numba", 256),
        "`gymnasium.make_vec`": loops.vector_env(),
        "`WhistVecEnv`": loops.sb3_vec_env(),
    }
    return [("Steps", one), ("Steps", many)]


def network():
    runs = {"The matrix products": loops.champion_products(), "`champion3`": loops.champion_moves()}
    champions = {f"`{name}`": loops.champion_moves(name) for name in ("champion3", "champion4")}
    return [("Moves", runs), ("Moves", champions)]


def command():
    runs = {
        "`import gymnasium, numba`": loops.command("-c", "import gymnasium, numba"),
        "`knockout eval greedy --games 100`": loops.command(
            "-m", "knockout_cli", "eval", "greedy", "--games", "100"
        ),
    }
    return [("Runs", runs)]


def _since_the_release(unit, name, loop):
    return unit, {f"{name}, in release 2.0.0": Released(loop), f"{name}, today": loop()}


def opponents():
    return [_since_the_release("Steps", "Gymnasium against `champion3`", loops.against_champion)]


def sb3():
    return [
        _since_the_release("Steps", "MaskablePPO in one env", loops.sb3_in_one_env),
        _since_the_release("Steps", "MaskablePPO in 256 envs", loops.sb3_in_many_envs),
    ]


def lookahead():
    return [
        _since_the_release("Moves", "`expert`", loops.expert),
        _since_the_release("Games", "`exploit`'s search", loops.exploit_by_search),
    ]


def search():
    runs = {"OpenSpiel `ISMCTSBot`": loops.open_spiel_ismcts(), "`ismcts`": loops.ismcts()}
    return [("Simulations", runs)]


def threads():
    def on_one_and_two(name, loop):
        return {f"{name}, {n} thread(s)": loop(n) for n in (1, 2)}

    return [
        (
            "Actions",
            on_one_and_two("65,536 games", lambda n: loops.batch("numba", 2**16, threads=n)),
        ),
        ("Actions", on_one_and_two("A million", lambda n: loops.batch("numba", 10**6, threads=n))),
        ("Games", on_one_and_two("A bare pass over the state", loops.memory_pass)),
    ]


SECTIONS = (
    steps,
    encodings,
    aec,
    learners,
    opponents,
    sb3,
    network,
    search,
    lookahead,
    command,
    threads,
)
SLOW = sb3, search, lookahead  # these get fewer turns


def rates(runs, turns=5, clock=time.process_time):
    """The median of each loop's turns. A loop that works in other processes has its own clock."""
    samples = {name: [] for name in runs}
    for run in runs.values():
        run()
    for _ in range(turns):
        for name, run in runs.items():
            samples[name].append(_rate(run, getattr(run, "clock", clock)))
    return {name: statistics.median(values) for name, values in samples.items()}


def _rate(run, clock, seconds=0.2):
    """Reading CPU time is a call to the system, so the wall clock says when to stop."""
    done = 0
    start = clock()
    stop = time.perf_counter() + seconds
    while time.perf_counter() < stop:
        done += run()
    return done / (clock() - start)


def one_run(section, cores):
    os.sched_setaffinity(0, cores[: 2 if section is threads else 1])
    clock = time.perf_counter if section is threads else time.process_time
    turns = 3 if section in SLOW else 5
    return [(unit, rates(runs, turns, clock)) for unit, runs in section()]


def tables(section, cores, runs):
    """Headings and rows for each comparison. A ratio is always taken within one run."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = list(pool.map(one_run, [section] * runs, [cores] * runs))
    for comparison in zip(*results, strict=True):
        unit, names = comparison[0]
        rows = []
        peer = next(iter(names))
        for name in names:
            speed = statistics.median(measured[name] for _, measured in comparison)
            ratios = [measured[name] / measured[peer] for _, measured in comparison]
            spread = f"{min(ratios):.3g} to {max(ratios):.3g}"
            shown = f"{speed:,.0f}" if speed >= 100 else f"{speed:.3g}"
            rows.append([name, shown, f"{statistics.median(ratios):.3g}", spread])
        yield ["Loop", f"{unit} a second", "Ratio", f"Over {runs} runs"], rows

"""The scorer: its speed, what a game is worth with the luck taken out, and how soon it compares.

Each section returns a table's headings and rows. Times are CPU time.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import knockout_agents.policy
import knockout_env as ko
from knockout_agents import arena, compare, evaluate
from knockout_agents.policy.weights import load_arrays, save_arrays

NOISE = 0.2  # in the rival's weights, as a part of their spread: it costs about 0.3 points
BOTS = {  # and their games
    **dict.fromkeys(["random", "greedy", "heuristic"], 40_000),
    **dict.fromkeys(["champion", "champion2", "champion3", "champion4"], 8000),
    **dict.fromkeys(["montecarlo", "ismcts"], 100),
    **dict.fromkeys(["expert", "expert2"], 8),
}
Z_POWER = 1.96 + 0.84  # the arena's own advice: games enough to see a lead four times in five


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def bare_loop(lineup, games, size):
    """An agent for each seat, with nothing checked or counted."""
    agents = {name: ko.load_agent(name) for name in lineup}
    rng = np.random.default_rng(0)
    seats = {name: np.array(lineup) == name for name in agents}
    for seed in range(games // size):
        batch = ko.Batch(size, seed=seed)
        done = np.zeros(size, bool)
        while not done.all():
            actions, on_turn = np.zeros(size, np.int64), batch.current_player
            for name, agent in agents.items():
                asked = seats[name][on_turn] & ~done
                actions[asked] = agent.act(batch.view(asked), rng)
            done = batch.step(actions)[1]


def speed(games=2**17, turns=5):
    rows = []
    for against in ("greedy", ["greedy", "random", "greedy"]):
        lineup = ["heuristic", *np.resize(against, 3).tolist()]
        runs = [(bare_loop, lineup, games, size) for size in (2048, 8192)]
        runs.append((evaluate, "heuristic", against, games))
        bare_loop(lineup, 8, 8)
        evaluate("heuristic", against, 8)
        *bare, ours = np.median([[timed(*run)[0] for run in runs] for _ in range(turns)], axis=0)
        rates = (f"{games / seconds:,.0f}" for seconds in (min(bare), ours))
        rows.append([f"`{against}`", *rates, f"{min(bare) / ours:.2f}"])
    return ["`heuristic` against", "A bare loop, games a second", "`evaluate`", "Ratio"], rows


def bots():
    """The time that the scorer reports for each, at a table of `greedy`."""
    rows = []
    for name, games in BOTS.items():
        ms = evaluate(name, "greedy", games)["ms_per_move"][name]
        rows.append([f"`{name}`", f"{games:,}", f"{ms:.2g}"])
    return ["Agent", "Games", "ms a move"], rows


def luck(games=40_000):
    rows = []
    for agent, against in (
        ("heuristic", "greedy"),
        ("champion", "greedy"),
        ("champion:temperature=0.5", "champion"),
    ):
        evaluate(agent, against, 8, adjust=True)
        plain, _ = timed(evaluate, agent, against, games, seed=101)
        seconds, result = timed(evaluate, agent, against, games, seed=101, adjust=True)
        figures = result["duplicate_gain"], result["adjusted"]["worth"], seconds / plain
        rows.append([f"`{agent}` against `{against}`", *(f"{figure:.1f}" for figure in figures)])
    return ["Match", "A plain game is worth", "An adjusted one", "Time, as a multiple"], rows


def blur_the_champion(path, noise=NOISE):
    """A second network, which makes its own mistakes."""
    source = Path(knockout_agents.policy.__file__).with_name("champion.safetensors")
    arrays, header = load_arrays(source, "weights")
    rng = np.random.default_rng(0)
    blurred = {
        name: (array + noise * array.std() * rng.standard_normal(array.shape)).astype(array.dtype)
        for name, array in sorted(arrays.items())
    }
    save_arrays(path, "weights", blurred, header)


def settling(seeds=5, trial_games=10_000):
    """Counting wins is timed on a trial, and scaled to the games that its interval calls for."""
    with tempfile.TemporaryDirectory() as folder:
        agents = "champion", Path(folder, "blurred.safetensors")
        blur_the_champion(agents[1])
        compare(*agents, games=8)
        runs = [timed(compare, *agents, seed=101 + n) for n in range(seeds)]
        trial_seconds, trial = timed(arena, agents, trial_games, mixed=False, seed=1)
    games = [result["games"] for _, result in runs]
    gap = np.average([result["difference"] for _, result in runs], weights=games)
    trials = (Z_POWER * np.ptp(trial["comparisons"][0]["ci95"]) / 2 / 1.96 / gap) ** 2
    plain, ours = trials * trial_seconds, statistics.mean(seconds for seconds, _ in runs)
    return [f"Settling a gap of {100 * gap:.2f} points", "Games in all", "Seconds", "Ratio"], [
        ["Counting wins", f"{2 * trials * trial_games:,.0f}", f"{plain:.1f}", "1"],
        ["`compare`", f"{statistics.mean(games):,.0f}", f"{ours:.1f}", f"{ours / plain:.3f}"],
    ]


LEAGUE = [f"{Path(__file__).parent.parent / 'examples' / 'my_bot.py'}:MyBot", "heuristic"]
LEAGUE += ["champion2", "champion3"]


def league(games=2000, turns=5):
    """By the wall clock, since a bot's host is another process."""

    def seconds(function, *arguments, **options):
        start = time.perf_counter()
        function(*arguments, **options)
        return time.perf_counter() - start

    bare_loop(LEAGUE, 8, 8)
    arena(LEAGUE, 8, matches=False)
    runs = np.array(
        [
            [seconds(bare_loop, LEAGUE, games, games), seconds(arena, LEAGUE, games, matches=False)]
            for _ in range(turns)
        ]
    )
    ratios = runs[:, 0] / runs[:, 1]
    rates = (f"{games / median:,.0f}" for median in np.median(runs, axis=0))
    spread = f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
    return ["A bare loop, games a second", "A league", "Ratio"], [[*rates, spread]]


def large_league(entrants=200, games=10_000):
    """Pages that processes share are counted for each of them, so the memory is overstated."""

    def note_memory(played, planned):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        peaks.append(sum(process.memory_info().rss for process in family))

    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(n), "bot.py") for n in range(entrants)]
        for file in files:
            file.parent.mkdir()
            shutil.copy(LEAGUE[0].removesuffix(":MyBot"), file)
        start = time.perf_counter()
        arena([f"{file}:MyBot" for file in files], games, matches=False, progress=note_memory)
        seconds = time.perf_counter() - start
    row = [str(entrants), f"{games:,}", f"{seconds:.0f}", f"{max(peaks) / 1e9:.1f} GB"]
    return ["`Bot` files", "Games", "Seconds", "All processes together"], [row]

"""The games that exact methods can take. Each function returns a table's headings and rows."""

import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import knockout_env as ko
from knockout_agents.exact import exploitability, solve

# (ranks, hand size), and then the players if they are not two.
TWO_PLAYERS = [(2, 2), (3, 2), (2, 3), (4, 3), (13, 2), (3, 4), (5, 3)]
MORE_PLAYERS = [(2, 2, 3), (3, 2, 3), (4, 2, 3), (5, 2, 3), (3, 3, 3), (3, 2, 4)]
CHAMPION = "champion:any_rules=true"
MIXING = f"{CHAMPION},temperature=1"  # it reaches every state, and so is asked about them all
SIZE_HEADINGS = ["`ranks`", "`hand_size`", "Players"]
NETWORKS = ["champion", "champion2", "champion3", "champion4"]
BOTS = ["random", "greedy", "heuristic", *(f"{name}:any_rules=true" for name in NETWORKS)]
SCORED = [
    ko.Rules(2, 3, ranks=2),
    ko.Rules(2, 3, ranks=4),
    ko.Rules(2, 4, ranks=3),
    ko.Rules(3, 2, ranks=3),
    ko.Rules(2, 3, ranks=3, lead="dealer_left"),
    ko.Rules(3, 2, ranks=3, dogs_life=True),
]


def game_of(ranks, hand_size, players=2):
    return ko.Rules(players, hand_size, ranks=ranks)


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def speed(turns=3):
    """Both sides build their trees afresh on each turn, and score the uniformly random player."""
    import pyspiel

    game = pyspiel.load_game("liars_dice")
    uniform = pyspiel.UniformRandomPolicy(game)
    exploitability("random", game_of(2, 2))  # loads the compiled code
    peer = []
    ours = []
    for _ in range(turns):
        peer.append(timed(pyspiel.exploitability, game, uniform)[1])
        found, seconds = timed(exploitability, "random", game_of(4, 3))
        ours.append(seconds)
    runs = {
        "OpenSpiel `exploitability`, `liars_dice`": (len(uniform.policy_table()), peer),
        "`exploitability`, `ranks=4, hand_size=3`": (found["information_states"], ours),
    }
    rates = [states / statistics.median(times) for states, times in runs.values()]
    return ["Loop", "Information states", "A second", "Ratio"], [
        [name, f"{states:,}", f"{rate:,.0f}", f"{rate / rates[0]:.0f}"]
        for (name, (states, _)), rate in zip(runs.items(), rates, strict=True)
    ]


def bots():
    """Exact exploitability, in points."""
    names = (f"`{agent.partition(':')[0]}`" for agent in BOTS)
    return ["Rules", *names], [
        [str(rules), *(f"{100 * exploitability(agent, rules)['gain']:.2f}" for agent in BOTS)]
        for rules in SCORED
    ]


def larger_tables(sizes=MORE_PLAYERS):
    headings = [*SIZE_HEADINGS, "Information states", "Score `heuristic`, s", "Peak MB"]
    return headings, _each_in_a_process(_cost_of_heuristic, sizes)


def _cost_of_heuristic(size):
    exploitability("heuristic", game_of(2, 2))  # loads the compiled code
    found, seconds = timed(exploitability, "heuristic", game_of(*size))
    return [*map(str, size), f"{found['information_states']:,}", f"{seconds:.1f}", _peak()]


def _each_in_a_process(function, sizes):
    """So that the peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(function, sizes))


def _peak():
    """`ru_maxrss` would be at least the parent's."""
    kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return f"{int(kilobytes) / 1000:,.0f}"


def costs(sizes=TWO_PLAYERS):
    headings = ["`ranks`", "`hand_size`", "Information states"]
    headings += ["Score `champion`, s", "With `temperature=1`, s", "`solve`, s", "Peak MB"]
    return headings, _each_in_a_process(_costs, sizes)


def _costs(size):
    exploitability(MIXING, game_of(2, 2))  # loads the compiled code
    seconds = [timed(exploitability, agent, game_of(*size))[1] for agent in (CHAMPION, MIXING)]
    with tempfile.TemporaryDirectory() as folder:
        solved, solving = timed(solve, f"{folder}/solution", ranks=size[0], hand_size=size[1])
    times = (f"{taken:.1f}" for taken in (*seconds, solving))
    return [*map(str, size), f"{solved['information_states']:,}", *times, _peak()]

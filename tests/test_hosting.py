"""A named agent plays in a process of its own, so nothing that it does reaches anyone else."""

import json
import multiprocessing
import os
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from awkward import figures, write
from helpers import knockout

import knockout_env as ko
from knockout_agents import BotError, arena, evaluate, exploit
from knockout_agents.scoring import shards
from knockout_env.agent.hosting import host, inside, launcher, players

pytestmark = pytest.mark.slow

TINY = {"num_players": 2, "hand_size": 2}

# Each way to come by a number N, which decides the bot's moves: what it runs first, and N itself.
HABITS = {
    "changes folder": ("os.chdir(HERE)", "int(open('n.txt').read())"),
    "has a helper": ("import helper", "helper.N"),
    "imports late": ("", "__import__('helper').N"),
    "extends the path": ("sys.path.insert(0, HERE + '/lib'); import deep", "deep.N"),
    "sets a variable": ("import helper; os.environ['N'] = str(helper.N)", "int(os.environ['N'])"),
    "patches a library": ("import helper; np.N = helper.N", "np.N"),
    "prints": ("import helper; print('hello')", "os.write(1, b'{}') and helper.N"),
    "reads its input": ("import helper", "len(sys.stdin.read()) + helper.N"),
    "sets an alarm": ("import helper; signal.alarm(999)", "helper.N"),
}
FAULTS = {
    "raises": ({"move": "1 / 0"}, "ZeroDivisionError"),
    "is cancelled": ({"move": "exec('raise asyncio.CancelledError')"}, "CancelledError"),
    "interrupts": ({"move": "exec('raise KeyboardInterrupt')"}, "KeyboardInterrupt"),
    "exits": ({"move": "sys.exit(2)"}, "SystemExit"),
    "vanishes": ({"move": "os._exit(3)"}, "exit status 3"),
    "segfaults": ({"move": "ctypes.string_at(0)"}, "signal 11"),
    "cheats": ({"move": "'knock'"}, "illegal move"),
    "hangs in C": ({"move": "ctypes.PyDLL(None).sleep(600)", "limit": 0.05}, "time limit"),
    "fails to close": ({"closed": "1 / 0"}, "after its last move"),
    "is unfinished": ({"move": "("}, "SyntaxError"),
    "vanishes on import": ({"head": "os._exit(4)"}, "exit status 4"),
    "is cancelled when made": ({"made": "raise asyncio.CancelledError"}, "CancelledError"),
}


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(host, "GRACE", 0.2)


def with_habit(habit, n):
    head, number = HABITS[habit]
    bot = write(f"bot{n}/bot", f"turn.legal[({number}) % len(turn.legal)]", head)
    Path(f"bot{n}/lib").mkdir()
    Path(f"bot{n}/n.txt").write_text(str(n))
    for module in ("helper", "lib/deep"):
        Path(f"bot{n}/{module}.py").write_text(f"N = {n}")
    return bot


def plain_loop(seed, numbers, **rules):
    """The winner, when the bot with each number sits in its seat."""
    env = ko.env(len(numbers), **rules)
    env.reset(seed=seed)
    while not all(env.terminations.values()):
        observation, _, out, _, _ = env.last()
        legal = np.flatnonzero(observation["action_mask"])
        number = numbers[env.possible_agents.index(env.agent_selection)]
        env.step(None if out else legal[number % len(legal)])
    return env.record()


@pytest.mark.filterwarnings("ignore:.*of which only")
@pytest.mark.parametrize("seed", range(3))
def test_in_a_field_of_awkward_bots_each_plays_as_it_does_in_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    habits = rng.choice(list(HABITS)[seed::3] * 2, 6, replace=False)
    sound = {str(n): with_habit(habit, n) for n, habit in enumerate(habits)}
    broken = {name: write(f"{name}/bot", **FAULTS[name][0]) for name in list(FAULTS)[seed::3]}
    options = {"matches": False, "seed": seed, "num_players": 3, "hand_size": 4, "games": 90}
    before = Path.cwd()

    results = arena(broken | sound, on_fault="disqualify", records="games.jsonl", **options)
    assert Path.cwd() == before
    assert "N" not in os.environ
    assert not psutil.Process().children()
    assert figures(results) == figures(arena(sound, **options))
    failures = {one["agent"]: one["message"] for one in results["disqualified"]}
    assert failures.keys() == broken.keys()
    assert all(FAULTS[name][1] in message for name, message in failures.items())
    for record in ko.load_records("games.jsonl"):
        numbers = list(map(int, record["players"]))
        assert plain_loop(record["seed"], numbers, hand_size=4)["rounds"] == record["rounds"]


@pytest.mark.parametrize("fault", ["think()", "os._exit(3)", "time.sleep(600)"])
def test_a_fault_comes_with_its_position_and_its_traceback(fault):
    move = f"{fault} if 'AS' in turn.hand else turn.legal[0]"
    limit = 0.5 if "sleep" in fault else 3600
    bot = write("bot", move, "def think():\n    return {}['plan']", limit=limit)
    with pytest.raises(BotError) as caught:
        evaluate(bot, games=8000, **TINY)
    assert ko.env_from_record(caught.value.record).view().hand[0, ko.Move("AS").id]
    if fault == "think()":
        assert all(words in str(caught.value) for words in ("in choose", "in think", "{}['plan']"))


def test_a_hang_in_close_or_in_loading_is_a_fault(monkeypatch):
    closing = write("closing", closed="time.sleep(600)", limit=0.5)
    with pytest.raises(BotError, match="after its last move: it took longer"):
        evaluate(closing, games=2, **TINY)
    monkeypatch.setattr(host, "TIME_LIMIT", 0.1)
    with pytest.raises(ValueError, match=r"cannot load loading\.py:B: it took longer"):
        evaluate(write("loading", head="time.sleep(600)"))


@pytest.mark.parametrize("answer", ["1 / 0", "np.ones(3)"])
def test_probabilities_that_fail_as_a_baseline_are_that_bots_fault(answer):
    Path("net.py").write_text(
        "import numpy as np\n"
        "class B:\n"
        "    speed = 'batched'\n"
        "    act = lambda self, view, rng: view.action_mask().argmax(axis=1)\n"
        f"    probabilities = lambda self, view: {answer}"
    )
    agents = ["net.py:B", "greedy", "heuristic"]
    results = arena(agents, 40, adjust=True, on_fault="disqualify", num_players=2)
    assert results["agents"] == agents[1:]


@pytest.mark.parametrize("command", ["record", "exploit"])
@pytest.mark.parametrize("fault", ["vanishes", "hangs in C", "cheats"])
def test_record_and_exploit_keep_an_agent_apart_too(command, fault):
    how, cause = FAULTS[fault]
    run = partial(ko.record, out="games.kod") if command == "record" else exploit
    with pytest.raises(ValueError, match=rf"bot\.py:B .*{cause}"):
        run(write("bot", **how), games=4, hand_size=3)
    assert not psutil.Process().children()


DICE = {
    "held": ("", "self.dice = random.Random(1)", "self.dice.random()"),
    "held deep": ("", "self.all = {0: [np.random.default_rng(1)]}", "self.all[0][0].random()"),
    "held unseeded": ("", "self.dice = np.random.RandomState()", "self.dice.rand()"),
    "held beside a connection": (
        "",
        "self.dice = random.Random(1); self.book = sqlite3.connect(':memory:')",
        "self.dice.random()",
    ),
    "in its module": ("DICE = random.Random(1)", "pass", "DICE.random()"),
    "Python's": ("random.seed(1)", "pass", "random.random()"),
    "NumPy's": ("", "np.random.seed(1)", "np.random.rand()"),
    "given": ("", "pass", "turn.rng.random()"),
}


def gambler(dice):
    head, made, draw = DICE[dice]
    head += f"\ndef drawn(number):\n    print(number, file=open({dice!r}, 'a'))\n    return number"
    name = f"gambler{list(DICE).index(dice)}"
    return write(name, f"turn.legal[len(turn.legal) > 1 and int(drawn({draw}) * 2)]", head, made)


def test_no_copy_of_a_bot_repeats_anothers_numbers_and_one_seed_gives_one_result():
    Path("batched.py").write_text(
        "import numpy as np\n"
        "class B:\n"
        "    speed = 'batched'\n"
        "    def act(self, view, rng):\n"
        "        return (view.action_mask() * (1 + np.random.rand(len(view), 56))).argmax(axis=1)"
    )
    by_hash = write("sets", "list({str(move) for move in turn.legal})[0]")
    field = [*map(gambler, DICE), "batched.py:B", by_hash, "random"]
    league = partial(arena, field, 300, matches=False, seed=3, num_players=2, hand_size=3)
    alone = figures(league())
    for dice in DICE:
        numbers = Path(dice).read_text().split()
        assert len(set(numbers)) == len(numbers) > 50, dice
    assert figures(league(workers=2)) == alone


@pytest.mark.release
def test_a_league_can_be_held_inside_a_process_pool():
    league = partial(arena, [gambler("held"), gambler("NumPy's")], 40, matches=False, seed=3)
    alone = figures(league())
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # whose processes are daemons
        assert (
            figures(pool.apply(league)) == figures(pool.apply(league, (), {"workers": 2})) == alone
        )


def test_a_bot_plays_alike_by_name_as_an_object_and_where_there_is_no_fork(monkeypatch):
    bot = gambler("held")
    by_name = evaluate(bot, "random", 60, hand_size=3)["places"]
    assert evaluate(ko.load_agent(bot), "random", 60, hand_size=3)["places"] == by_name
    monkeypatch.setattr(launcher, "CAN_FORK", False)
    monkeypatch.setattr(players, "main", without_a_fork)
    assert evaluate(bot, "random", 60, hand_size=3)["places"] == by_name


def without_a_fork():
    launcher.CAN_FORK = False
    inside.main()


def test_a_file_that_is_edited_as_its_host_starts_plays_as_it_was(monkeypatch):
    def edit_and_start(self):
        write("bot", "None")
        return start(self)

    start = launcher.Launcher.start
    bot = write("bot")
    monkeypatch.setattr(launcher.Launcher, "start", edit_and_start)
    assert evaluate(bot, games=2, **TINY)["games"] == 2


def test_a_bot_is_imported_by_its_own_name_and_needs_no_numba():
    move = "turn.legal[0] if __name__ == 'mine' and 'numba' not in sys.modules else None"
    assert evaluate(write("mine", move), games=2, **TINY)["games"] == 2


def test_few_hosts_live_at_once_and_that_changes_no_result(monkeypatch):
    def count_hosts(played, planned):
        alive.append(sum(bool(one.children()) and len(one.children()) for one in me.children()))

    me = psutil.Process()
    alive = []
    field = [write(f"bot{n}", f"turn.legal[{n} % len(turn.legal)]") for n in range(6)]
    league = partial(arena, field, 24, matches=False, seed=0, **TINY)
    expected = figures(league())
    for module in (players, shards):
        monkeypatch.setattr(module, "MOST_HOSTS", 3)
    monkeypatch.setattr(players, "SLOW_TO_LOAD", 1e6)
    assert figures(league(progress=count_hosts)) == expected
    assert max(alive) == 3


def test_a_slow_entrant_leaves_the_others_their_large_batches():
    class Counted:
        speed = "batched"

        def act(self, view, rng):
            sizes.append(len(view))
            return view.action_mask().argmax(axis=1)

    sizes = []
    arena([write("bot"), Counted(), "greedy", "random"], 2000, matches=False, hand_size=3)
    assert np.average(sizes, weights=sizes) > 50


def test_a_copy_never_sees_two_hands_of_one_deal():
    seen = "print(os.getpid(), id(self), turn.seat, *turn.hand, file=open('seen', 'a'))"
    move = f"(turn.round == 1 and len(turn.hand) == 7 and {seen}) or turn.legal[0]"
    evaluate("greedy", write("bot", move), games=4)
    looks = [line.split() for line in Path("seen").read_text().splitlines()]
    assert set(Counter(copy for _, copy, *_ in looks).values()) == {1}
    assert len(looks) == 12


def started(*arguments):
    command = [sys.executable, "-m", "knockout_cli", *map(str, arguments)]
    with Path("out").open("w") as out:
        run = psutil.Popen(command, stdout=out)
    while not Path("thinking").exists():
        assert run.poll() is None
        time.sleep(0.05)
    return run


@pytest.mark.parametrize("workers", [1, 2])
def test_no_process_outlives_a_scorer_that_is_killed(workers):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    child = "subprocess.Popen(['sleep', '600'], start_new_session=sys.platform == 'linux')"
    bot = write("bot", f"{child}, open('thinking', 'w'), ctypes.PyDLL(None).sleep(600)")
    run = started("eval", bot, "--workers", workers)
    family = run.children(recursive=True)
    assert "sleep" in [process.name() for process in family]
    run.kill()
    run.wait()
    for _ in range(600):
        if not (family := list(filter(is_running, family))):
            break
        time.sleep(0.1)
    assert not family


@pytest.mark.release
@pytest.mark.parametrize("whole_family", [False, True])
def test_a_pause_is_nobodys_fault(whole_family):
    first_time = "not os.path.exists('thinking') and (open('thinking', 'w'), time.sleep(0.5))"
    bot = write("bot", f"({first_time}, turn.legal[0])[1]", limit=2)
    run = started("eval", bot, "--games", 4, "--json")
    paused = [run, *run.children(recursive=True)] if whole_family else [run]
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for process in paused:
            process.send_signal(number)
        time.sleep(4 if number == signal.SIGSTOP else 0)
    assert run.wait() == 0
    assert json.loads(Path("out").read_text())["games"] == 4


def test_what_a_bot_prints_or_leaves_unflushed_is_not_lost_nor_mixed_with_the_result():
    bot = write("bot", "print('hmm') or LOG.write('x') and turn.legal[0]", "LOG = open('log', 'w')")
    result = knockout("eval", bot, "--games", 4, "--json")
    assert json.loads(result.stdout)["games"] == 4
    assert result.stderr.count("hmm") == len(Path("log").read_text()) > 0

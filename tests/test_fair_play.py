"""The agent that is scored is the one that was given, it runs as usual, and no result is lost."""

import json
import os
import pty
import random
import resource
import shutil
import signal
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import SAMPLES, knockout, python

import knockout_env as ko
from knockout_agents import Bot, BotError, GreedyAgent, evaluate, load_results, save_results
from knockout_agents.reports.results import heading
from knockout_env.agent import is_quick

RUN = SAMPLES / "run-1" / "selfplay"
LOCAL = {
    "protocol": "tcp://",
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "dashboard": False,
    "scheduler_kwargs": {"dashboard": False},
}

REDEFINED = """
from distributed import LocalCluster
from knockout_agents import evaluate

class Mine:
    def act(self, view, rng):
        return pick(view, rng)

with LocalCluster(n_workers=1, processes=False, **%r) as cluster:
    for options in ({}, {"cluster": cluster.scheduler_address}, {}):
        for name in ("random", "greedy"):
            pick = __import__("knockout_env").load_agent(name).act
            print(evaluate(Mine(), games=400, **options)["win_rate"])
print(Mine.act.__globals__ is globals())
"""

DATABASE = """
import sqlite3, time
from knockout_agents import Bot

time.sleep(0.2)

class Keeper(Bot):
    def __init__(self):
        self.book = sqlite3.connect(":memory:")

    def choose(self, turn):
        return turn.legal[self.book.execute("select 0").fetchone()[0]]
"""


class Lowest:
    def act(self, view, rng):
        return view.action_mask().argmax(axis=1)


class Counting:
    calls = 0

    def act(self, view, rng):
        self.calls += 1
        return (Lowest() if self.calls % 3 else ko.load_agent("greedy")).act(view, rng)


@pytest.mark.release
def test_a_script_that_redefines_a_function_has_the_new_one_scored():
    *rates, attached = python("-c", REDEFINED % LOCAL).stdout.split()
    assert [float(rate) < 0.1 for rate in rates] == [True, False] * 3
    assert attached == "True"


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_files_that_change_during_a_contest_change_nothing(workers):
    shutil.copytree(RUN, "run")
    Path("bot.py").write_text(DATABASE)
    options = {"games": 4096, "num_players": 2, "workers": workers}

    def spoil(played, planned):
        for path in ("bot.py", "run/policy.safetensors"):
            Path(path).write_text("raise SystemExit")

    rules = {"hand_size": 1}
    result = evaluate("run:any_rules=true", "bot.py:Keeper", progress=spoil, **options, **rules)
    expected = evaluate(f"{RUN}:any_rules=true", Lowest(), 4096, num_players=2, **rules)
    assert result["win_rate"] == expected["win_rate"]


@pytest.mark.slow
def test_a_path_is_a_path_and_a_name_that_could_be_one_is_refused():
    shutil.copytree(RUN, "champion")
    Path("random").mkdir()  # which holds no agent
    mine = evaluate(RUN, "random", 200)["places"]
    assert evaluate(Path("champion"), "random", 200)["places"] == mine
    assert evaluate("knockout_agents.policy:champion", "random", 200)["places"] != mine
    with pytest.raises(ValueError, match=r"write \./champion .* or knockout_agents\.policy:champ"):
        evaluate("champion")
    with pytest.raises(ValueError, match="no such file"):
        evaluate(Path("greedy"))


@pytest.mark.slow
def test_what_an_agent_remembers_does_not_depend_on_the_workers():
    agent = Counting()
    alone, shared = (evaluate(agent, games=2000, workers=n)["places"] for n in (1, 2))
    assert alone == shared


def test_records_that_repeat_are_owned_up_to():
    with pytest.warns(UserWarning, match="40 games, of which only 10 differ"):
        evaluate("greedy", games=40, records="games.jsonl")


def test_an_agent_runs_on_the_callers_thread_even_if_it_cannot_be_copied():
    class Keeper(Bot):
        def __init__(self):
            self.model = Lowest()
            self.model.book, self.threads = sqlite3.connect(":memory:"), set()

        def choose(self, turn):
            self.threads.add(threading.get_ident())
            return turn.legal[self.model.book.execute("select 0").fetchone()[0]]

    def score():
        evaluate(bot := Keeper(), games=8)
        return bot.threads == {threading.get_ident()}

    with ThreadPoolExecutor() as threads:
        assert score()
        assert threads.submit(score).result()
    with pytest.raises(ValueError, match=r"cannot be pickled .*sqlite3\.Connection"):
        evaluate(Keeper(), workers=2)


GAMBLER = """
import random, numpy
from knockout_agents import Bot

class Gambler(Bot):
    def __init__(self):
        self.bias = random.randrange(99)

    def choose(self, turn):
        draws = self.bias + random.randrange(99) + numpy.random.randint(99)
        return turn.legal[draws % len(turn.legal)]
"""


@pytest.mark.slow
def test_the_global_generators_are_seeded_and_then_put_back():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    def played(agent, **options):
        before = states()
        places = evaluate(agent, games=40, hand_size=4, **options)["places"]
        assert states() == before
        random.random(), np.random.rand()  # noqa: NPY002
        return places

    Path("bot.py").write_text(GAMBLER)
    for agent in ("bot.py:Gambler", ko.load_agent("bot.py:Gambler")):
        assert played(agent) == played(agent) != played(agent, seed=1)
    first, second = (ko.record("bot.py:Gambler", name, games=4, hand_size=4)[:] for name in "ab")
    assert first == second


def test_the_time_limit_is_for_a_move_and_not_for_a_call_with_many(spend):
    class Thoughtful(Lowest):
        def act(self, view, rng):
            spend(10 * len(view))
            return super().act(view, rng)

    assert evaluate("greedy", Thoughtful(), 2048, hand_size=2)["games"] == 2048
    with pytest.raises(BotError, match="Thoughtful took longer than the time limit of 9 s"):
        evaluate("greedy", Thoughtful(), 2048, hand_size=2, time_limit=9)


def test_a_wrapper_that_passes_attributes_on_is_treated_as_what_it_wraps():
    closed = []

    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def act(self, view, rng):
            return self.inner.act(view, rng)

        def __getattr__(self, name):
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(self.inner, name)

        def close(self):
            closed.append(self)

    options = {"games": 3000, "hand_size": 3, "adjust": True}
    wrapped = evaluate(given := Wrapper(ko.load_agent("random")), **options)
    assert wrapped["adjusted"] == evaluate("random", **options)["adjusted"]
    assert closed
    assert given not in closed


def test_a_subclass_with_its_own_act_is_not_taken_to_be_quick():
    class Mine(GreedyAgent):
        def act(self, view, rng): ...

    assert list(map(is_quick, [GreedyAgent(), Mine(), Lowest()])) == [True, False, False]


def test_no_output_replaces_a_bot_or_its_neighbour():
    Path("bot.py").write_text("from mine import B")
    Path("mine.py").write_text("class B:\n    act = print")
    for name in ("bot.py", "mine.py"):
        with pytest.raises(ValueError, match="also an input"):
            evaluate("bot.py:B", games=4, records=name, overwrite=True)
    with pytest.raises(ValueError, match="overwrite must be"):
        evaluate("greedy", games=4, records="mine.py", overwrite="no")


def test_a_bot_that_changes_folder_does_not_move_the_output(tmp_path):
    class Wanderer(Lowest):
        def prepare(self, rules):
            os.chdir(tmp_path / "other")

    Path("other").mkdir()
    Path("other/deals.csv").write_text("theirs")
    evaluate(Wanderer(), games=4, deals="deals.csv")
    assert (tmp_path / "other/deals.csv").read_text() == "theirs"
    assert (tmp_path / "deals.csv").exists()


def test_no_output_replaces_the_store():
    with pytest.raises(ValueError, match=r"games\.sqlite is named twice"):
        evaluate("greedy", games=4, store="st", records="st/games.sqlite", overwrite=True)


def test_the_callers_signal_handlers_and_alarm_are_left_alone():
    def mine(number, frame):
        raise AssertionError

    numbers, during = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM), set()
    before = [signal.signal(number, mine) for number in numbers]
    signal.alarm(1000)
    try:
        evaluate(
            "greedy", games=8, progress=lambda *_: during.update(map(signal.getsignal, numbers))
        )
    finally:
        left = signal.alarm(0)
        after = set(map(signal.signal, numbers, before))
    assert during == after == {mine}
    assert left > 0


def test_compiling_is_not_counted_against_the_time_limit(spend):
    from numba.core.compiler_lock import global_compiler_lock

    class Compiling(Lowest):
        def act(self, view, rng):
            with global_compiler_lock:
                spend(600)
            return super().act(view, rng)

    assert evaluate(Compiling(), games=2, num_players=2, hand_size=1)["games"] == 2


def test_an_object_that_answers_late_is_at_fault_unless_the_scorer_was_paused(spend):
    class Sleepy(Bot):
        def choose(self, turn):
            spend(60)
            if self.paused:
                signal.raise_signal(signal.SIGCONT)
            return turn.legal[0]

    bot = Sleepy()
    bot.paused = True
    assert evaluate(bot, games=4, hand_size=2)["games"] == 4
    bot.paused = False
    with pytest.raises(BotError, match="Sleepy took longer"):
        evaluate(bot, games=4, hand_size=2)


def test_a_fault_in_prepare_or_an_answer_that_is_no_array_gets_a_message():
    class Unprepared(Lowest):
        def prepare(self, rules):
            raise KeyError("weights")

    class NeedsGrad:
        def act(self, view, rng):
            return self

        def __array__(self, dtype=None, copy=None):
            raise RuntimeError("Can't call numpy() on Tensor that requires grad")

    with pytest.raises(ValueError, match="cannot prepare Unprepared: KeyError: 'weights'"):
        evaluate(Unprepared())
    with pytest.raises(BotError, match=r"NeedsGrad gave a bad answer: .* requires grad"):
        evaluate(NeedsGrad())


@pytest.mark.slow
def test_results_come_first_and_a_failed_write_costs_no_other_nor_does_native_chatter():
    Path("bot.py").write_text(
        "import ctypes\n"
        "class B:\n"
        "    def act(self, view, rng):\n"
        "        ctypes.CDLL(None).puts(b'chatter')\n"
        "        return view.action_mask().argmax(axis=1)\n"
    )
    evaluate("bot.py:B", games=4)  # so that nothing is left to compile and store
    result = knockout(
        *("eval", "bot.py:B", "--games", 200, "--json", "--records", "games.jsonl"),
        *("--out", "r.html", "--out", "r.json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert json.loads(result.stdout) == load_results("r.json")
    assert result.returncode == 1
    for words in ("chatter", "r.html: File too large", "games.jsonl: File too large"):
        assert words in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL", "the terminal closes"])
def test_a_run_that_is_stopped_keeps_the_finished_shards_and_ends_its_workers(ending):
    Path("run.py").write_text(
        "import knockout_cli\n"
        "from knockout_agents.scoring.tally import Tally\n"
        "add = Tally.add\n"
        "Tally.add = lambda *arguments: (add(*arguments), open('counted', 'w'))[0]\n"
        "if __name__ == '__main__': knockout_cli.main()\n"
    )
    ours, terminal = pty.openpty()
    command = "run.py eval greedy --games 1000000000 --workers 2 --out r.json"
    process = psutil.Popen(
        [sys.executable, *command.split()], preexec_fn=lambda: os.login_tty(terminal)
    )
    os.close(terminal)
    os.set_blocking(ours, False)
    try:
        while not Path("counted").exists():
            assert process.poll() is None
            with suppress(BlockingIOError):
                os.read(ours, 2**16)
            time.sleep(0.1)
        workers = process.children(recursive=True)
        process.send_signal(getattr(signal, ending)) if "SIG" in ending else os.close(ours)
        process.wait(120)
    finally:
        if process.poll() is None:
            process.kill()
    assert ending == "SIGKILL" or load_results("r.json")["games"] > 0
    for _ in range(600):
        if not (workers := list(filter(is_running, workers))):
            break
        time.sleep(0.1)
    assert not workers


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_a_fault_is_legible_in_a_windows_code_page():
    Path("bot.py").write_text("class B:\n    act = lambda self, view, rng: 1 / 0")
    code_page = os.environ | {"PYTHONIOENCODING": "cp1252"}
    message = knockout("eval", "bot.py:B", env=code_page, encoding="cp1252").stderr
    assert "ZeroDivisionError" in message
    assert not {"?", "\\"} & set(message)


@pytest.mark.release
def test_a_cluster_that_cancels_or_has_another_release_is_reported(monkeypatch):
    from distributed import Client, LocalCluster

    from knockout_agents.scoring import workers

    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **LOCAL) as cluster:
        options = {"games": 10**8, "hand_size": 1, "cluster": cluster.scheduler_address}
        with monkeypatch.context() as patch:
            patch.setattr(workers, "__version__", "0.1")
            with pytest.raises(ValueError, match=r"has knockout-env \S+, and needs 0\.1"):
                evaluate("greedy", **options)

        sent = []
        submit = Client.submit
        monkeypatch.setattr(
            Client, "submit", lambda *a, **k: sent.append(submit(*a, **k)) or sent[-1]
        )

        def cancel(played, planned):
            sent[-1].cancel()

        with pytest.raises(ConnectionError, match="cancelled the games") as caught:
            evaluate("greedy", progress=cancel, **options)
    assert caught.value.results["games"] > 0


@pytest.mark.release
@pytest.mark.parametrize("as_object", [False, True])
def test_a_dask_worker_plays_a_module_as_it_is_now(as_object, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(Path.cwd())
    rates = []
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOCAL) as cluster:
        for name in ("random", "greedy"):
            Path("edited.py").write_text(
                f"import knockout_env\nclass B:\n    speed = 'batched'\n"
                f"    act = knockout_env.load_agent({name!r}).act"
            )
            sys.modules.pop("edited", None)
            agent = ko.load_agent("edited:B") if as_object else "edited:B"
            rates.append(evaluate(agent, games=400, cluster=cluster.scheduler_address)["win_rate"])
    assert rates[0] < 0.1 < rates[1]


def test_a_result_without_games_can_be_saved():
    exact = {"kind": "exploit", "agent": "best", "against": "random", "games": 0, "gain": 0.07}
    save_results("r.csv", heading(ko.Rules(2), 0) | exact)
    assert pd.read_csv("r.csv").gain.tolist() == [0.07]

"""Bots that are programs of their own."""

import gc
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import ROOT, SAMPLES, knockout

import knockout_env as ko
from knockout_agents import Bot, BotError, Mixture, ProgramAgent, evaluate
from knockout_env.agent import Process

# It starts a child, notes both their ids and what it is asked, and misbehaves when it is told to.
PROGRAM = """
import json, os, subprocess, sys, time

fault, starts = sys.argv[1], int(sys.argv[2])
child = subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL)
with open("ids", "a") as ids:
    print(os.getpid(), child.pid, file=ids)
due = len(open("ids").readlines()) >= starts
hang = lambda: (open("hung", "w"), time.sleep(600))
for line in sys.stdin:
    open("asked", "w").write(line) if fault == "note" else None
    if due and fault not in ("none", "note"):
        eval(fault)
    print(json.dumps({"move": json.loads(line)["legal"][0]}), flush=True)
"""


@pytest.fixture(autouse=True)
def a_hang_takes_no_time(monkeypatch, spend):
    glance = Process.glance

    def hurried(process, seconds=0.1):
        return glance(process, 0 if Path("hung").exists() else seconds)

    monkeypatch.setattr(Process, "glance", hurried)


def program(fault="none", starts=1):
    Path("bot.py").write_text(PROGRAM)
    return ProgramAgent([sys.executable, "-S", "bot.py", fault, str(starts)])


def left_behind():
    def lives(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    ids = [int(pid) for pid in Path("ids").read_text().split()]
    for _ in range(200):  # a process that has been killed may take a moment to go
        if not any(map(lives, ids)):
            break
        time.sleep(0.05)
    return list(filter(lives, ids))


class FirstLegal(Bot):
    def choose(self, turn):
        return turn.legal[0]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_example_plays_as_its_python_twin():
    subprocess.run(["cc", "-o", "first legal", ROOT / "examples" / "first_legal.c"], check=True)
    result = knockout("eval", "program:./first legal", "--games", 40, "--dogs-life", "--json")
    expected = evaluate(FirstLegal(), games=40, dogs_life=True)
    assert json.loads(result.stdout)["knockout_rounds"] == expected["knockout_rounds"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_the_javascript_example_plays_as_its_python_twin():
    for name in ("my_bot.js", "my_bot.py"):
        shutil.copy(ROOT / "examples" / name, ".")
    played = evaluate("program:node my_bot.js", games=12)
    assert played["knockout_rounds"] == evaluate("my_bot.py:MyBot", games=12)["knockout_rounds"]


@pytest.mark.slow
def test_a_position_has_all_that_version_1_promised_and_the_program_ends_with_its_agent():
    batch, agent = ko.Batch(1, 3, seed=1, hand_size=3), program("note")
    for _ in range(5):
        batch.step(agent.act(batch.view(), np.random.default_rng(0)))
    asked = json.loads(Path("asked").read_text())
    promised = json.loads((SAMPLES / "program-1.jsonl").read_text().splitlines()[0])
    assert {key: asked[key] for key in promised} == promised
    del agent
    gc.collect()
    assert not left_behind()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("os._exit(3)", "the program ended with exit status 3"),
        ("os.abort()", "the program ended by signal 6"),
        ("print('ready')", "the program wrote 'ready', not a line such as"),
        ("print('x' * 10**6, end='')", "the program wrote 'xxx"),
        ("""print('{"move": "ZZ"}')""", "the program wrote .*ZZ.*, not a line such as"),
        ("os.close(1), time.sleep(600)", "closed its standard output"),
        ("subprocess.Popen(['sleep', '600']), os._exit(4)", "ended with exit status 4"),
        ("""print('{"move": 0}', end=''), hang()""", "a new line, and flush it"),
        ("""setattr(json, 'dumps', lambda _: '{"move": "knock"}')""", "made an illegal move"),
        ("hang()", "took longer than the time limit of 200 s"),
    ],
)
def test_a_faulty_program_is_named_and_leaves_nothing_running(fault, cause):
    with pytest.raises(BotError, match=cause) as caught:
        evaluate(program(fault, starts=3), games=64, num_players=2, hand_size=1, time_limit=200)
    assert caught.value.results["games"] == 4
    assert not left_behind()


@pytest.mark.slow
def test_a_program_that_hangs_is_stopped_off_the_main_thread_too():
    with ThreadPoolExecutor() as threads, pytest.raises(BotError, match="took longer"):
        threads.submit(evaluate, program("hang()"), games=4).result()
    assert not left_behind()


def test_a_programs_own_time_limit_holds_in_the_scorer():
    agent = program("hang()")
    agent.time_limit = 120
    with pytest.raises(BotError, match="time limit of 120 s"):
        evaluate(agent, games=4)
    assert ProgramAgent("true", time_limit=120).limit_time(None) >= 120


def test_a_program_in_a_mixture_is_held_to_the_scorers_time_limit():
    mixture = Mixture([program("hang()")])
    with pytest.raises(BotError, match="time limit of 200 s"):
        evaluate(mixture, games=2, num_players=2, hand_size=3, time_limit=200)


def test_a_line_too_many_is_not_taken_for_the_next_answer():
    agent, view = program("""print('{"move": 0}')"""), ko.Batch(1, seed=0).view()
    agent.act(view, np.random.default_rng(0))
    while agent._process._answers.empty():
        time.sleep(0.01)
    with pytest.raises(ValueError, match="unasked"):
        agent.act(view, np.random.default_rng(0))


@pytest.mark.slow
def test_a_script_without_an_interpreter_is_named_as_such():
    Path("bot").write_text("print(1)")
    Path("bot").chmod(0o755)
    with pytest.raises(BotError, match="needs its interpreter"):
        evaluate("program:./bot", games=4)


@pytest.mark.slow
def test_workers_give_the_same_result_and_leave_nothing_running():
    alone, shared = (
        evaluate(program(), games=8, num_players=2, hand_size=2, workers=n) for n in (1, 2)
    )
    assert alone["places"] == shared["places"]
    assert not left_behind()


@pytest.mark.slow
def test_no_shell_runs_the_command():
    with pytest.raises(BotError, match=r"wrote '\$HOME; touch sprung'"):
        evaluate("program:echo $HOME; touch sprung", games=4)
    assert not Path("sprung").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "cause"),
    [("", "give a command"), ("./none", "not a program"), ("node 'a.js", "left open")],
)
def test_a_command_that_cannot_run_is_refused_before_any_game(command, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(f"program:{command}")

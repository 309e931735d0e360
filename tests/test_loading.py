"""A user's file runs with its own neighbours, whatever other files have run."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, python

import knockout_env as ko
from knockout_agents import evaluate
from knockout_env.agent import data_only, files_of, imported, runs_code

WAYS_TO_IMPORT = {
    "import": ("import strategy", "strategy.ANSWER"),
    "from": ("from strategy import *", "ANSWER"),
    "late": ("", "__import__('strategy').ANSWER"),
    "package": ("import parts.inner", "parts.inner.ANSWER"),
    "plain folder": ("from lib import deep", "deep.ANSWER"),
    "import_module": ("import importlib", "importlib.import_module('strategy').ANSWER"),
    "pickle": ("import pickle", "pickle.loads(b'cstrategy\\nANSWER\\n.')"),
    "sys.path": (
        "import sys; sys.path.insert(0, __file__[:-6] + 'lib'); import deep",
        "deep.ANSWER",
    ),
}

MOVE = "(view.action_mask() * (1 + (%s) * __import__('numpy').arange(56))).argmax(axis=1)"


def answer(agent):
    """0 makes a bot play its first legal card, and 1 its last."""
    view = ko.Batch(1, seed=0).view()
    (move,) = agent.act(view, np.random.default_rng(0))
    return int(move != view.action_mask().argmax())


def write_bot(folder, answer, head="import strategy", body="strategy.ANSWER"):
    files = {
        "bot.py": f"{head}\nclass B:\n    def act(self, view, rng): return {MOVE % body}",
        "strategy.py": f"ANSWER = {answer}",
        "parts/__init__.py": "",
        "parts/inner.py": "from strategy import ANSWER",
        "lib/deep.py": f"ANSWER = {answer}",
    }
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return f"{folder}/bot.py:B"


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS_TO_IMPORT)
def test_two_bots_each_get_their_own_neighbour_of_one_name(way):
    names = [write_bot(f"v{n}", n, *WAYS_TO_IMPORT[way]) for n in (0, 1)]
    bots = list(map(ko.load_agent, names))
    assert list(map(answer, bots * 2)) == [0, 1, 0, 1]


@pytest.mark.slow
def test_a_bot_that_is_kept_apart_can_be_copied_pickled_and_seated():
    first, second = (ko.load_agent(write_bot(f"v{n}", n)) for n in (0, 1))
    twins = copy.deepcopy(second), pickle.loads(pickle.dumps(second))
    assert list(map(answer, twins)) == [1, 1]
    by_name = evaluate("v1/bot.py:B", "v0/bot.py:B", 8)
    assert evaluate(second, first, 8)["places"] == by_name["places"]


def test_what_cannot_be_kept_apart_is_refused_by_name():
    imported(write_bot("v0", 0))
    with pytest.raises(ValueError, match=r"module strategy .* same name as .*v0.strategy\.py"):
        imported(write_bot("v1", 1))


def test_a_neighbour_does_not_hide_pythons_own_modules():
    described = write_bot("v1", 0, "import random", "int(callable(random.Random))")
    Path("v1/random.py").write_text("raise SystemExit")
    assert answer(ko.load_agent(described)) == 1


@pytest.mark.parametrize("name", ["knockout_bot_alice", "knockout_file_utils", "knockout_source_x"])
def test_a_users_module_may_have_a_name_like_ours(name, monkeypatch):
    Path(f"{name}.py").write_text("MINE = 1")
    monkeypatch.syspath_prepend(".")
    assert __import__(name).MINE == 1


def test_an_edit_within_the_second_is_seen_in_a_neighbour_too():
    assert [answer(ko.load_agent(write_bot("v1", n))) for n in (0, 1, 0)] == [0, 1, 0]


def test_threads_can_load_one_file_together():
    described = write_bot("v1", 0, "import time; time.sleep(0.1)", "0")
    with ThreadPoolExecutor(4) as threads:
        assert len(set(map(type, threads.map(ko.load_agent, [described] * 4)))) == 1


@pytest.mark.slow
def test_an_env_with_a_users_bot_opens_in_a_new_process():
    write_bot("v1", 0)
    Path("v1/bot.py").write_text(
        "from strategy import ANSWER\n"
        "class B:\n    act = lambda self, view, rng: view.action_mask().argmax(axis=1) + ANSWER"
    )
    env = ko.OneSeatEnv(opponents="v1/bot.py:B", backend="numpy")
    Path("env.pickle").write_bytes(pickle.dumps(env))
    script = "import pickle; print(pickle.load(open('env.pickle', 'rb')).reset(seed=3)[0].tolist())"
    assert python("-c", script).stdout.strip() == str(env.reset(seed=3)[0].tolist())


def test_a_file_that_fails_is_named_in_full_with_the_line():
    with pytest.raises(ValueError, match=r"run v1/bot.py: ZeroDiv.*line 1 of strategy.py\)"):
        ko.load_agent(write_bot("v1", "1 / 0"))


def test_an_agents_files_are_known_however_they_are_named():
    described = write_bot("v1", 0)
    commands = "program:python3 'v1/bot.py' --fast", "program:run --code=v1/bot.py"
    for agent in (described, f"x.y:Z:helper={described}", ko.load_agent(described), *commands):
        assert [file.name for file in files_of(agent)] == ["bot.py", "strategy.py"]


@pytest.mark.parametrize(
    "name",
    [
        "my-code.py:A",
        "my-code:A",
        "{run}:encoding=my-code:A",
        "{run}:encoding=my-code.py:A",
        "{run}:network=my-code.py:A",
        "program:touch sprung",
        " program:command='touch sprung'",
        "knockout_agents:Mixture:agents=['my-code.py:A']",
    ],
)
def test_where_only_data_may_be_loaded_no_code_runs(name):
    Path("my-code.py").write_text("open('sprung', 'w')")
    name = name.format(run=SAMPLES / "run-1" / "selfplay")
    with data_only(), pytest.raises(ValueError, match=r"may not run code|unknown agent"):
        ko.load_agent(name)
    assert runs_code(name) or name == "my-code:A"
    assert not runs_code("ismcts:simulations=5")
    assert not Path("sprung").exists()


@pytest.mark.parametrize("named", [False, True])
def test_each_rival_seat_gets_its_own_bot_with_its_own_numbers(named):
    Path("bot.py").write_text(
        "import random, knockout_agents\n"
        "SEEN = []\n"
        "class B(knockout_agents.Bot):\n"
        "    def __init__(self): self.dice = random.Random(1)\n"
        "    def choose(self, turn):\n"
        "        SEEN.append((id(self), turn.seat, self.dice.random()))\n"
        "        return turn.legal[0]"
    )
    bot = ko.load_agent("bot.py:B")
    env = ko.OneSeatEnv(opponents="bot.py:B" if named else bot, backend="numpy")
    env.reset(seed=0)
    for _ in range(3):
        env.step(env.action_masks().argmax())
    copies, seats, numbers = zip(*sys.modules[type(bot).__module__].SEEN, strict=True)
    assert len(set(copies)) == len(set(zip(copies, seats, strict=True))) == 3
    assert len(set(numbers)) == len(numbers)

"""A store plays nothing twice, and never gives another agent's games."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from awkward import figures, write
from helpers import SAMPLES, knockout, python

import knockout_env as ko
from knockout_agents import Bot, ProgramAgent, arena, compare, evaluate
from knockout_agents.scoring import reuse

pytestmark = pytest.mark.filterwarnings("ignore:.*of which only")

TINY = {"num_players": 2, "hand_size": 3}
ASKED = []


class Gambler(Bot):
    def choose(self, turn):
        ASKED.append(len(turn.legal))
        return turn.legal[turn.rng.integers(len(turn.legal))]


def stored(agent, games=8, **options):
    """Whatever it reuses, the result is that of a fresh run."""
    options = {"games": games} | TINY | options
    results = evaluate(agent, store="store", **options)
    assert figures(results) == figures(evaluate(agent, overwrite=True, **options))
    return results


def sql(statement):
    with closing(sqlite3.connect("store/games.sqlite")) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.slow
@pytest.mark.parametrize("matches", [False, True])
def test_a_changed_or_new_entrant_plays_only_its_own_games(matches):
    def run(agents):
        options = {"games": 8 if matches else 120, "matches": matches, "seed": 0, **TINY}
        results = arena(agents, store="store", **options)
        fresh = arena(agents, records="all.jsonl", overwrite=True, **options)
        assert figures(results) == figures(fresh)
        return results, [record["players"] for record in ko.load_records("all.jsonl")]

    move = "turn.legal[random.randrange({}) % len(turn.legal)]"
    *agents, newcomer = "random", *(write(f"bot{n}", move.format(n)) for n in range(1, 5))
    assert run(agents)[0]["games_reused"] == 0
    changed = write("bot1", "turn.legal[-1]")
    for its, entrants in ((changed, agents), (newcomer, [*agents[:2], newcomer, *agents[2:]])):
        results, tables = run(entrants)
        assert results["games_reused"] == sum(its not in table for table in tables) > 0
        assert its not in results["reused"]


def set_n(n, monkeypatch):
    """In every place from which a bot might have it."""
    monkeypatch.setenv("N", str(n))
    Path("data").mkdir(exist_ok=True)
    Path("data/n.txt").write_text(str(n))


UNSTATED = {
    "a variable": "int(os.environ['N'])",
    "a file, by native code": "int(subprocess.check_output(['cat', HERE + '/data/n.txt']))",
}


@pytest.mark.slow
@pytest.mark.parametrize("source", UNSTATED)
def test_an_agent_that_now_plays_otherwise_is_named_and_played_again(source, monkeypatch):
    bot = write("bot", "turn.legal[N]", f"N = {UNSTATED[source]}")
    seen = []
    for n in (0, -1, 0):
        set_n(n, monkeypatch)
        results = stored(bot)
        seen.append((results["games_reused"], results["changed"]))
    assert seen == [(0, []), (0, [bot]), (8, [])]


class Drifting(Bot):
    def choose(self, turn):
        drifts = self.since is not None and len(ASKED) >= self.since
        ASKED.append(len(turn.legal))
        return turn.legal[-1 if drifts else 0]


def test_a_change_that_shows_late_in_the_check_spoils_the_games_before_it_too(monkeypatch):
    monkeypatch.setattr(Drifting, "since", None, raising=False)
    evaluate(Drifting(), games=200, store="store", **TINY)
    ASKED.clear()
    monkeypatch.setattr(Drifting, "since", 300)
    results = evaluate(Drifting(), games=200, store="store", **TINY)
    assert (results["games_reused"], results["changed"]) == (0, ["Drifting"])


def test_a_few_hundred_choices_are_checked_unless_the_store_is_trusted():
    evaluate(Gambler(), games=600, store="store")
    ASKED.clear()
    assert evaluate(Gambler(), games=600, store="store")["games_reused"] == 600
    assert 300 <= sum(legal > 1 for legal in ASKED) < 700
    ASKED.clear()
    assert evaluate(Gambler(), games=600, store="store", trust_store=True)["games_reused"] == 600
    assert not ASKED


@pytest.mark.slow
def test_an_agent_that_cannot_repeat_itself_keeps_its_rows_for_whoever_trusts_them():
    bot = write("bot", "random.SystemRandom().choice(turn.legal)")
    command = "eval", bot, "--games", 40, "--store", "store"
    knockout(*command)
    assert "--trust-store" in knockout(*command).stdout
    assert sql("SELECT count(*) FROM stints") == [(20,)]
    assert json.loads(knockout(*command, "--trust-store", "--json").stdout)["games_reused"] == 40


@pytest.mark.slow
@pytest.mark.parametrize("file", ["helper.py", "parts/late.py", "good.db"])
def test_a_change_to_its_source_or_its_named_files_counts_even_if_no_move_shows_it(file):
    head = "import helper\ndef rarely():\n    from parts import late"
    bot = write("bot", head=head) + ":path=good.db"
    Path("parts").mkdir()
    for name in ("helper.py", "parts/late.py", "good.db"):
        Path(name).write_text("N = 0")
    reused = []
    for edited in ("unrelated.py", "unrelated.py", file):
        Path(edited).write_text(f"N = {len(reused) + 1}")
        reused.append(evaluate(bot, games=2, store="store", **TINY)["games_reused"])
    assert reused == [0, 2, 0]


@pytest.mark.slow
def test_entrants_that_differ_only_in_an_option_or_a_folder_are_not_confused():
    made = "self.n = options.get('n') or int(open(HERE + '/n.txt').read())"
    for folder, n in (("one", 0), ("two", -1)):
        write(f"{folder}/bot", "turn.legal[self.n]", made=made)
        Path(folder, "n.txt").write_text(str(n))
    field = ["one/bot.py:B", "two/bot.py:B", "one/bot.py:B:n=-1", "greedy"]
    options = {"games": 8, "mixed": False, **TINY}
    results = arena(field, store="store", trust_store=True, **options)
    assert figures(results) == figures(arena(field, **options))


@pytest.mark.parametrize("named", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_program_is_known_by_the_files_in_its_command(named):
    Path("play.py").write_text(
        "import json, sys\n"
        "for line in sys.stdin:\n"
        "    print(json.dumps({'move': json.loads(line)['legal'][0]}), flush=True)"
    )
    command = f"{sys.executable} -SB play.py --book=book.txt"
    reused = []
    for text in ("old", "old", "new"):
        Path("book.txt").write_text(text)
        agent = f"program:{command}" if named else ProgramAgent(command)
        reused.append(evaluate(agent, games=2, store="store", **TINY)["games_reused"])
    assert reused == [0, 2, 0]


def test_an_object_is_known_by_its_state_and_its_code():
    def reused(code, weights):
        class Mine(Bot):
            choose = eval(f"lambda self, turn: turn.legal[{code} + int(self.weights[0])]")

        agent = Mine()
        vars(agent).update(weights=np.array(weights), spades=re.compile("S$"))
        agent.dice = np.random.default_rng()
        return evaluate(agent, games=4, store="store", trust_store=True, **TINY)["games_reused"]

    assert [reused(0, [0]), reused(0, [0]), reused(-1, [0]), reused(0, [-1])] == [0, 4, 0, 0]
    opaque = Gambler()
    with (
        closing(sqlite3.connect(":memory:")) as opaque.book,
        pytest.raises(ValueError, match="cannot tell"),
    ):
        evaluate(opaque, store="store")


@pytest.mark.parametrize(
    ("agent", "against"), [(Gambler(), "random"), ("greedy", Gambler()), ("heuristic", "greedy")]
)
def test_more_games_more_time_records_or_adjusting_reuse_what_is_there(agent, against):
    stored(agent, 40, against=against, time_limit=100)
    changes = {"time_limit": 200, "adjust": True, "records": "games.jsonl"}
    assert stored(agent, 80, against=against, **changes)["games_reused"] == 40


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"hand_size": 1}, {"against": "random"}, {"time_limit": 29}]
)
def test_other_options_or_less_time_are_other_games(change):
    options = {"games": 20, "store": "store", "trust_store": True, **TINY}
    evaluate("heuristic", **options)
    assert evaluate("heuristic", **options | change)["games_reused"] == 0


def test_another_release_plays_its_own_games(monkeypatch):
    stored("heuristic")
    monkeypatch.setattr(reuse, "__version__", "99")
    assert stored("heuristic")["games_reused"] == 0


@pytest.mark.parametrize(
    "damage", ["games = zeroblob(length(games))", "games = NULL", "time_limit = 0", "run = 7"]
)
def test_a_damaged_row_is_counted_and_played_again(damage):
    stored("heuristic")
    sql(f"UPDATE stints SET {damage} WHERE rowid = 2")
    results = stored("heuristic")
    assert (results["games_reused"], results["damaged_rows"]) == (6, 1)
    assert stored("heuristic")["games_reused"] == 8


@pytest.mark.slow
def test_compare_and_records_come_from_the_store_too():
    options = {"store": "store", "records": "games.jsonl", "overwrite": True, "hand_size": 3}
    first = compare("random", "greedy", games=2000, **options)
    records = Path("games.jsonl").read_text()
    again = compare("random", "greedy", games=2000, **options)
    assert (again["games_reused"], figures(again)) == (first["games"], figures(first))
    assert Path("games.jsonl").read_text() == records


@pytest.mark.slow
def test_a_script_knows_its_own_agents_in_another_process():
    script = (
        "import knockout_agents as ka\n"
        "class Mine(ka.Bot):\n"
        "    choose = lambda self, turn: max(turn.legal, key=lambda it: it.suit in {'C', 'H'})\n"
        "print(ka.evaluate(Mine(), games=%d, store='store')['games_reused'])"
    )
    for games in (4, 8):
        Path("script.py").write_text(script % games)
        assert int(python("script.py").stdout) == games - 4


@pytest.mark.slow
def test_the_same_command_resumes_after_kill_9():
    stall = (
        "os.path.exists('stall') and next(COUNT) > 40 and (open('stalled', 'w'), time.sleep(600))"
    )
    bot = write("bot", f"{stall} or turn.legal[0]", "import itertools\nCOUNT = itertools.count()")
    command = ["arena", f"Zoë={bot}", "greedy", "--games", "40", "--hand-size", "2", "--json"]
    Path("stall").touch()
    with subprocess.Popen([sys.executable, "-m", "knockout_cli", *command, "--store", "s"]) as run:
        while not Path("stalled").exists():
            assert run.poll() is None
            time.sleep(0.05)
        run.kill()
    Path("stall").unlink()
    resumed = json.loads(knockout(*command, "--store", "s").stdout)
    assert 0 < resumed["games_reused"] < resumed["games_played"]
    assert figures(resumed) == figures(json.loads(knockout(*command).stdout))
    assert resumed["agents"] == ["Zoë", "greedy"]


@pytest.mark.parametrize("sample", ["store-1", "file-bot-2.0/store"])
def test_a_store_of_format_1_keeps_its_rows_and_its_games_are_played_again(sample):
    shutil.copytree(SAMPLES / sample, "store")
    rows = sql("SELECT * FROM shards")
    assert [stored("heuristic", 40, num_players=4)["games_reused"] for _ in range(2)] == [0, 40]
    assert sql("SELECT * FROM shards") == rows != []


def test_a_store_of_format_2_is_read(monkeypatch):
    shutil.copytree(SAMPLES / "store-2", "store")
    monkeypatch.setattr(reuse, "__version__", "3.0.0")
    assert stored("heuristic")["games_reused"] == 8


def test_a_newer_store_or_another_file_is_named_and_left_alone():
    stored("heuristic")
    sql("UPDATE about SET format = 'knockout-store/3'")
    with pytest.raises(ValueError, match="newer than this release"):
        stored("heuristic")
    assert sql("SELECT * FROM about") == [("knockout-store/3",)]
    Path("store/games.sqlite").write_text("mine" * 100)
    with pytest.raises(OSError, match="cannot use the store"):
        stored("heuristic")

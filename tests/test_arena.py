import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, knockout

import knockout_env as ko
from knockout_agents import Bot, BotError, arena, compare, evaluate, load_results, save_results
from knockout_agents.scoring import statistics

BOTS = """
import os, time
from knockout_agents import Bot

class Moody(Bot):
    moves = 0
    def choose(self, turn):
        self.moves += 1
        print("chatter")
        return turn.legal[(self.moves + turn.rng.integers(2)) % len(turn.legal)]

class Crash(Bot):
    def choose(self, turn):
        os._exit(1)
"""


def untimed(results):
    return {key: value for key, value in results.items() if key != "ms_per_move"}


def scores(deals, lowest=0, players=4):
    """`deals[k]` is how many deals scored `lowest + k`."""
    total = statistics.Scores(players)
    total.add(np.repeat(np.arange(len(deals)) + lowest, deals))
    return total


@pytest.mark.slow
def test_a_seed_gives_what_it_gave_in_the_first_release():
    """The figures are from running release 1.0.0."""
    assert evaluate("heuristic", "greedy", 20_000, seed=3)["win_rate"] == 0.2721
    results = arena(["greedy", "heuristic"], 3000, seed=3, num_players=3, dogs_life=True)
    assert [match["win_rate"] for match in results["matches"]] == [923 / 3000, 1077 / 3000]


def test_identical_players_win_exactly_their_share_of_duplicate_deals():
    result = evaluate("greedy", num_players=7, games=1000)
    assert (result["win_rate"], result["games"]) == (1 / 7, 1001)
    assert result["ci95"][0] < 1 / 7 < result["ci95"][1]


@pytest.mark.slow
def test_the_counts_are_those_of_the_recorded_games():
    result = evaluate("heuristic", "random", 600, num_players=3, records="games.jsonl")
    assert untimed(result) == untimed(evaluate("heuristic", "random", num_players=3, games=600))
    records = ko.load_records("games.jsonl")
    seats = [record["players"].index("heuristic") for record in records]
    places = [
        ko.env_from_record(r).infos[f"player_{s}"]["place"]
        for r, s in zip(records, seats, strict=True)
    ]
    assert seats == [0, 1, 2] * 200
    assert len({record["seed"] for record in records}) == 200
    assert result["places"] == pytest.approx(np.bincount(places)[1:] / 600)
    assert (
        result["win_rate"]
        == places.count(1) / 600
        == pytest.approx(1 - sum(result["knockout_rounds"]))
    )


@pytest.mark.release
@pytest.mark.parametrize(
    ("agent", "against", "truth"), [("random", "random", 1 / 4), ("greedy", "random", 0.641)]
)
def test_intervals_cover_a_known_win_rate_95_times_in_100(agent, against, truth):
    intervals = [evaluate(agent, against, games=200, seed=seed)["ci95"] for seed in range(400)]
    assert 0.925 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.975


def test_intervals_count_deals_not_games():
    all_or_nothing = statistics.win_rate(scores([300, 0, 0, 0, 100]))
    assert np.ptp(all_or_nothing["ci95"]) / 2 == pytest.approx(
        1.96 * (0.25 * 0.75 / 400) ** 0.5, rel=0.02
    )


@pytest.mark.slow
def test_an_arena_ranks_and_says_who_really_beats_whom():
    results = arena(
        {"low": "random", "high": "greedy", "same": "greedy"}, games=3000, num_players=5
    )
    assert results["ranking"][-1]["agent"] == "low"
    assert [c["better"] for c in results["comparisons"]] == ["high", "same", None]
    match = next(m for m in results["matches"] if (m["agent"], m["against"]) == ("low", "high"))
    assert match["ci95"] == evaluate("random", games=3000, num_players=5)["ci95"]
    best, second, worst = (entry["ci95"] for entry in results["ranking"])
    assert worst[1] < best[0] < second[1]
    assert [rank["ahead_of_next"] for rank in results["ranking"]] == [False, True, None]


def test_ratings_recover_known_strengths():
    strengths = np.array([1.0, 2.0, 4.0])
    beat = np.tile(1000 * strengths[:, None] * (1 - np.eye(3)), (5, 1, 1))
    rated = statistics.ratings(beat, 10_000)
    assert list(rated) == [2, 1, 0]
    gaps = -np.diff([one["rating"] for one in rated.values()])
    assert gaps == pytest.approx(400 * np.log10(2), abs=0.1)


def test_ratings_from_few_groups_of_deals_are_widened():
    """Two groups that agree say little, by Student's 12.7 against the normal 1.96."""
    group = 1000.0 * np.array([[0, 3], [2, 0]])
    beat = np.array([group, group * [[1, 1.2], [1, 1]]])
    low, high = statistics.ratings(beat, 10_000)[0]["ci95"]
    between_the_groups = 200 * np.log10(1.2)
    assert high - low > 8 * between_the_groups


def test_head_to_head_each_match_of_a_comparison_has_its_own_deals():
    compare("greedy", "heuristic", games=16, records="games.jsonl")
    seeds = [record["seed"] for record in ko.load_records("games.jsonl")]
    assert len(set(seeds)) == len(seeds) // 4 == 4


def test_an_unsettled_comparison_says_how_many_more_games_would_do():
    def judged(times):
        return statistics.head_to_head(
            scores(np.array([48, 0, 100, 0, 52]) * times, -2, 2), "a", "b"
        )

    assert judged(1)["better"] is None
    scale = 1 + judged(1)["more_games"] // 400
    assert judged(scale)["better"] == "a"
    assert judged(scale // 4)["better"] is None


@pytest.mark.slow
@pytest.mark.parametrize("expected", [1, 2, 3, 4, 6, 9, 15])
@pytest.mark.parametrize("jump", [1, -1, 3])
def test_intervals_hold_when_only_a_few_deals_differ(expected, jump):
    from scipy.stats import binom

    truth, covered = expected * jump / 2500 / 4, np.zeros(2)
    for differing in range(60):
        differences, wins = statistics.Scores(4), statistics.Scores(4)
        differences.add(deals := jump * (np.arange(2500) < differing))
        wins.add(1 + deals)
        intervals = np.array(
            [
                statistics.head_to_head(differences, "a", "b")["ci95"],
                np.array(statistics.win_rate(wins)["ci95"]) - 1 / 4,
            ]
        )
        chance = binom.pmf(differing, 2500, expected / 2500)
        covered += chance * ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))
    assert covered.min() >= 0.945


@pytest.mark.release
def test_ratings_from_a_few_games_have_honest_intervals(monkeypatch):
    monkeypatch.setattr(statistics, "BOOTSTRAPS", 100)
    agents, missed = ["random", "greedy", "heuristic"], 0
    truth = {rank["agent"]: rank["rating"] for rank in arena(agents, 8000, seed=99)["ranking"]}
    for seed in range(20):
        for rank in arena(agents, 8, seed=seed)["ranking"]:
            low, high = rank["ci95"]
            assert high - low > 50
            missed += not low <= truth[rank["agent"]] <= high
    assert missed <= 5


@pytest.mark.slow
def test_every_game_counts_towards_the_ratings_and_only_those_that_played_have_one():
    agents = ["random", "greedy", "heuristic"]
    assert len(arena(agents, 2, num_players=2, matches=False, seed=0)["ranking"]) == 2
    kinds = {"matches": False}, {"mixed": False}, {}
    tops = [arena(agents[:2], 2000, seed=0, **kind)["ranking"][0] for kind in kinds]
    assert np.ptp(tops[2]["ci95"]) < np.ptp(tops[0]["ci95"])
    assert [top["agent"] for top in tops] == ["greedy"] * 3

    # With two players, the ratio of the strengths is that of the wins.
    duel = arena(agents[:2], 4000, num_players=2, mixed=False)
    rate = np.mean([duel["matches"][1]["win_rate"], 1 - duel["matches"][0]["win_rate"]])
    gap = 2 * duel["ranking"][0]["rating"]
    assert gap == pytest.approx(400 * np.log10(rate / (1 - rate)), abs=0.5)


@pytest.mark.slow
def test_one_seed_gives_one_result_on_any_workers():
    Path("bots.py").write_text(BOTS)
    command = [
        "arena",
        "bots.py:Moody",
        "montecarlo:worlds=3",
        "champion:any_rules=true",
        "--games",
        80,
        "--adjust",
        "--hand-size",
        4,
        "--json",
    ]
    alone, shared = (json.loads(knockout(*command, "--workers", n).stdout) for n in (1, 2))
    assert untimed(alone) == untimed(shared)


@pytest.mark.release
def test_a_dask_cluster_gives_the_same_result_even_if_a_worker_is_killed(tmp_path):
    from distributed import Client, LocalCluster

    Path("bots.py").write_text(BOTS)
    options = {"games": 1200, "seed": 1, "num_players": 2, "hand_size": 3, "adjust": True}
    expected = evaluate("bots.py:Moody", "random", **options)
    listening = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=0, **listening) as cluster, Client(cluster) as client:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, "--no-nanny"]
        command += [
            "--host=127.0.0.1",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            "--nthreads=1",
        ]
        workers = [
            subprocess.Popen(command, cwd=tmp_path.parent, stdout=subprocess.DEVNULL)
            for _ in range(2)
        ]

        def sabotage(played, planned):
            Path("bots.py").unlink(missing_ok=True)  # the workers must have been sent it
            if played > planned / 4:
                workers[0].kill()

        try:
            client.wait_for_workers(2, timeout=120)
            result = evaluate(
                "bots.py:Moody",
                "random",
                cluster=cluster.scheduler_address,
                progress=sabotage,
                **options,
            )
            assert [worker.poll() for worker in workers] == [-signal.SIGKILL, None]
            compared = compare("greedy", "heuristic", cluster=cluster.scheduler_address)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert untimed(result) == untimed(expected)
    assert untimed(compared) == untimed(compare("greedy", "heuristic"))


def is_the_trap(hand):
    return {"AS", "KS"} <= set(hand)


class Faulty(Bot):
    def __init__(self, fault):
        self.fault = fault

    def choose(self, turn):
        return self.fault() if is_the_trap(turn.hand) else turn.legal[0]


class Batched:
    def __init__(self, fault):
        self.bot = Faulty(fault)

    def act(self, view, rng):
        return self.bot.act(view, rng)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Faulty, Batched])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: 1 / 0, r"raised ZeroDivisionError: division by zero \(in <lambda>, line"),
        (sys.exit, "raised SystemExit"),
        (lambda: "knock", "made an illegal move"),
        (lambda: None, "returned None, which is not a move"),
        ("hang", r"took longer than the time limit of 0\.05 s"),
    ],
)
def test_a_faulty_bot_is_named_with_the_position_that_reproduces_it(kind, fault, cause, spend):
    def hang():
        spend(60)
        return "AS"

    with pytest.raises(BotError, match=f"{kind.__name__} .*{cause}") as caught:
        evaluate(kind(hang if fault == "hang" else fault), games=200, time_limit=0.05)
    error = caught.value
    assert is_the_trap(map(ko.Move, np.flatnonzero(ko.env_from_record(error.record).view().hand)))
    assert f"env.reset(seed={error.record['seed']})" in str(error)
    assert error.results["partial"]
    assert error.results["failure"]["agent"] == error.agent == kind.__name__


@pytest.mark.slow
def test_an_object_that_kills_its_worker_is_named():
    Path("bots.py").write_text(BOTS)
    with pytest.raises(ChildProcessError, match=r"exit status 1 while Crash, greedy were"):
        evaluate(ko.load_agent("bots.py:Crash"), workers=2)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_keeps_the_finished_shards(workers):
    def press(played, planned):
        if played > 2000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        arena(["random", "greedy"], games=10**8, workers=workers, progress=press)
    results = caught.value.results
    assert results["partial"]
    assert 2000 < results["games_played"] < 4000
    save_results("partial.html", results)
    assert "Partial" in Path("partial.html").read_text()


def test_names_stay_text_in_pages_and_spreadsheets():
    names = ["<script>alert(1)</script>", '=HYPERLINK("x")', "-1+1", "@cmd", "007", "Zoë, 李"]
    results = arena(dict.fromkeys(names, "random"), games=40)
    for ending in ("json", "csv", "html"):
        save_results(f"out.{ending}", results)
    assert load_results("out.json") == results
    assert "<script>" not in Path("out.html").read_text()
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = {row["agent"] for row in csv.DictReader(file)}
    assert cells == {f"'{name}" for name in names[:-1]} | {names[-1]}
    with pytest.raises(ValueError, match="already exists"):
        save_results("out.json", results)


def test_results_of_format_1_still_open():
    results = load_results(SAMPLES / "results-1.json")
    assert [entry["agent"] for entry in results["ranking"]] == ["greedy", "random"]
    save_results("again.html", results)
    assert "greedy beats random" in Path("again.html").read_text()

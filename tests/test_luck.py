"""Taking the luck out, and comparing."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SAMPLES, knockout, label

import knockout_env as ko
from knockout_agents import arena, compare, evaluate, load_results, save_results
from knockout_agents.scoring import control_variates as luck
from knockout_agents.scoring import luck as judging
from knockout_agents.scoring import runner, statistics


class Perverse:
    """A baseline that is as poor as can be, and plays differently in each seat."""

    def act(self, view, rng):
        mask = view.action_mask()
        highest = mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1)
        return np.where((view.seat + view.round) % 2, mask.argmax(axis=1), highest)


class Careless:
    """Greedy, but for a share of moves made at random."""

    def __init__(self, share):
        self.share, self.agents = share, [ko.load_agent(name) for name in ("random", "greedy")]

    def act(self, view, rng):
        moves = (agent.act(view, rng) for agent in self.agents)
        return np.where(rng.random(len(view)) < self.share, *moves)


@pytest.fixture
def poor_values(monkeypatch):
    table = np.random.default_rng(0).random((13, 8))
    table.flags.writeable = False  # like the real one, so that nothing is compiled again
    monkeypatch.setattr(luck, "round_values", lambda rules: table)


@pytest.mark.slow
@pytest.mark.usefixtures("poor_values")
@pytest.mark.parametrize(
    "rules",
    [
        {"num_players": 2},
        {"num_players": 4, "lead": "dealer_left"},
        {"num_players": 5, "dogs_life": True, "hand_size": 5},
        {"num_players": 3, "ranks": 4, "dogs_life": True, "lead": "dealer_left"},
    ],
    ids=label,
)
def test_luck_has_a_mean_of_zero_whatever_the_baseline_and_the_values(rules):
    """A strong seat among weak ones calls far more than its share, which any bias would show."""
    players, rng = rules["num_players"], np.random.default_rng(0)
    seats, greedy, batches = np.tile(np.arange(players), 2500), ko.load_agent("greedy"), []
    for strong in (seats, -1):
        batches.append(
            batch := ko.Batch(len(seats), seed=np.arange(len(seats)) // players, **rules)
        )
        while not batch.done.all():
            moves = greedy.act(batch.view(), rng), batch.random_actions(rng)
            batch.step(np.where(batch.current_player == strong, *moves))
    baselines = [greedy, Perverse(), luck.OneAmongOthers(greedy, Perverse())]
    played = [luck.WatchedGames(batch.seeds, batch.view().history, seats) for batch in batches]
    found = luck.control_variates(batch.rules, played, np.array([[1, 1], [0, -1]]), baselines, rng)
    assert (found.std(axis=0) > 0.05).all()
    assert (abs(found.mean(axis=0)) < 3.5 * found.std(axis=0) / len(found) ** 0.5).all()


@pytest.mark.release
@pytest.mark.parametrize("poor", [False, True])
def test_adjusted_intervals_cover_a_known_win_rate(poor, monkeypatch, request):
    agent, truth = "greedy", 0.847
    if poor:
        request.getfixturevalue("poor_values")
        monkeypatch.setattr(judging, "_baselines", lambda *_: [Perverse()])
        monkeypatch.setattr(runner, "first_guess", lambda _: [1.0, 1.0])
    options = {"games": 400, "num_players": 2, "adjust": True}
    runs = [evaluate(agent, "random", seed=seed, **options)["adjusted"] for seed in range(200)]
    assert 0.915 <= np.mean([run["ci95"][0] <= truth <= run["ci95"][1] for run in runs]) <= 0.985
    assert np.mean([run["win_rate"] for run in runs]) == pytest.approx(truth, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "against", "worth"),
    [("champion", "greedy", 6), ("champion:temperature=0.5", "champion", 40)],
)
def test_an_adjusted_game_is_worth_many_independent_ones(agent, against, worth):
    result = evaluate(agent, against, 8000, seed=7, adjust=True)
    rate, (low, high) = result["win_rate"], result["adjusted"]["ci95"]
    measured = rate * (1 - rate) / ((high - low) / 2 / 1.96) ** 2 / 8000
    assert worth <= measured == pytest.approx(result["adjusted"]["worth"], rel=0.01)


@pytest.mark.slow
def test_adjusting_changes_no_plain_figure():
    plain, both = (arena([Careless(0.02), "heuristic"], 1000, adjust=on) for on in (False, True))
    for part in ("matches", "comparisons"):
        for entry in both[part]:
            assert np.ptp(entry.pop("adjusted")["ci95"]) < 0.75 * np.ptp(entry["ci95"])
        assert both[part] == plain[part]


@pytest.mark.slow
@pytest.mark.parametrize("against", [None, "greedy"])
def test_compare_seldom_calls_one_of_two_equal_agents_better(against):
    options = {"games": 4096, "hand_size": 3, "margin": 0}
    runs = [compare("random", "random", against, seed=seed, **options) for seed in range(40)]
    assert sum(run["better"] is not None for run in runs) <= 2


@pytest.mark.parametrize("share", [0.002, 0.5])
def test_the_interval_holds_however_often_it_is_looked_at(share):
    rng, missed = np.random.default_rng(0), 0
    for _ in range(300):
        scores, wrong = statistics.Scores(4), False
        for shard in rng.choice([-1, 0, 3], (40, 128), p=[0.75 * share, 1 - share, share / 4]):
            scores.add(shard)
            wrong |= abs(scores.rate) > scores.anytime_half_width()
        missed += wrong
    assert missed <= 15


def test_compare_stops_as_soon_as_it_can_say():
    clear = compare("random", "greedy", "heuristic")
    assert (clear["better"], clear["games"], clear["partial"]) == ("greedy", 1024, False)
    assert clear["verdict"].startswith("greedy is better than random against heuristic, by ")

    level = compare("greedy", "greedy", margin=0.01)
    assert (level["better"], level["settled"], level["games"]) == (None, True, 5120)
    assert "are within 1 point of each other head to head" in level["verdict"]

    short = compare("greedy", "heuristic", games=43)
    assert (short["better"], short["settled"], short["games"]) == (None, False, 40)
    assert short["verdict"].startswith("It would take more games")


@pytest.mark.slow
def test_several_runs_widen_the_interval_by_their_spread():
    options = {"against": "greedy", "games": 24_000, "hand_size": 4}
    good = [Careless(0), Careless(0.01), Careless(0.02)]
    steady = compare(good, [Careless(0.48), Careless(0.5), Careless(0.52)], **options)
    erratic = compare(good, [Careless(0), Careless(0.5), Careless(1)], **options)
    assert steady["better"] == "Careless + Careless (2) + Careless (3)"
    assert erratic["better"] is None
    assert erratic["difference"] == pytest.approx(steady["difference"], abs=0.02)
    assert "more runs" in erratic["verdict"]


@pytest.mark.slow
@pytest.mark.parametrize("runs", [(2, 1), (3, 1), (2, 2), (2, 10), (5, 3), (10, 10)])
@pytest.mark.parametrize("spread", [0.003, 0.05])
def test_equal_sides_are_seldom_called_different_for_any_numbers_of_runs(runs, spread):
    """Each run's rate is seen through noise that shrinks with the deals, and is looked at often."""
    rng, deals, wrong = np.random.default_rng(0), 128 * np.arange(1, 25), 0
    for _ in range(200):
        truth = [rng.normal(0, spread * (n > 1), n) for n in runs]
        noise = rng.normal(0, 0.25 * 128**0.5, (len(deals), *runs)).cumsum(axis=0)
        seen = truth[0][:, None] - truth[1] + noise / deals[:, None, None]
        scores, called = statistics.Scores(1), False
        for n, rates in zip(deals, seen, strict=True):
            scores.add(np.resize([-0.25, 0.25], 128) / np.prod(runs) ** 0.5)
            for_runs = statistics.half_width_between_runs(rates, 0.25 / n**0.5)
            called |= abs(rates.mean()) > scores.anytime_half_width() + for_runs
        wrong += called
    assert wrong <= 10


@pytest.mark.slow
def test_the_command_compares_as_the_function_does_on_any_workers():
    flags = ["--players", 3, "--seed", 5, "--workers", 2, "--out", "r.csv", "--deals", "deals.csv"]
    printed = json.loads(knockout("compare", "greedy", "vs", "heuristic", *flags, "--json").stdout)
    result = compare("greedy", "heuristic", num_players=3, seed=5)
    assert printed | {"ms_per_move": 0} == result | {"ms_per_move": 0}
    assert pd.read_csv("r.csv").difference.iloc[-1] == pytest.approx(result["difference"])
    deals = pd.read_csv("deals.csv")
    assert deals.adjusted_difference.mean() == pytest.approx(result["difference"], abs=1e-6)
    save_results("r.json", result)
    assert load_results("r.json") == result


@pytest.mark.slow
def test_the_table_of_deals_adds_up_to_the_results():
    results = arena({"=a": "greedy", "b": "heuristic"}, 1200, adjust=True, deals="deals.csv")
    deals = pd.read_csv("deals.csv")
    sums = deals.groupby(["agent", "against"])[["games", "wins", "adjusted_wins"]].sum()
    games, wins, adjusted = sums.loc["b", "'=a"]
    match = results["matches"][1]
    assert (games, wins / games) == (1200, match["win_rate"])
    assert adjusted / games == pytest.approx(match["adjusted"]["win_rate"], abs=1e-6)
    for rank in results["ranking"]:
        games, wins, _ = sums.loc[rank["agent"].replace("=", "'="), "(mixed tables)"]
        assert (games, wins / games) == (rank["seats_played"], rank["places"][0])
    assert list(deals.seed.unique()) == ko.Batch(300, seed=0).seeds.tolist()


def test_the_formats_of_deals_and_of_comparisons_hold():
    evaluate("heuristic", games=20, deals="deals.csv")
    sample = pd.read_csv(SAMPLES / "deals-1.csv")
    assert pd.read_csv("deals.csv")[sample.columns].equals(sample)
    save_results("again.html", load_results(SAMPLES / "compare-1.json"))
    assert "heuristic is better than greedy" in Path("again.html").read_text()

"""What a run reports, what it refuses on resuming, its mix of rules, and its plots."""

import csv
import inspect
import logging
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from helpers import ROOT, SAMPLES, midgame, python
from test_own_learner import TINY, Plain, knockout, stop_after, weights_file

import knockout_env as ko
from knockout_agents import PolicyAgent, evaluate
from knockout_agents.policy import load_weights
from knockout_cli.command import command_line
from knockout_train import MoveScorer, TorchAgent, load_network, train
from knockout_train.playing.padding import Padding
from knockout_train.runs.plotting import Curve, figure_of
from knockout_train.runs.settings import DECLARED
from knockout_train.selfplay.soap import Soap

OURS = TINY | {"games": 8, "minibatches": 1}


def rows_of(run):
    with Path(run, "progress.csv").open() as file:
        return list(csv.DictReader(file))


def test_train_has_a_keyword_for_each_setting():
    assert inspect.signature(train).parameters.keys() >= DECLARED.keys()


def test_the_version_is_printed():
    assert re.fullmatch(r"knockout \d+\.\d+\.\d+\n", knockout("--version"))


@pytest.mark.slow
def test_the_help_lists_the_settings_without_torch():
    script = "import sys, knockout_cli; sys.modules['torch'] = None; knockout_cli.main()"
    assert "--gae-lambda" in python("-c", script, "train", "--help").stdout


@pytest.mark.slow
def test_a_run_says_which_learner_it_chose_and_why_and_that_it_made_one_update(caplog):
    assert train("run", clip=0.2, steps=1, **OURS)["algo"] == "selfplay"
    assert [(one.levelno, one.getMessage()[:52]) for one in caplog.records[-2:]] == [
        (logging.WARNING, "Training with selfplay, since clip is a setting of i"),
        (logging.WARNING, "The budget allowed only 1 update. Give it a larger o"),
    ]
    said = knockout("train --out other --steps 1 --games 4 --players 2 --report-games 4")
    assert "Training with rollout, since it is the default." in said
    assert "1 update," in said


@pytest.mark.slow
def test_a_settings_file_can_be_used_with_another_learner():
    train("first", algo="selfplay", steps=1, **OURS)
    assert train("second", config="first/settings.toml", algo="vine")["algo"] == "vine"


def test_progress_is_given_each_report_once_from_the_untrained_network_on():
    reports, updates = [], []
    options = {"progress": reports.append, "on_update": updates.append}
    last = train("run", algo=Plain, steps=90, report_steps=45, **options, **TINY)
    rows = rows_of("run")
    assert [float(row["win_rate"]) for row in rows] == [one["win_rate"] for one in reports]
    assert [one["milestone"] for one in reports] == [0, 45, 90]
    assert reports[-1] == last
    assert [one["updates"] for one in updates] == list(range(1, last["updates"] + 1))
    assert not any("win_rate" in one for one in updates)
    assert [rows[0][name] for name in ("updates", "steps", "moves", "loss")] == ["0", "0", "0", ""]


def test_the_first_row_scores_the_network_as_it_starts():
    table = {"players": 2, "hand_size": 3, "report_games": 200, "steps": 1, "seed": 4}
    train("still", algo=Plain, step_size=0, **table)
    train("moved", algo=Plain, step_size=100, **table)
    untrained = evaluate("still", games=200, num_players=2, hand_size=3, seed=2**62)
    assert float(rows_of("moved")[0]["win_rate"]) == untrained["win_rate"]


def test_progress_csv_is_added_to_and_is_written_anew_only_if_it_was_changed():
    def watch(report):
        files.append(path.stat().st_ino)
        if report["updates"] == 4:
            path.write_text("spoiled")

    path = Path("run/progress.csv")
    files = []
    last = train("run", algo=Plain, steps=70, report_seconds=0, progress=watch, **TINY)
    assert len(set(files[:5])) == 1
    assert [int(row["updates"]) for row in rows_of("run")] == list(range(last["updates"] + 1))


@pytest.mark.parametrize("algo", ["rollout", "selfplay"])
def test_the_learning_rate_falls_with_the_budget(algo, monkeypatch):
    rates, spent = [], [0]
    monkeypatch.setattr(Soap, "step", lambda self: rates.append(self.param_groups[0]["lr"]))
    options = {"learning_rate": 0.5, "on_update": lambda now: spent.append(now["steps"])}
    train("run", algo=algo, steps=50, **options, **OURS)
    assert len(rates) > 2
    assert rates == pytest.approx([0.5 * (1 - steps / 50) for steps in spent[:-1]])


@pytest.mark.slow
def test_maskable_ppo_lowers_its_learning_rate_too_and_counts_its_opponents_moves(monkeypatch):
    rates = set()
    monkeypatch.setattr(
        torch.optim.Adam, "step", lambda self: rates.add(self.param_groups[0]["lr"])
    )
    report = train("run", algo="maskable-ppo", steps=2 * 8192, learning_rate=0.5, **TINY)
    assert rates == {0.5, 0.25}
    assert report["moves"] == pytest.approx(2 * report["steps"], rel=0.1)


def test_the_moves_of_forks_count():
    """Both cards of the first lead are tried, so each game has a fork of at least four moves."""
    report = train("run", algo="rollout", steps=1, entropy=1e-6, **OURS)
    assert report["forks"] >= 8
    assert 8 * 4 + 2 * report["forks"] < report["moves"] <= 8 * 7 + 4 * report["forks"]


def paying(per_trick):
    return lambda events: per_trick * events.tricks + events.won


class Nth:
    def __init__(self, choose):
        self.choose_from = choose

    def act(self, view, rng):
        return self.choose_from(np.where(view.action_mask(), np.arange(56), np.nan), axis=1)


class Seeing:
    def __init__(self, part="hand", scale=1.0):
        self.part, self.scale = part, scale

    def space(self, rules):
        return Box(0, 2, (52,), np.float32)

    def encode(self, view):
        return self.scale * getattr(view, self.part)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "same", "other"),
    [
        ("reward", lambda: paying(0.1), paying(0.11)),
        ("against", lambda: Nth(np.nanargmin), Nth(np.nanargmax)),
        ("report_against", lambda: Nth(np.nanargmin), Nth(np.nanargmax)),
        ("encoding", Seeing, Seeing("trick")),
    ],
)
def test_a_run_does_not_resume_with_other_code_of_the_same_name(name, same, other):
    train("run", algo=Plain, steps=1, **TINY, **{name: same()})
    before = weights_file("run")
    with pytest.raises(ValueError, match=f"^{name} is <.*> as before, but .* does not behave"):
        train("run", algo=Plain, resume=True, steps=30, **{name: other})
    assert weights_file("run") == before
    assert train("run", algo=Plain, resume=True, steps=30, **{name: same()})["updates"] > 1


@pytest.mark.slow
def test_an_opponent_that_cannot_repeat_itself_does_not_stop_a_run_from_resuming():
    class Wilful:
        def act(self, view, rng):
            return (view.action_mask() * (1 + own_rng.random(56))).argmax(axis=1)

    own_rng = np.random.default_rng(0)
    train("run", algo=Plain, steps=1, against=Wilful(), **TINY)
    assert train("run", algo=Plain, resume=True, steps=30, against=Wilful())["updates"] > 1


def test_a_run_plays_only_with_the_encoding_that_it_learned_on_give_or_take_rounding():
    train("run", algo=Plain, steps=1, encoding=Seeing(), **TINY)
    for other in (Seeing("trick"), Seeing(scale=1.01)):
        with pytest.raises(ValueError, match="trained on another encoding: Seeing gives"):
            PolicyAgent("run", encoding=other)
    network = load_network(PolicyAgent("run", encoding=Seeing(scale=1 + 2e-7)))
    with pytest.raises(ValueError, match="trained on another encoding"):
        TorchAgent(network, Seeing("trick"), path="run")


class Drawing(Plain):
    def loss(self, played):
        noise = 0
        for _ in range(5):
            threading.Event().wait(0.002)  # the other thread's chance to draw
            noise += torch.rand(()) + np.random.rand()  # noqa: NPY002
        return super().loss(played) * noise


@pytest.mark.slow
def test_seeded_runs_on_two_threads_give_the_weights_that_each_does_alone():
    def run(folder, seed, **options):
        train(f"{folder}/{seed}", algo=Drawing, steps=40, seed=seed, **options, **TINY)
        return weights_file(f"{folder}/{seed}")

    def meet(now):
        if now["updates"] == 1:
            both.wait()

    both = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda seed: run("together", seed, on_update=meet), (1, 2)))
    assert together == [run("alone", 1), run("alone", 2)]


class Masked(torch.nn.Linear):
    def __init__(self):
        super().__init__(616, 56)

    def forward(self, observations, action_mask):
        return super().forward(observations) * action_mask


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["selfplay", "mmd"])
def test_a_compiled_network_trains_and_its_plain_class_plays_and_resumes_the_run(algo):
    options = {"algo": algo, "players": 2, "hand_size": 2, "games": 8, "report_games": 4}
    network = Masked()
    train("run", network=torch.compile(network, backend="eager"), steps=1, **options)
    assert (load_weights("run").arrays["bias"] == network.bias.detach().numpy()).all()
    assert evaluate(TorchAgent(Masked, path="run"), games=4, hand_size=2)["games"] == 4
    assert train("run", resume=True, network=Masked, steps=30)["updates"] > 1


def test_commands_are_quoted_for_the_shell_of_the_system(monkeypatch):
    words = ["knockout", r"runs\mine", "my run\\", "a:b=1,c=2", 'say "x"']
    assert command_line(words[:1] + words[3:]) == """knockout a:b=1,c=2 'say "x"'"""
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line(words) == r'''knockout runs\mine "my run\\" "a:b=1,c=2" "say ""x"""'''


MIX = [
    {"hand_size": 13, "share": 0.5},
    {"players": [2, 3], "ranks": [2, 3], "hand_size": [2, 3], "dogs_life": True},
    {"lead": "dealer_left"},
]


@pytest.mark.parametrize(
    "learner",
    [
        {"algo": "rollout"},
        {"algo": "selfplay", "encoding": "flat"},
        {"algo": "mmd", "encoding": "moves"},
        {"algo": "vine"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_mix_of_rules_trains_and_its_weights_play_just_those_rules(learner):
    train("run", mix=MIX, steps=1, **OURS | learner | {"games": 16})
    mixed = [{"hand_size": 13}, {"hand_size": 2}, {"hand_size": 2, "lead": "dealer_left"}]
    mixed += [{"ranks": 2, "hand_size": 3, "dogs_life": True}]
    for rules in mixed:
        view = midgame(20, steps=3, num_players=2, **rules).view()
        in_torch = TorchAgent(load_network("run")).preferences(view, None)
        assert PolicyAgent("run").preferences(view, None) == pytest.approx(in_torch, abs=1e-5)
        TorchAgent(load_network("run"), path="run").prepare(view.rules)
    with pytest.raises(ValueError, match="trained for dogs_life=False, not True"):
        evaluate("run", num_players=2, hand_size=13, dogs_life=True)


def test_a_mix_deals_each_entry_its_share_and_every_combination_that_can_be_dealt():
    class Dealing(Plain):
        def update(self, remaining):
            for _ in range(40):
                for batch in self.deal(70):
                    dealt[batch.rules] = dealt.get(batch.rules, 0) + len(batch)
            return super().update(remaining)

    dealt = {}
    train("run", algo=Dealing, mix=MIX, steps=1, **TINY)
    dogs = {(one.num_players, one.ranks, one.hand_size) for one in dealt if one.dogs_life}
    assert dogs == {(2, 2, 2), (2, 2, 3), (2, 3, 2), (2, 3, 3), (3, 2, 2), (3, 3, 2), (3, 3, 3)}
    assert dealt[ko.Rules(2, hand_size=13)] == pytest.approx(400, rel=0.15)
    assert dealt[ko.Rules(2, hand_size=2)] == pytest.approx(800, rel=0.15)


@pytest.mark.slow
def test_a_mix_is_read_from_a_file_resumes_exactly_and_cannot_change():
    Path("my.toml").write_text("steps = 50\n[[mix]]\nHand-Size = [3, 4]\ndogs_life = true\n")
    train("whole", algo=Plain, config="my.toml", **TINY)
    with pytest.raises(KeyboardInterrupt):
        train("broken", algo=Plain, config="my.toml", on_update=stop_after(1), **TINY)
    with pytest.raises(ValueError, match=r"has mix=.*cannot change"):
        train("broken", algo=Plain, resume=True, mix=[])
    train("broken", algo=Plain, resume=True)
    assert weights_file("broken") == weights_file("whole")


@pytest.mark.parametrize("encoding", ["moves", "clues"])
def test_padding_changes_no_logit(encoding):
    padding = Padding.for_tables([ko.Rules(2, hand_size=13), ko.Rules(dogs_life=True)], encoding)
    seen = torch.from_numpy(midgame(20).encode(encoding))
    padded = padding.observations(seen)
    assert padded.shape[1:] == ko.ENCODINGS[encoding].space(ko.Rules(2, hand_size=13)).shape
    network = MoveScorer(4, encoding=encoding, num_actions=padding.actions)
    assert network(padded).allclose(network(seen), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mix": [{}, {"rank": 4}]}, "entry 2 of mix: unknown key 'rank'"),
        ({"mix": [{"hand_size": [3, 14]}]}, "entry 1 of mix: hand_size must be"),
        ({"mix": [{"lead": []}]}, "none of its tables can be dealt"),
        ({"mix": [{"players": 7, "hand_size": 13}]}, "none of its tables can be dealt"),
        ({"mix": [{"share": 0}]}, "share must be"),
        ({"mix": {"ranks": 4}}, "mix must be"),
        ({"mix": [{}] * 65}, "past the limit of 64"),
        ({"mix": [{"ranks": 4}], "against": "greedy"}, "is for self-play"),
        ({"mix": [{"players": 2}], "team": [0, 2]}, "a place in team"),
        ({"mix": [{"hand_size": 3}], "encoding": "history", "network": Masked}, "one shape"),
    ],
)
def test_a_bad_mix_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        train("run", **settings)


def curve(rates, moves=(0, 10), **settings):
    rows = [
        {"moves": made, "win_rate": rate, "win_rate_low": rate - 0.1, "win_rate_high": rate + 0.1}
        for made, rate in zip(moves, rates, strict=True)
    ]
    return Curve(Path("run"), {"algo": "vine", "players": [2]} | settings, rows)


def test_runs_that_differ_only_in_seed_become_one_band_of_their_mean_and_range():
    seeds = [curve([0.1, 0.2], seed=1), curve([0.1, 0.2], seed=2), curve([0.4, 0.8], (0, 20))]
    figure = figure_of([*seeds, curve([0.3, 0.5], width=8)], "moves", ["win_rate"])
    (axes,) = figure.axes
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "vine, width=64 (mean and range of 3 runs)",
        "vine, width=8",
    ]
    assert axes.lines[0].get_xydata() == pytest.approx(np.array([[0, 20], [10, 100 / 3]]))
    heights = [np.unique(one.get_paths()[0].vertices[:, 1].round(6)) for one in axes.collections]
    assert [one.tolist() for one in heights] == [[10, 20, 40, 60], [20, 40, 60]]
    assert "against greedy, 2 players" in axes.get_title()


def test_runs_that_were_scored_differently_are_labelled_so_and_share_no_title():
    curves = [curve([0.1, 0.2]), curve([0.1, 0.2], algo="mmd", report_against="random")]
    figure = figure_of(curves, "moves", ["win_rate"])
    assert figure.legends[0].get_texts()[1].get_text() == "mmd, report_against=random"
    assert not figure.axes[0].get_title()


@pytest.mark.slow
def test_the_command_plots_runs_and_names_what_it_cannot():
    train("run", algo=Plain, steps=1, **TINY)
    knockout("plot run --out a.svg --x seconds --y win_rate --y loss")
    assert Path("a.svg").read_text().count('id="axes_') == 2
    shutil.copytree(SAMPLES / "run-3", "old")
    Path("old/progress.csv").write_text("steps,win_rate,win_rate_low,win_rate_high\n9,.5,.4,.6\n")
    knockout("plot run old --x steps --out b.png")
    for command, cause in [
        ("run --out a.svg", "already exists"),
        ("run --out a.txt", "suffix of out must be"),
        ("run --out c.png --y los", "did you mean 'loss'"),
        ("run --out c.png --x epochs", "x must be 'moves'"),
        ("run old --out c.png", "did not count moves; give --x steps"),
        ("nowhere --out c.png", "not a training run's folder"),
    ]:
        with pytest.raises(ValueError, match=cause):
            knockout(f"plot {command}")


@pytest.mark.release
def test_the_commands_for_the_manuals_figure_run_on_a_small_budget():
    manual = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    script = re.search(r"```bash\n(.*?)```", manual, re.S)[1].replace("1 2 3", "1")
    script = re.sub(r"--steps \d+", "--steps 1 --report-games 4", script)
    shutil.copytree(ROOT / "examples", "examples")
    command = f'knockout() {{ "{sys.executable}" -m knockout_cli "$@"; }}\n{script}'
    subprocess.run(["bash", "-ec", command], check=True)
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")

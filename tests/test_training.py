import csv
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, SAMPLES, midgame, python
from sb3_contrib import MaskablePPO

import knockout_env as ko
from knockout_agents import PolicyAgent, evaluate, exploit
from knockout_agents.policy.weights import load_arrays, save_arrays
from knockout_env.util.checks import plainly
from knockout_train import Learner, MoveScorer, TorchAgent, WhistVecEnv, train
from knockout_train.networks.critic import Critic
from knockout_train.runs import settings_checks
from knockout_train.runs.checkpoint import checkpoint_of, load_checkpoint
from knockout_train.runs.inputs import Inputs
from knockout_train.runs.process_group import ProcessGroup
from knockout_train.runs.settings import DECLARED, MODELS
from knockout_train.runs.settings_file import read_settings, upgraded

TINY = {"players": [2, 3], "games": 16, "minibatches": 2, "width": 8, "report_games": 8}


def settings_from(given):
    """As `train` makes them from a file."""
    algo = given.get("algo") or settings_checks.suitable_learner(given)[0]
    given = settings_checks.without_idle(given, MODELS[algo]) | {"algo": algo}
    return settings_checks.settings_from(given, MODELS[algo])


def weights(folder):
    arrays = load_arrays(Path(folder, "policy.safetensors"), "weights")[0]
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays)])


def signal_after(updates, number=signal.SIGINT):
    return lambda report: report["updates"] == updates and signal.raise_signal(number)


@pytest.mark.parametrize(
    ("algo", "steps"),
    [("rollout", 1_200_000), pytest.param("selfplay", 250_000, marks=pytest.mark.release)],
)
@pytest.mark.slow
def test_self_play_learns_and_leaves_a_whole_run(algo, steps):
    settings = {"algo": algo, "steps": steps, "games": 256, "minibatches": 8, "width": 32}
    assert train("run", **settings)["steps"] >= steps
    assert evaluate("run", games=20_000, seed=7)["ci95"][0] > 0.25
    assert Path("run/curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(Path("run/tensorboard").glob("events*"))
    assert settings_from(read_settings("run/settings.toml")) == settings_from(settings)
    assert WhistVecEnv(2, opponents="run").reset().shape == (2, 616)


@pytest.mark.parametrize(
    ("encoding", "updates"), [pytest.param("flat", 15, marks=pytest.mark.release), ("moves", 3)]
)
@pytest.mark.slow
def test_maskable_ppo_learns_and_its_export_plays_like_the_model(encoding, updates):
    options = {"algo": "maskable-ppo", "encoding": encoding, "against": "random", "report_games": 8}
    train("run", steps=8192 * updates, learning_rate=0.0025, **options)
    assert MaskablePPO.load("run/model.zip").learning_rate == 0.0025
    assert evaluate("run", "random", games=4000, seed=7)["ci95"][0] > 0.25
    view = midgame(steps=9).view()
    theirs, _ = MaskablePPO.load("run/model.zip").predict(
        view.encode(encoding), action_masks=view.action_mask(), deterministic=True
    )
    assert (ko.load_agent("run").act(view, None) == theirs).mean() > 0.97  # but for ties
    assert train("run", resume=True, steps=8192 * updates + 1)["updates"] == updates + 1


@pytest.mark.parametrize("rules", [{}, {"dogs_life": True, "hand_size": 9, "lead": "dealer_left"}])
@pytest.mark.parametrize("name", ["scorer", "gated"])
@pytest.mark.slow
def test_torch_and_torch_free_play_agree(rules, name):
    train("run", steps=3000, architecture=name, depth=3, **TINY, **rules)
    assert load_arrays("run/policy.safetensors", "weights")[1]["architecture"] == name
    policy = MoveScorer(8, 3, "clues", 56 + bool(rules), gated=name == "gated")
    view = midgame(steps=40, **rules).view()
    view = view[~view.done]
    arrays = load_arrays("run/policy.safetensors", "weights")[0]
    policy.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    theirs = TorchAgent(policy).preferences(view, None)
    assert PolicyAgent("run").preferences(view, None) == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize(
    ("algo", "steps", "name"),
    [
        ("selfplay", 3000, "SIGINT"),
        ("mmd", 3000, "SIGHUP"),
        ("vine", 20_000, "SIGTERM"),
        ("rollout", 40_000, "SIGINT"),
    ],
)
@pytest.mark.slow
def test_a_signal_saves_and_the_resumed_run_ends_with_the_same_weights(algo, steps, name):
    train("whole", algo=algo, steps=steps, **TINY)
    stop = signal_after(2, signal.Signals[name])
    with pytest.raises(KeyboardInterrupt, match="saved"):
        train("broken", algo=algo, steps=steps, on_update=stop, **TINY)
    assert (weights("broken") != weights("whole")).any()
    train("broken", resume=True)
    assert (weights("broken") == weights("whole")).all()


WAITING = f"""
import sys, knockout_train
def wait(report):
    if report["updates"] == 2:
        print("waiting", flush=True)
        sys.stdin.read()
knockout_train.train("killed", steps=30_000, on_update=wait, **{TINY})
"""


@pytest.mark.release
def test_a_killed_run_resumes_to_the_same_weights():
    train("whole", steps=30_000, **TINY)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WAITING], **pipes) as process:
        assert process.stdout.readline() == b"waiting\n"
        with pytest.raises(ValueError, match="another process is training"):
            train("killed", resume=True)
        process.kill()
    train("killed", resume=True)
    assert (weights("killed") == weights("whole")).all()


@pytest.mark.slow
def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_checkpoint(monkeypatch):
    def poison(report):
        if report["updates"] == 2:
            shutil.copytree("run", "good")
            monkeypatch.setattr(Critic, "forward", lambda _, seen, hints: seen[:, 0] * np.nan)

    with pytest.raises(
        FloatingPointError, match=r"Ppo.update returned loss=nan.*update 3.*last good one"
    ):
        train("run", algo="selfplay", steps=10**6, report_seconds=0, on_update=poison, **TINY)
    for name in ("checkpoint.safetensors", "policy.safetensors"):
        assert Path("run", name).read_bytes() == Path("good", name).read_bytes()


TEAM = f"""
import os, torch, knockout_train
if os.environ["OWN_GROUP"]:
    torch.distributed.init_process_group("gloo")
network = knockout_train.MoveScorer(8)  # unseeded, so different in each process
knockout_train.train("first", steps=1, **{TINY})
start = "first" if os.environ["RANK"] == "0" else "not-on-this-machine"
knockout_train.train("second", steps=1, start=start, **{TINY})

from own_learner import Mine
knockout_train.train("mine", algo=Mine, steps=1, **{TINY})
class Selfish(Mine):
    def average_gradients(self, network): ...
try:
    knockout_train.train("selfish", algo=Selfish, steps=1, **{TINY})
except ValueError as error:
    print(error)

report = knockout_train.train("team", network=network, steps=6000, **{TINY | {"width": 128}})
torch.save([network.state_dict(), report], f"rank{{os.environ['RANK']}}.pt")
assert torch.distributed.is_initialized() == bool(os.environ["OWN_GROUP"])
"""


@pytest.mark.parametrize("own_group", ["", "yes"])
@pytest.mark.release
def test_two_processes_average_their_gradients_and_so_keep_one_network(own_group):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    Path("team.py").write_text(TEAM)
    shutil.copy(ROOT / "examples" / "own_learner.py", ".")
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    launch += [f"--master-port={port}", "--local-addr=127.0.0.1", "team.py"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    result = python(*launch, env=os.environ | loopback | {"OWN_GROUP": own_group})
    assert result.returncode == 0, result.stderr
    assert "Selfish.update left the processes with different weights" in result.stdout
    (first, together), (second, _) = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert together["updates"] == pytest.approx(
        train("alone", algo="selfplay", steps=6000, **TINY)["updates"] / 2, abs=1
    )
    assert load_arrays("team/policy.safetensors", "weights")[1]["training"]["processes"] == 2


@pytest.mark.release
@pytest.mark.parametrize(
    ("algo", "steps"),
    [
        ("rollout", 80),
        *(
            pytest.param(*one, marks=pytest.mark.release)
            for one in [("selfplay", 40), ("mmd", 40), ("vine", 80)]
        ),
    ],
)
def test_a_run_on_a_short_deck_logs_its_exact_exploitability_as_it_falls(algo, steps):
    rules = {"ranks": 2, "hand_size": 3}
    train("run", algo=algo, steps=1000 * steps, games=512, width=16, report_exact=True, **rules)
    with Path("run/progress.csv").open() as file:
        first, *_, last = csv.DictReader(file)
    assert float(last["exploitability_sampled"]) < float(first["exploitability_sampled"]) / 2
    assert float(last["exploitability"]) == pytest.approx(
        exploit("run", method="exact", **rules)["gain"], abs=1e-3
    )


@pytest.mark.slow
def test_exact_reports_work_with_three_players():
    rules = {"ranks": 2, "hand_size": 2}
    report = train("run", steps=1, report_exact=True, **TINY | rules | {"players": 3})
    exact = exploit("run:temperature=1", method="exact", num_players=3, **rules)
    assert report["exploitability_sampled"] == pytest.approx(exact["gain"], abs=1e-5)
    assert exact["gain"] > 0.01


@pytest.mark.parametrize("against", ["", "greedy"])
def test_exact_reports_imply_two_players_though_the_deck_could_deal_more(against):
    given = {"report_exact": True, "ranks": 3, "hand_size": 3, "against": against}
    assert settings_from(given).players == (2,)


@pytest.mark.release
@pytest.mark.parametrize("algo", ["vine", pytest.param("rollout", marks=pytest.mark.release)])
def test_forks_teach_a_learner_to_beat_the_opponent_that_it_is_given(algo):
    train("run", algo=algo, against="random", players=2, steps=100_000, games=64, width=16)
    assert evaluate("run", "random", num_players=2, games=2000, seed=7)["ci95"][0] > 0.7


@pytest.mark.parametrize("learner", [{"algo": "vine", "forks": 0.1}, {"algo": "rollout"}])
@pytest.mark.slow
def test_a_learner_copes_with_games_that_have_no_choice_to_fork(learner):
    tables = {"players": [2, 7], "hand_size": 2, "games": 1} | learner
    assert train("run", steps=100, **TINY | tables)["steps"] >= 100
    assert np.isfinite(weights("run")).all()


@pytest.mark.slow
def test_resuming_changes_only_what_was_asked_and_refuses_what_would_mislead():
    train("run", algo="selfplay", steps=2000, **TINY, hand_size=np.int64(5))
    path = Path("run/settings.toml")
    path.write_text(text := "# my notes\n" + path.read_text().replace("\nsteps", "\nSteps"))
    with pytest.raises(ValueError, match="give a larger one"):
        train("run", resume=True, steps=1000)
    train("run", resume=True, steps=3000)
    assert path.read_text() == text.replace("Steps = 2000", "Steps = 3000")
    path.write_text(text.replace("hand_size = 5", "hand_size = 6"))
    with pytest.raises(ValueError, match="hand_size=5, which cannot change"):
        train("run", resume=True, steps=4000)


class Failing:
    def act(self, view, rng):
        raise KeyError("oops")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"against": Failing()}, "the opponent <Failing> failed: KeyError"),
        ({"against": Failing(), "algo": "maskable-ppo"}, "the opponent <Failing> failed"),
        ({"width": 2048, "depth": 7}, "make them smaller"),
    ],
)
@pytest.mark.slow
def test_a_run_that_fails_before_it_saves_leaves_the_folder_free(settings, cause):
    with pytest.raises(ValueError, match=cause):
        train("run", steps=1, **settings)
    assert (
        train("run", steps=1, against=ko.load_agent("greedy"), **TINY | {"players": 2})["updates"]
        == 1
    )
    with pytest.raises(ValueError, match="give it again"):
        train("run", resume=True, steps=10**4)


@pytest.mark.slow
def test_a_progress_file_that_cannot_be_replaced_does_not_end_the_run(caplog):
    def block(report):
        if report["updates"] == 1:
            Path("run/progress.csv").unlink()
            Path("run/progress.csv").mkdir()

    assert train("run", steps=20_000, report_seconds=0, on_update=block, **TINY)["fraction"] == 1
    assert "progress.csv was not updated" in caplog.text


@pytest.mark.parametrize(
    ("version", "algo", "meaning"),
    [
        (1, "selfplay", ("moves", "adam", 0.003, "")),
        (2, "selfplay", ("clues", "soap", 0.01, "")),
        (1, "maskable-ppo", ("flat", "adam", 0.003, "random")),
        (2, "maskable-ppo", ("flat", "adam", 0.003, "random")),
        (3, "maskable-ppo", ("moves", "adam", 0.003, "greedy")),
    ],
)
def test_a_settings_file_keeps_the_defaults_of_its_format(version, algo, meaning):
    Path("my.toml").write_text(f'format = "knockout-settings/{version}"\nalgo = "{algo}"')
    found = settings_from(read_settings("my.toml"))
    assert (found.encoding, found.optimizer, found.learning_rate, "".join(found.against)) == meaning


@pytest.mark.parametrize(("version", "algo"), [(1, "selfplay"), (2, "selfplay"), (3, "rollout")])
def test_a_settings_file_that_names_no_learner_means_the_default_of_its_format(version, algo):
    Path("my.toml").write_text(f'format = "knockout-settings/{version}"')
    found = settings_from(read_settings("my.toml"))
    shape = ("scorer", 128, 2) if version < 3 else ("gated", 64, 4)
    assert (found.algo, found.architecture, found.width, found.depth) == (algo, *shape)


@pytest.mark.parametrize(
    ("given", "algo"),
    [
        ({}, "rollout"),
        ({"encoding": "moves", "team": [0, 2], "start": "champion"}, "rollout"),
        ({"reward": "tricks"}, "selfplay"),
        ({"encoding": "flat"}, "selfplay"),
        ({"network": "net.py:Net", "encoding": "clues"}, "selfplay"),
        ({"against": "greedy"}, "selfplay"),
        ({"clip": 0.1}, "selfplay"),
        ({"forks": 2}, "vine"),
    ],
)
def test_the_default_learner_is_rollout_where_episodes_are_short_and_moves_cheap(given, algo):
    assert settings_from(given) == settings_from(given | {"algo": algo})


@pytest.mark.parametrize("start", ["champion", "champion3", "first"])
@pytest.mark.slow
def test_a_run_starts_out_playing_as_its_start_does_even_with_more_inputs(start):
    options = {"steps": 1, "games": 4, "minibatches": 1, "report_games": 8}
    train("first", encoding="moves", width=8, **options)
    train("run", start=start, learning_rate=1e-9, **options)
    before, after = (
        ko.load_agent(one).preferences(midgame().view(), None) for one in (start, "run")
    )
    assert after == pytest.approx(before, abs=1e-3)


def test_numpy_values_become_plain_settings():
    given = {"players": np.array([3, 2]), "algo": np.str_("mmd"), "entropy": np.float32(0.5)}
    found = settings_from(given | {"dogs_life": np.True_, "seed": np.uint8(1), "ranks": np.int8(4)})
    plain = json.loads(json.dumps(found.as_given()))
    assert (plain["players"], plain["hand_size"], plain["seed"]) == ([2, 3], 5, 1)


def tables_of_settings():
    """Those that all our learners share, and those that depend on the learner."""

    def default_in(model, name):
        default = model.model_fields[name].default if name in model.model_fields else ""
        default = "".join(default) if isinstance(default, tuple) else str(default).lower()
        return f"`{default}`" if default else ""

    shared = ["| Setting | Default | Meaning |", "|---|---|---|"]
    by_learner = [f"| Setting | `{'` | `'.join(MODELS)}` | Meaning |", "|---" * 7 + "|"]
    for name, field in DECLARED.items():
        if name == "mix":
            continue
        limits = [
            plainly(getattr(limit, end))
            for end in ("ge", "le")
            for limit in field.metadata
            if hasattr(limit, end)
        ]
        meaning = field.description + (f" ({' to '.join(limits)})" if limits else "")
        defaults = [default_in(model, name) for model in MODELS.values()]
        if len(set(defaults)) == 1:
            shared.append(f"| `{name}` | {defaults[0]} | {meaning} |")
        else:
            by_learner.append(f"| `{name}` | {' | '.join(defaults)} | {meaning} |")
    return "\n".join(shared), "\n".join(by_learner)


def test_the_manuals_tables_of_settings_are_those_in_the_code():
    for table in tables_of_settings():
        assert table in (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")


def test_settings_that_did_nothing_in_format_2_do_not_stop_a_file_from_opening():
    text = 'format = "knockout-settings/2"\nalgo = "mmd"\nclip = 0.1\nnetwork = "<Net>"\nwidth = 8'
    Path("old.toml").write_text(text)
    assert settings_from(read_settings("old.toml")) == settings_from(
        {"algo": "mmd", "network": "<Net>"}
    )


def test_no_break_spaces_count_as_spaces_except_in_text():
    text = 'steps_=_5 # it\'s_mine\nagainst_= "my_run"\nstart =_\'"a_b"\'_\n'
    Path("my.toml").write_text(text.replace("_", "\u00a0"), encoding="utf-8")
    assert read_settings("my.toml") == {"steps": 5, "against": "my\u00a0run", "start": '"a\u00a0b"'}


@pytest.mark.slow
def test_a_budget_that_is_given_replaces_the_whole_of_the_files():
    Path("my.toml").write_text("minutes = 0.000001")
    assert train("run", config="my.toml", steps=3000, **TINY)["steps"] >= 3000


@pytest.mark.parametrize(
    "key", ["against", "report_against", "start", "algo", "reward", "network", "encoding"]
)
@pytest.mark.parametrize(
    "code",
    [
        "bot.py:B",
        " ./bot.py:B ",
        "bot:B",
        "program:touch ran",
        "torch:network=bot.py:B,path=.",
        "./own:encoding=my-bot:B",
        "./own:network=bot:B",
    ],
)
def test_a_settings_file_never_runs_code(key, code):
    for file in ("bot.py", "my-bot.py"):
        Path(file).write_text("open('ran', 'w')")
    Path("own").mkdir()
    header = {"encoding": "own", "rules": {}}
    save_arrays(Path("own/policy.safetensors"), "weights", {"layers.0.bias": np.zeros(1)}, header)
    Path("saved").mkdir()
    Path("saved/settings.toml").write_text(f"{key} = '{code}'")
    for out, how in [("run", {"config": "saved/settings.toml"}), ("saved", {"resume": True})]:
        with pytest.raises(ValueError, match="never run code"):
            train(out, **how)
    assert not Path("ran").exists()


@pytest.mark.slow
def test_a_run_that_died_before_its_first_checkpoint_resumes_from_its_starting_weights():
    options = {"steps": 1, "start": "champion", "games": 16, "minibatches": 2, "report_games": 8}
    train("whole", **options)
    Path("died").mkdir()
    shutil.copy("whole/settings.toml", "died")
    train("died", resume=True)
    assert (weights("died") == weights("whole")).all()


class Regularized(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoding = "moves"
        self.register_buffer("causal", torch.full((4, 4), -np.inf).triu(1))
        self.frozen = torch.nn.Parameter(self.causal.clone(), requires_grad=False)
        self.layers = torch.nn.Sequential(
            MoveScorer(8), torch.nn.BatchNorm1d(56), torch.nn.Dropout(0.5)
        )

    def forward(self, observations):
        return self.layers(observations)


OWN = {"network": Regularized, "games": 16, "minibatches": 2, "report_games": 8}


@pytest.mark.slow
def test_a_network_learns_in_the_mode_that_it_plays_in():
    report = train("run", steps=1, learning_rate=1e-9, **OWN)
    assert (report["clip_fraction"], report["kl"]) == (0, pytest.approx(0, abs=1e-6))


@pytest.mark.slow
def test_a_network_with_a_causal_mask_and_an_encoding_set_by_init_opens_again():
    train("run", steps=1, **OWN)
    assert read_settings("run/settings.toml")["encoding"] == "moves"
    assert train("run", resume=True, steps=2000, network=Regularized)["updates"] > 1
    assert evaluate(TorchAgent(Regularized, path="run"), games=8)["games"] == 8


@pytest.mark.release
def test_a_checkpoint_has_room_for_a_long_history_and_a_large_optimizer():
    class Hoarding(Learner):
        def setup(self):
            self.large = torch.zeros(2**28 // 6)

        def update(self, remaining): ...

    path = Path("checkpoint.safetensors")
    history = [{"note": "x" * 10**6}] * 101
    learner = Hoarding(settings_from({"players": 2}), Inputs(encoding="clues"), ProcessGroup())
    save_arrays(path, "checkpoint", *checkpoint_of(learner, history, {}))
    assert path.stat().st_size > 2**28
    assert load_checkpoint(path).history == history


@pytest.mark.slow
def test_maskable_ppo_saves_its_model_at_each_report_and_leaves_the_global_generators():
    def states():
        return random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002

    def check(report):
        saved.append(MaskablePPO.load("run/model.zip").num_timesteps)

    options = {"algo": "maskable-ppo", "width": 8, "report_games": 8}
    before = states()
    saved = []
    train("run", steps=1, report_seconds=0, **options)
    assert states() == before
    train("run", resume=True, steps=20_000, progress=check)
    assert saved == [16_384, 24_576]


@pytest.mark.slow
def test_a_run_is_saved_when_showing_its_progress_fails():
    def show(report):
        if report["updates"] == 3:
            raise OSError("the terminal has closed")

    with pytest.raises(OSError, match="terminal"):
        train("run", steps=10**6, report_seconds=10**6, on_update=show, **TINY)
    assert load_checkpoint(Path("run/checkpoint.safetensors")).history[-1]["updates"] == 3


@pytest.mark.slow
def test_a_folder_with_a_run_is_left_alone():
    train("run", steps=1, **TINY)
    before = {file: file.read_bytes() for file in Path("run").glob("*.*")}
    with pytest.raises(ValueError, match="already holds a run"):
        train("run", steps=1, **TINY)
    with pytest.raises(ValueError, match="width=8, which cannot change"):
        train("run", resume=True, width=16)
    assert before == {file: file.read_bytes() for file in Path("run").glob("*.*")}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"learning_rat": 0.1}, "did you mean 'learning_rate'"),
        ({"learning_rate": 5}, "learning_rate must be less than or equal to 1, not 5"),
        ({"entropy": float("nan")}, "entropy must be"),
        ({"steps": True}, "steps must be a valid integer"),
        ({"report_exact": "no"}, "report_exact must be a valid boolean"),
        ({"optimizer": "sgd"}, "'soap' or 'adam', not 'sgd'"),
        ({"players": [4, 9]}, "from 2 to 7"),
        ({"algo": "dqn"}, "'vine' or 'maskable-ppo'"),
        ({"encoding": "history"}, "without a network of your own"),
        ({"report_exact": True, "players": 7}, "players"),
        ({"start": "greedy"}, "a policy that scores moves"),
        ({"algo": "maskable-ppo", "playouts": 2}, "a setting of selfplay and mmd, not of maskable"),
        ({"algo": "maskable-ppo", "start": "champion"}, "takes no network, start"),
        ({"algo": "rollout", "clip": 0.2}, "a setting of selfplay, not of rollout"),
        ({"against": "nobody"}, "unknown agent"),
        ({"device": "abacus"}, "device 'abacus' cannot be used"),
        ({"algo": "mmd", "clip": 0.1}, "a setting of selfplay"),
        ({"network": MoveScorer, "width": 8}, "built-in network"),
        ({"start": "champion2", "width": 128}, "has width=96"),
        ({"start": "champion3", "architecture": "scorer"}, "has architecture=gated"),
        ({"encoding": "flat", "architecture": "gated"}, "architecture is for the encodings"),
        ({"entropy": 0}, "entropy must be above 0 for rollout"),
        ({"resume": True}, "no run to resume"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(settings, cause):
    with pytest.raises(ValueError, match=cause):
        train("run", **settings)
    assert not Path("run").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_files_are_read_as_people_save_them(encoding):
    text = "# mine\n\nSteps = 1e6\nlearning-rate = 0.001\nplayers = 4\n"
    Path("my.toml").write_text(text, encoding=encoding, newline="\r\n")
    assert settings_from(read_settings("my.toml")) == settings_from(
        {"steps": 10**6, "learning_rate": 1e-3, "players": [4]}
    )


@pytest.mark.slow
def test_runs_of_format_1_still_play_and_resume():
    view = midgame().view()
    for name in ("selfplay", "maskable-ppo"):
        expected = json.loads((SAMPLES / "run-1" / f"{name}.json").read_text())
        preferences = PolicyAgent(SAMPLES / "run-1" / name).preferences(view, None)
        assert preferences.max(axis=1) == pytest.approx(expected, abs=1e-4)
    shutil.copytree(SAMPLES / "run-1" / "selfplay", "run")
    before = load_checkpoint(Path("run/checkpoint.safetensors")).history[-1]
    assert train("run", resume=True, steps=before["steps"] + 1)["updates"] == before["updates"] + 1


@pytest.mark.slow
def test_a_run_with_a_checkpoint_of_format_2_and_settings_of_format_3_plays_and_resumes():
    shutil.copytree(SAMPLES / "run-2", "run")
    expected = json.loads(Path("run/expected.json").read_text())
    view = midgame(10, 1, num_players=3, hand_size=3).view()
    assert PolicyAgent("run").preferences(view, None).max(axis=1) == pytest.approx(
        expected, abs=1e-4
    )
    history = load_checkpoint(Path("run/checkpoint.safetensors")).history
    assert [row["milestone"] for row in history] == [0, 100, 150]
    assert train("run", resume=True, steps=history[-1]["steps"] + 1)["milestone"] > 150


@pytest.mark.slow
def test_a_run_with_weights_of_format_2_plays_and_resumes():
    shutil.copytree(SAMPLES / "run-3", "run")
    expected = json.loads(Path("run/expected.json").read_text())
    preferences = PolicyAgent("run").preferences(midgame(10, 1).view(), None)
    assert preferences.max(axis=1) == pytest.approx(expected, abs=1e-4)
    before = load_checkpoint(Path("run/checkpoint.safetensors")).history[-1]
    assert train("run", resume=True, steps=before["steps"] + 1)["updates"] == before["updates"] + 1


@pytest.mark.slow
def test_a_run_of_maskable_ppo_from_release_2_0_resumes_from_its_weights():
    shutil.copytree(SAMPLES / "run-2.0-maskable-ppo", "run")
    before = weights("run")
    assert train("run", resume=True)["updates"] == 1
    assert (weights("run") == before).all()
    report = train("run", resume=True, steps=8193)
    assert report["updates"] == 2
    assert "moves" not in report  # those of its first update were never counted


CHAMPION = ROOT / "agents" / "knockout_agents" / "policy" / "champion.safetensors"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-100], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-5] + bytes([data[-5] ^ 1]) + data[-4:], "checksum"),
        (lambda data: data.replace(b"knockout-weights/1", b"knockout-weights/9"), "newer"),
        (lambda data: data.replace(b"moves/1", b"moves/9"), "unknown encoding"),
        (lambda data: data.replace(b"move.bias", b"move.bia5"), "do not fit"),
    ],
)
def test_damaged_weights_are_named(damage, cause):
    Path("bad.safetensors").write_bytes(damage(CHAMPION.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        ko.load_agent("bad.safetensors")


def test_weights_of_an_unknown_architecture_ask_for_an_upgrade():
    data = CHAMPION.with_stem("champion3").read_bytes()
    Path("new.safetensors").write_bytes(data.replace(b"gated", b"tower"))
    with pytest.raises(ValueError, match="unknown architecture, 'tower'; upgrade"):
        ko.load_agent("new.safetensors")


@pytest.mark.parametrize(("name", "version"), [("champion", 1), ("champion2", 2), ("champion3", 3)])
def test_a_champion_is_small_and_came_from_the_documented_settings(name, version):
    made = load_arrays(CHAMPION.with_stem(name), "weights")[1]["training"]
    documented = settings_from(read_settings(ROOT / "train" / f"{name}.toml"))
    del made["steps_done"], made["processes"]
    unreported = {
        key: DECLARED[key].default for key in DECLARED.keys() - made.keys() if "report" in key
    }
    assert settings_from(upgraded(made, version)) == documented.model_copy(update=unreported)
    assert not documented.against
    assert CHAMPION.with_stem(name).stat().st_size < 1_000_000

"""A learner of the user's own, on the same footing as ours."""

import csv
import json
import runpy
import shutil
import signal
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, SAMPLES, midgame
from torch import nn
from typer.testing import CliRunner

import knockout_env as ko
from knockout_agents import PolicyAgent, evaluate
from knockout_cli import app
from knockout_train import Learner, MoveScorer, TorchAgent, train

EXAMPLE = ROOT / "examples" / "own_learner.py"
TINY = {"players": 2, "hand_size": 2, "width": 4, "report_games": 4}


class Plain(Learner):
    class Settings(Learner.Settings):
        architecture: str = "scorer"
        step_size: float = 0.1

    def setup(self):
        self.optimizer = torch.optim.SGD(self.policy.parameters(), self.settings.step_size)

    def update(self, remaining):
        loss = self.loss(self.collect(next(self.deal(8))))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss}

    def loss(self, played):
        logits = self.policy(played.observation)
        return -(logits.gather(1, played.action[:, None])[:, 0] * played.reward).mean()


def stop_after(updates):
    return lambda now: now["updates"] == updates and signal.raise_signal(signal.SIGINT)


def weights_file(run):
    return Path(run, "policy.safetensors").read_bytes()


def knockout(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).output


@pytest.mark.slow
def test_the_example_is_short_and_beats_random_after_100_000_steps():
    assert len(EXAMPLE.read_text().splitlines()) < 80
    mine = runpy.run_path(EXAMPLE)["Mine"]
    train("run", algo=mine, steps=100_000, report_steps=10**6, report_games=8)
    assert evaluate("run", "random", games=1000, seed=7)["ci95"][0] > 0.5


class Hoarding(Plain):
    """Each update's loss depends on every kind of thing that a checkpoint keeps."""

    unsaved = ("scratch",)

    def setup(self):
        self.scale = torch.ones(1, requires_grad=True)
        self.optimizer = torch.optim.Adam([*self.policy.parameters(), self.scale])
        self.schedule = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [1, 3])
        self.replay = deque(maxlen=2)
        self.noise = np.random.default_rng(5)
        self._means = {(0, "first"): np.float32(0)}
        self.half = torch.ones(2, dtype=torch.bfloat16)

    def loss(self, played):
        self.scratch = played
        self.replay.append((played.reward, played.seat.numpy()))
        self._means[self.updates, "then"] = played.reward.numpy().mean()
        self.half = self.half * 1.5
        remembered = sum(reward.mean() + seats.mean() for reward, seats in self.replay)
        drawn = self.noise.random() + self.rng.random() + torch.rand(()) + np.random.rand()  # noqa: NPY002
        factor = remembered + sum(self._means.values()) + self.half.sum() + drawn
        return super().loss(played) * self.scale[0] * factor

    def update(self, remaining):
        figures = super().update(remaining)
        self.schedule.step()
        return figures


def test_a_stopped_run_resumes_exactly_whatever_the_learner_keeps():
    assert train("whole", algo=Hoarding, steps=60, **TINY)["updates"] > 4
    with pytest.raises(KeyboardInterrupt):
        train("broken", algo=Hoarding, steps=60, on_update=stop_after(2), **TINY)
    assert weights_file("broken") != weights_file("whole")
    train("broken", algo=Hoarding, resume=True)
    assert weights_file("broken") == weights_file("whole")


def test_its_settings_are_checked_saved_and_cannot_change():
    train("run", algo=Plain, steps=1, step_size=0.5, **TINY)
    assert "step_size = 0.5" in Path("run/settings.toml").read_text()
    for settings, cause in [
        ({"step_size": 0.1}, r"step_size=0.5, which cannot change"),
        ({"step_size": "big"}, "step_size must be a valid number"),
        ({"step_sise": 1}, "did you mean 'step_size'"),
        ({"clip": 0.1}, "a setting of selfplay, not of <Plain>"),
        ({"algo": Hoarding}, "algo='<Plain>', which cannot change"),
        ({"algo": "vine"}, "algo='<Plain>', which cannot change"),
    ]:
        with pytest.raises(ValueError, match=cause):
            train("run", resume=True, steps=100, **{"algo": Plain} | settings)


FLAGGED = """
import pathlib, knockout_train
pathlib.Path("ran").touch()

class Mine(knockout_train.Learner):
    class Settings(knockout_train.Learner.Settings):
        players: tuple[int, ...] = (2,)
        architecture: str = "scorer"
        games: float = 0.5
        sizes: list[int] = [1]
        limit: int | None = None
        eager: bool = True

    def setup(self): ...

    def update(self, remaining):
        self.collect(next(self.deal(2)))
        given = self.settings
        return {"told": given.games + sum(given.sizes) + given.limit + 1000 * given.eager}
"""


@pytest.mark.slow
def test_the_command_has_its_flags_and_no_saved_file_imports_it():
    Path("flagged.py").write_text(FLAGGED)
    assert "0.5 by default" in knockout("train --algo flagged.py:Mine --help")
    flags = "--games 0.25 --sizes 10 --sizes 20 --limit 100 --no-eager --report-games 4"
    said = knockout(f"train {flags} --algo flagged.py:Mine --steps 1 --out run --json")
    assert json.loads(said.splitlines()[-1])["told"] == 130.25

    Path("ran").unlink()
    shutil.move("flagged.py", "moved.py")
    Path("flagged.py").write_text("open('ran', 'w')")
    assert evaluate("run", games=4)["games"] == 4
    knockout("plot run --out curve.png")
    for again in ("--resume --out run", "--config run/settings.toml --out other"):
        with pytest.raises(ValueError, match="never run code; give it again, with --algo"):
            knockout(f"train {again}")
    assert not Path("ran").exists()
    said = knockout("train --resume --out run --steps 200 --algo moved.py:Mine --json")
    assert json.loads(said.splitlines()[-1])["told"] == 130.25


def test_a_stopped_command_says_how_to_carry_on_with_all_its_code_named():
    stopping = "import signal; signal.raise_signal(signal.SIGINT); given = self.settings"
    Path("stopping.py").write_text(FLAGGED.replace("given = self.settings", stopping))
    flags = "--algo stopping.py:Mine --against greedy --limit 0 --steps 1000 --report-games 4"
    said = " ".join(knockout(f"train --out run {flags}").split())
    assert "knockout train --resume --out run --against greedy --algo stopping.py:Mine" in said


class Net(nn.Linear):
    def __init__(self):
        super().__init__(616, 56)


@pytest.mark.parametrize(("policy", "encoding"), [(lambda: MoveScorer(3), "moves"), (Net, "flat")])
def test_setup_may_replace_the_policy(policy, encoding):
    class Replacing(Plain):
        def setup(self):
            self.policy = made
            super().setup()

    made = policy()
    train("run", algo=Replacing, encoding=encoding, steps=1, **TINY)
    if policy is Net:
        with pytest.raises(ValueError, match=r"a network of your own \('<Net>'\)"):
            PolicyAgent("run")
    saved = TorchAgent(Net, path="run") if policy is Net else PolicyAgent("run")
    view = midgame(steps=0, hand_size=2).view()
    live = TorchAgent(made, encoding).preferences(view, None)
    assert saved.preferences(view, None) == pytest.approx(live, abs=1e-5)


class WithoutUpdate(Learner):
    def setup(self): ...


class WithInit(Plain):
    def __init__(self): ...


class WithOneOpponent(Plain):
    class Settings(Learner.Settings):
        against: str = "random"


def with_setup(setup):
    return type("Odd", (Plain,), {"setup": setup})


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (WithoutUpdate, "WithoutUpdate lacks the method update"),
        (WithInit, "WithInit has an __init__ of its own"),
        (WithOneOpponent, "WithOneOpponent.Settings.against must be a tuple"),
        (Net, "must be a subclass of knockout_train.Learner"),
        (type("Odd", (Plain,), {"Settings": dict}), "Odd.Settings must be a subclass"),
        (with_setup(lambda self: {}["key"]), r"Odd.setup failed: KeyError.*test_own_learner.py"),
        (with_setup(lambda self: setattr(self, "policy", None)), "Odd.policy must be a torch"),
        (with_setup(lambda self: setattr(self, "policy", MoveScorer())), "encoding moves, not"),
        (with_setup(lambda self: setattr(self, "policy", nn.Identity())), r"Odd.policy.*shape"),
    ],
)
def test_a_learner_that_cannot_start_is_named_and_nothing_is_written(learner, cause):
    with pytest.raises(ValueError, match=cause):
        train("run", algo=learner, steps=1, **TINY)
    assert not Path("run").exists()


def spoil_weights(learner):
    learner.policy.move.bias.data[0] = np.nan
    return {}


def keep(thing):
    def update(learner):
        learner.extra = thing
        return {}

    return update


def count_nothing(learner):
    learner.moves = 0
    return {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda _: {"loss": np.nan}, "Faulty.update returned loss=nan.*update 2.*last good one"),
        (lambda _: {"loss": torch.zeros(3)}, r"Faulty.update must return one number.*shape \(3,\)"),
        (lambda _: {"loss": "low"}, "Faulty.update must return one number for loss"),
        (lambda _: None, "Faulty.update must return a dict"),
        (lambda _: {"steps": 5}, "Faulty.update returned a figure called 'steps'"),
        (lambda _: {"=1+1": 5}, "give it a plain name"),
        (lambda _: 1 / 0, "Faulty.update failed: ZeroDivisionError.*test_own_learner.py"),
        (spoil_weights, "Faulty.policy has weights that are NaN"),
        (count_nothing, "Faulty.update counted"),
        (keep(nn.Linear(1, 1)), "Faulty.extra holds a Linear, which a checkpoint cannot keep"),
        (keep([torch.ones(1, requires_grad=True)]), "Faulty.extra holds parameters"),
    ],
)
def test_a_fault_in_an_update_is_named_and_the_last_checkpoint_is_kept(fault, cause):
    class Faulty(Plain):
        def update(self, remaining):
            figures = super().update(remaining)
            if self.updates == 0:
                return figures
            shutil.copytree("run", "good")
            return fault(self)

    with pytest.raises((ValueError, FloatingPointError), match=cause):
        train("run", algo=Faulty, steps=10**6, report_seconds=0, **TINY)
    for name in ("checkpoint.safetensors", "policy.safetensors", "progress.csv"):
        assert Path("run", name).read_bytes() == Path("good", name).read_bytes()


@pytest.mark.parametrize("reward", ["win", "tricks"])
def test_moves_are_all_that_the_engine_made_and_steps_are_the_decisions(reward):
    """With two cards each, two players make four moves, or seven if there is a second round."""

    class Counting(Plain):
        def update(self, remaining):
            played = self.collect(ko.Batch(50, 2, seed=0, hand_size=2, reward=self.reward))
            second_rounds = (played.positions.view().round == 2).sum()
            return {"decisions": len(played), "made": 4 * 50 + 3 * second_rounds}

    report = train("run", algo=Counting, reward=reward, steps=1, **TINY)
    assert 200 < report["made"] < 350
    assert (report["steps"], report["moves"]) == (report["decisions"], report["made"])


def test_the_moves_of_play_outs_count_too():
    positions = midgame(40, steps=31)
    rest = positions[~positions.done]
    rounds = rest.view().round
    made = 0
    while (playing := ~rest.done & (rest.view().round == rounds)).any():
        rest.step(rest.action_mask().argmax(axis=1), playing)
        made += playing.sum()

    class Looking(Plain):
        def update(self, remaining):
            self.playout_summary(positions[~positions.done], 3)
            self.playout_summary(ko.Batch(1, 3, seed=0, hand_size=2), 1)
            self.steps += 1
            return {}

    assert train("run", algo=Looking, steps=1, **TINY)["moves"] == 3 * made + 6


@pytest.mark.slow
def test_a_run_of_settings_4_with_a_checkpoint_and_weights_of_format_3_plays_and_resumes():
    shutil.copytree(SAMPLES / "run-4", "run")
    expected = json.loads(Path("run/expected.json").read_text())
    terms = runpy.run_path("run/terms.py")
    agent = PolicyAgent("run", encoding=terms["Hand"])
    view = midgame(10, 0, num_players=2, hand_size=3, dogs_life=True).view()
    assert agent.preferences(view, None).max(axis=1) == pytest.approx(expected, abs=1e-4)
    named = {"algo": terms["Mine"], "encoding": terms["Hand"], "reward": terms["shaped"]}
    report = train("run", resume=True, steps=100, **named)
    assert report["kept"] == report["updates"] > 2
    with Path("run/progress.csv").open() as file:
        assert next(csv.DictReader(file))["moves"] == "0"

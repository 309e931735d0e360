"""The trainer's public parts, a network of the user's own, and the examples to copy."""

import ast
import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, knockout, midgame, python
from sb3_contrib import MaskablePPO

import knockout_env as ko
from knockout_agents import evaluate, rollout
from knockout_train import MovePolicy, MoveScorer, TorchAgent, WhistVecEnv, collect, train


def prefers_low_cards(observations):
    return torch.arange(56.0).expand(len(observations), 56) * -1000


def test_each_seat_gets_its_own_decisions_in_order_and_its_own_reward():
    batch, rng = ko.Batch(30, 3, seed=0), np.random.default_rng(0)
    played = collect(prefers_low_cards, batch, rng, encoding="history")
    positions = played.positions
    assert not batch.done.any()
    assert (played.observation.numpy() == positions.encode("history")).all()
    assert (played.seat.numpy() == positions.current_player).all()
    assert (batch.seeds[played.game] == positions.seeds).all()
    assert (played.action.numpy() == positions.action_mask().argmax(axis=1)).all()

    view, goes_on = positions.view(), ~played.done[:-1].numpy()
    episode = np.column_stack([played.game, played.seat, view.round])
    assert ((episode[1:] == episode[:-1]).all(axis=1) == goes_on).all()
    assert (np.diff((view.history >= 0).sum(axis=1))[goes_on] > 0).all()
    # The policy is deterministic, so each decision's return is what playing on from it gives.
    chances = rollout(positions, TorchAgent(prefers_low_cards), rng)[
        np.arange(len(played)), played.seat
    ]
    returns = played.advantages(torch.zeros(len(played)), gae_lambda=1)
    assert returns.numpy() == pytest.approx(chances, abs=1e-6)


def test_advantages_are_the_usual_backward_sums():
    played = collect(MoveScorer(4, 1), ko.Batch(8, seed=0), np.random.default_rng(0))
    values, expected, later, later_value = torch.rand(len(played)), [], 0, 0
    for reward, value, done in reversed(list(zip(played.reward, values, played.done, strict=True))):
        later = reward - value + (0 if done else later_value + 0.5 * later)
        later_value = value
        expected.append(float(later))
    assert played.advantages(values, 0.5).tolist() == pytest.approx(expected[::-1], abs=1e-5)


def test_moves_are_sampled_from_the_policy_and_an_opponent_has_the_other_seats():
    batch = ko.Batch(4000, 2, seed=[3] * 4000, hand_size=3)
    played = collect(
        lambda seen: torch.arange(56.0).expand(len(seen), 56) / 30,
        batch,
        np.random.default_rng(0),
        against="greedy",
    )
    assert not played.seat.any()
    first = played.positions.view().history[:, 1] < 0
    actions, shares = played.action[first], played.log_prob[first].exp()
    assert len(actions.unique()) > 1
    for action in actions.unique():
        assert (actions == action).float().mean().item() == pytest.approx(
            shares[actions == action][0].item(), abs=0.03
        )


def test_a_torch_agent_plays_the_live_network_without_dropout():
    network = torch.nn.Sequential(torch.nn.Linear(616, 56), torch.nn.Dropout(0.9))
    agent, view = TorchAgent(network), midgame(steps=8).view()
    before = agent.act(view, None)
    assert (agent.act(view, None) == before).all()
    assert network.training
    with torch.no_grad():
        network[0].weight.neg_()
    assert (agent.act(view, None) != before).any()
    with pytest.raises(ValueError, match=r"logits of shape \(\d+, 56\)"):
        TorchAgent(torch.nn.Linear(616, 5)).act(view, None)


def test_probabilities_are_how_often_a_policy_acts():
    agent, view = ko.load_agent("champion:temperature=3"), ko.Batch(1, seed=0).view()
    actions = agent.act(view[[0] * 20_000], np.random.default_rng(0))
    assert np.bincount(actions, minlength=56) / 20_000 == pytest.approx(
        agent.probabilities(view)[0], abs=0.012
    )


@pytest.mark.slow
def test_a_policys_move_does_not_depend_on_the_rest_of_its_batch():
    agent, view = ko.load_agent("champion"), midgame(30_000, 30).view()
    rated = np.sort(agent.preferences(view, None))
    view = view[np.flatnonzero(rated[:, -1] - rated[:, -2] < 1e-5)[:300]]
    assert len(view) > 50
    assert agent.act(view, None).tolist() == [agent.act(view[n], None)[0] for n in range(len(view))]


@pytest.mark.slow
def test_the_move_policy_learns_in_sb3_and_is_seated_as_it_is():
    envs = WhistVecEnv(128, opponents="random", encoding="moves", seed=0)
    options = {"n_steps": 16, "batch_size": 256, "n_epochs": 2, "learning_rate": 3e-3, "seed": 0}
    MaskablePPO(MovePolicy, envs, **options).learn(20_000).save("model.zip")
    agent = TorchAgent(MaskablePPO.load("model.zip"), encoding="moves")
    assert evaluate(agent, "random", games=1000)["ci95"][0] > 0.45
    with pytest.raises(ValueError, match="Stable-Baselines3"):
        ko.load_agent("model.zip")


NETWORK = """
import pathlib, torch
pathlib.Path("ran").touch()

class Net(torch.nn.Module):
    encoding = "history"
    def __init__(self):
        super().__init__()
        self.tokens = torch.nn.EmbeddingBag(57, 56)
    def forward(self, tokens):
        return torch.nn.functional.dropout(self.tokens(tokens[..., 1]), 0.1, self.training)
"""


@pytest.mark.release
def test_a_run_with_the_users_network_resumes_and_loads_only_when_its_class_is_named():
    Path("net.py").write_text(NETWORK)
    tiny = {"games": 16, "minibatches": 2, "report_games": 8, "players": [2, 3]}
    first = train("run", network="net.py:Net", steps=500, **tiny)
    Path("ran").unlink()
    for command in (["eval", "run"], ["train", "--resume", "--out", "run", "--steps", 2000]):
        assert "my_net.py:MyNet" in knockout(*command).stderr
    assert not Path("ran").exists()
    assert train("run", resume=True, network="net.py:Net", steps=2000)["steps"] > first["steps"]
    assert evaluate("run:network=net.py:Net", games=8)["games"] == 8
    with pytest.raises(ValueError, match="does not fit this network"):
        TorchAgent(MoveScorer, path="run")


@pytest.mark.parametrize(
    ("name", "lines"),
    [("selfplay_ppo.py", 150), ("sequence_model.py", 150), ("recurrent_learner.py", 99)],
)
@pytest.mark.release
def test_an_example_runs_when_copied_and_uses_only_public_names(name, lines):
    source = Path(shutil.copy(ROOT / "examples" / name, ".")).read_text()
    assert len(source.splitlines()) <= lines
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("knockout"):
            assert "." not in node.module
            assert {alias.name for alias in node.names} <= set(
                importlib.import_module(node.module).__all__
            )
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "ko":
            assert node.attr in ko.__all__
    result = python(name, "--minutes", 0.02, "--games", 40)
    assert result.stdout.endswith("against greedy\n"), result.stderr

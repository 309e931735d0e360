"""Networks come out: into torch, and into another language by the manual's account."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, SAMPLES, midgame
from safetensors.numpy import load_file

import knockout_env as ko
from knockout_agents import PolicyAgent
from knockout_train import TorchAgent, load_network, train

POLICY = ROOT / "agents" / "knockout_agents" / "policy"
SHIPPED = [file.stem for file in sorted(POLICY.glob("*.safetensors"))]
MLP = SAMPLES / "run-1" / "maskable-ppo"


@pytest.mark.parametrize(
    "name",
    [*SHIPPED, MLP, SAMPLES / "run-3" / "policy.safetensors"],
    ids=lambda name: Path(name).stem,
)
def test_a_loaded_network_plays_as_its_agent_does(name):
    generator = torch.get_rng_state()
    network = load_network(name)
    assert torch.get_rng_state().equal(generator)
    assert network.encoding in ko.ENCODINGS
    agent = ko.load_agent(name)
    for view in (midgame(steps=steps).view() for steps in (0, 28, 45)):
        view = view[~view.done]
        assert (TorchAgent(network).act(view, None) == agent.act(view, None)).all()


def test_it_settles_a_tie_as_the_agent_does_however_torch_rounds():
    """The hook stands for rounding, and favours the higher of two equal moves."""
    network = load_network("champion2")
    network.register_forward_hook(lambda _, seen, logits: logits + 1e-5 * torch.arange(56))
    view = midgame(2000, 28).view()
    expected = ko.load_agent("champion2").act(view, None)
    assert (TorchAgent(network).act(view, None) == expected).all()
    assert (TorchAgent(lambda seen: network(seen), "clues").act(view, None) != expected).any()


@pytest.mark.slow
def test_a_run_with_a_network_of_its_own_opens_when_that_is_named():
    source = "import torch\ndef net():\n    return torch.nn.Linear(616, 56)"
    Path("exported_net.py").write_text(source)
    table = {"players": 2, "hand_size": 2, "games": 4, "report_games": 4}
    train("run", network="exported_net.py:net", steps=1, **table)
    with pytest.raises(ValueError, match="name its class"):
        load_network("run")
    network = load_network("run:network=exported_net.py:net")
    assert network.encoding == "flat"
    assert (network.bias.detach().numpy() == load_file("run/policy.safetensors")["bias"]).all()


def test_an_agent_that_is_no_network_is_refused():
    with pytest.raises(ValueError, match="greedy is not a saved network"):
        load_network("greedy")


def code_in_the_manual():
    manual = (ROOT / "docs" / "exporting.md").read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", manual, re.S)


@pytest.mark.parametrize(
    ("file", "encoding", "architecture"),
    [
        (POLICY / "champion.safetensors", "moves", "scorer"),
        (POLICY / "champion3.safetensors", "clues", "gated"),
        (MLP / "policy.safetensors", "flat", "mlp"),
    ],
)
def test_the_manuals_forward_pass_gives_the_agents_probabilities(file, encoding, architecture):
    exec(code_in_the_manual()[-1], manual := {})
    weights = load_file(file)
    view = midgame(10, steps=8).view()
    for game, expected in enumerate(PolicyAgent(file).preferences(view, None)):
        seen = view.encode(encoding)[game]
        legal = np.flatnonzero(view.action_mask()[game])
        if architecture == "mlp":
            logits = manual["logits_of_mlp"](weights, seen)[legal]
        else:
            parts = ko.ENCODINGS[encoding].split(seen)
            logits = [
                manual["logit_of_move"](weights, architecture, parts["situation"], move)
                for move in parts["moves"][: len(legal)]
            ]
        odds = np.exp(logits - np.max(logits))
        assert odds / odds.sum() == pytest.approx(expected[legal], abs=1e-4)


@pytest.mark.release
@pytest.mark.parametrize("name", [*SHIPPED, MLP], ids=lambda name: Path(name).stem)
def test_the_manuals_recipe_for_onnx_gives_the_networks_logits_for_any_number_of_games(name):
    loading, exporting, _ = code_in_the_manual()
    exec(loading.replace('"champion3"', repr(str(name))) + exporting, manual := {})
    seen = midgame(100, steps=28).encode(manual["network"].encoding).astype(np.float32)
    (exported,) = manual["session"].run(None, {"observations": seen})
    assert exported == pytest.approx(manual["network"](torch.tensor(seen)).detach(), abs=1e-3)

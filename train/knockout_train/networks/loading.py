"""The torch module behind an agent."""

from typing import cast

import torch
from torch import nn

from knockout_agents import PolicyAgent
from knockout_agents.policy import Weights, encoding_of, weights_of
from knockout_env import Agent, load_agent
from knockout_env.agent import name_of
from knockout_env.encodings import AnyEncoding
from knockout_env.util import StrPath

from .agent import TorchAgent, load_into
from .mlp import Mlp
from .move_scorer import MoveScorer


def load_network(agent: StrPath | Agent) -> nn.Module:
    """The torch module of a shipped agent, a run or a weights file, in eval mode on the CPU.

    It maps observations (games, ...) in its `encoding` to logits (games, actions), and
    `TorchAgent(it)` plays as the agent does. Name a network or an encoding of your own as you do
    to play the run: "runs/mine:network=my_net.py:MyNet".
    """
    loaded = load_agent(agent)
    if isinstance(loaded, PolicyAgent):
        encoding = encoding_of(loaded)
        network = _built_in(weights_of(loaded), encoding)
    elif isinstance(loaded, TorchAgent) and loaded is not agent:
        encoding = loaded._encoding
        network = cast(nn.Module, loaded._network)
    else:
        raise ValueError(
            f"{name_of(agent)} is not a saved network: name a champion, a run or a weights file"
        )
    network.encoding = encoding  # type: ignore[assignment]
    return network.eval()


def _built_in(weights: Weights, encoding: AnyEncoding) -> nn.Module:
    arrays = weights.arrays
    depth = sum(name.startswith("layers.") for name in arrays) // 2
    width, features = arrays["layers.0.weight"].shape
    network: Mlp | MoveScorer
    with torch.random.fork_rng([]):  # making a module draws its first weights
        if weights.architecture == "mlp":
            actions = len(arrays[f"layers.{depth - 1}.bias"])
            network = Mlp(features, width, depth - 1, actions)
        else:
            actions = max(rules.num_actions for rules in weights.trained_for)
            gated = weights.architecture == "gated"
            network = MoveScorer(features, depth, str(encoding), actions, gated)
    load_into(network, arrays, str(weights.path))
    network.saved_as = weights.architecture
    return network

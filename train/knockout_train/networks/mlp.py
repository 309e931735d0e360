"""The network for an encoding that does not list the moves."""

from itertools import pairwise

from torch import Tensor, nn


class Mlp(nn.Module):
    """Shaped like Stable-Baselines3's, so `PolicyAgent` plays both in the same way."""

    saved_as = ""  # its architecture, if `load_network` made it

    def __init__(self, features: int, width: int, depth: int, num_actions: int) -> None:
        super().__init__()
        sizes = features, *[width] * depth, num_actions
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))

    def forward(self, observations: Tensor) -> Tensor:
        """(games, ...) -> logits (games, actions)"""
        hidden = observations.reshape(observations.shape[0], -1).float()
        for number, layer in enumerate(self.layers):
            hidden = layer(hidden.tanh() if number else hidden)
        return hidden

"""The network that scores each legal move."""

import torch
from torch import Tensor, nn

from knockout_agents.policy import MOVE_ENCODINGS
from knockout_env import ENCODINGS, Rules
from knockout_env.util import flag, one_of, whole_number


class MoveScorer(nn.Module):
    """One small network, shared by all the moves. `PolicyAgent` does the same in NumPy.

    The situation's features are added to each move's. If it is `gated` they also multiply them,
    since chances to take tricks are products, which sums and ReLUs are slow to learn.
    """

    gated = False
    saved_as = ""  # its architecture, if `load_network` made it

    def __init__(
        self,
        width: int = 128,
        depth: int = 2,
        encoding: str = "moves",
        num_actions: int = 56,
        gated: bool = False,
    ) -> None:
        super().__init__()
        width = whole_number("width", width, 1, 2**16)
        depth = whole_number("depth", depth, 1, 1024)
        self.encoding = one_of("encoding", encoding, MOVE_ENCODINGS)
        self.num_actions = whole_number("num_actions", num_actions, 56, 57)
        self.gated = flag("gated", gated)
        parts = ENCODINGS[encoding].split(torch.zeros(ENCODINGS[encoding].space(Rules()).shape))
        self.situation = nn.Linear(parts["situation"].shape[-1], width)
        self.move = nn.Linear(parts["moves"].shape[-1], width)
        if gated:
            self.gate = nn.Linear(width, width)
            self.shift = nn.Linear(width, width)
        hidden = [nn.Linear(width, width) for _ in range(depth - 1)]
        self.layers = nn.ModuleList([*hidden, nn.Linear(width, 1)])
        if gated:
            for layer in (self.situation, self.move):
                layer.register_buffer("mean", torch.zeros(layer.in_features))
                layer.register_buffer("scale", torch.ones(layer.in_features))
            # At first the gate and the hidden layers pass their input on, as in a residual network.
            self.gate.bias.data += 1
            for layer in hidden:
                layer.weight.data += torch.eye(width)

    def standardize(self, observations: Tensor) -> None:
        """Centre and scale the inputs by a sample (games, features), so that fine ones count too.

        Only a gated scorer can. An input that is rare in the sample, or constant, is not blown up.
        """
        if not self.gated:
            raise ValueError("only a MoveScorer with gated=True can standardize its inputs")
        parts = ENCODINGS[self.encoding].split(observations)
        moves = parts["moves"][parts["actions"] >= 0]
        for layer, inputs in ((self.situation, parts["situation"]), (self.move, moves)):
            deviation, layer.mean = torch.std_mean(inputs, dim=0)
            layer.scale = torch.where(deviation > 0, 0.7 / (deviation + 0.1), 1)

    def forward(self, observations: Tensor) -> Tensor:
        """(games, features) -> logits (games, actions), which are 0 for illegal actions."""
        parts = ENCODINGS[self.encoding].split(observations)
        games, slots = (parts["actions"] >= 0).nonzero(as_tuple=True)
        if self.gated:
            situation = _standardized(self.situation, parts["situation"]).relu_()
            gate = self.gate(situation).index_select(0, games)
            shift = self.shift(situation).index_select(0, games)
            hidden = shift.addcmul_(gate, _standardized(self.move, parts["moves"][games, slots]))
        else:
            hidden = self.move(parts["moves"][games, slots])
            hidden += self.situation(parts["situation"]).index_select(0, games)
        for layer in self.layers:
            hidden = layer(self._activate(hidden))
        logits: Tensor = hidden.new_zeros(observations.shape[0], self.num_actions)
        return logits.index_put_((games, parts["actions"][games, slots].long()), hidden[:, 0])

    def _activate(self, hidden: Tensor) -> Tensor:
        """`MovePolicy` replaces this with its `activation_fn`."""
        return hidden.relu_()


def _standardized(layer: nn.Linear, inputs: Tensor) -> Tensor:
    weight = layer.weight * layer.get_buffer("scale")  # there are fewer weights than inputs
    return nn.functional.linear(inputs, weight, layer.bias - weight @ layer.get_buffer("mean"))

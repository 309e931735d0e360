"""Magnetic mirror descent (Sokota et al., arXiv 2206.05825).

Where PPO clips, it pays for its divergence from the policy that played, and from a magnet. Our
magnet is uniform, so its pull is the entropy bonus. The step size is fixed, and the games, the
critic and the advantages are those of our PPO.
"""

import copy

import torch
from torch import Tensor

from ..networks.policy import Policy
from ..runs.learner import Figures
from ..runs.settings import ActorCriticSettings
from .ppo import ActorCritic, Experience, log_probs_of

STEP_SIZE = 2.0  # for advantages of unit spread


class MirrorDescent(ActorCritic):
    Settings = ActorCriticSettings
    unsaved = (*ActorCritic.unsaved, "_before")

    def improve(self, tables: list[Experience]) -> Figures:
        self._before = Policy(copy.deepcopy(self.policy), self.encoding)
        return super().improve(tables)

    def objective(
        self, batch: Experience, probs: Tensor, log_probs: Tensor, ratio: Tensor, advantage: Tensor
    ) -> Tensor:
        with torch.no_grad():
            before = log_probs_of(self._before, batch)
        divergence = (probs * (log_probs - before)).sum(dim=1).mean()
        return (ratio * advantage).mean() - divergence / STEP_SIZE

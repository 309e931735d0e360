"""The code that this run was trained with."""

import numpy as np
import torch
from gymnasium.spaces import Box

from knockout_train import Learner


def shaped(events):
    return 0.1 * events.tricks + events.won


class Hand:
    def space(self, rules):
        return Box(0, 1, (52,), np.float32)

    def encode(self, view):
        return view.hand


class Mine(Learner):
    class Settings(Learner.Settings):
        step_size: float = 0.1

    def setup(self):
        self.optimizer = torch.optim.Adam(self.policy.parameters(), self.settings.step_size)
        self.kept = {"rewards": [], "rng": np.random.default_rng(0)}

    def update(self, remaining):
        played = self.collect(next(self.deal(8)))
        chosen = self.policy(played.observation).gather(1, played.action[:, None])[:, 0]
        self.optimizer.zero_grad()
        (-chosen * played.reward).mean().backward()
        self.optimizer.step()
        self.kept["rewards"].append(played.reward.numpy())
        return {"kept": len(self.kept["rewards"])}

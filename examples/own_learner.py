"""A whole learner: a policy gradient with a learned baseline. Copy it and change it.

knockout train --algo own_learner.py:Mine --steps 100000 --out runs/mine
"""

import torch
from torch import nn

from knockout_train import Learner


class Mine(Learner):
    class Settings(Learner.Settings):
        # Each of these is also a flag, a key of a settings file and a keyword of `train`.
        games: int = 128
        minibatches: int = 8
        learning_rate: float = 0.002
        entropy: float = 0.003
        # The run makes `self.policy` from settings that every learner has, such as this one.
        depth: int = 2

    def setup(self):
        """Whatever is kept on `self` goes into the checkpoints."""
        self.baseline = nn.Linear(6, 1).to(self.device)
        nn.init.zeros_(self.baseline.weight)
        nn.init.zeros_(self.baseline.bias)
        weights = [*self.policy.parameters(), *self.baseline.parameters()]
        self.optimizer = torch.optim.Adam(weights)

    def update(self, remaining):
        """Play some new games and learn from them. `remaining` falls from 1 to 0 over the run."""
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * remaining
        tables = [self.play(batch) for batch in self.deal(self.settings.games)]
        columns = [torch.cat(column) for column in zip(*tables, strict=True)]

        losses = []
        for rows in torch.randperm(len(columns[0])).chunk(self.settings.minibatches):
            loss = self.loss(*(column[rows] for column in columns))
            self.optimizer.zero_grad()
            loss.backward()
            self.average_gradients(self.policy)  # these two matter only under torchrun
            self.average_gradients(self.baseline)
            self.optimizer.step()
            losses.append(loss.item())
        return {"loss": sum(losses) / len(losses)}  # each figure becomes a column of progress.csv

    def play(self, batch):
        """A row for each decision that the policy makes in these games."""
        played = self.collect(batch)
        returns = played.advantages(torch.zeros(len(played)), gae_lambda=1)
        # The baseline may see how the true deal plays out, since it never makes a move.
        hints = self.playout_summary(played.positions, playouts=2)
        return played.observation, played.action_mask, played.action, returns, hints

    def loss(self, observation, legal, action, returns, hints):
        expected = hints[:, 0] + self.baseline(hints)[:, 0]
        advantage = returns - expected
        logits = self.policy(observation).where(legal, -1e9)
        moves = torch.distributions.Categorical(logits=logits)
        gain = moves.log_prob(action) * advantage.detach()
        return (advantage.square() - gain - self.settings.entropy * moves.entropy()).mean()

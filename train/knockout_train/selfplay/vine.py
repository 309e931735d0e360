"""Policy iteration by vines (Schulman et al., arXiv 1502.05477), which needs no critic.

Where the policy hesitates, the game forks, and a second move is played out. The paper then takes a
trust-region step. We instead fit the difference of the two logits to the difference of the two
results, over the entropy coefficient. That fit has the gradient of the policy's value with an
entropy bonus.
"""

from collections.abc import Iterable

import numpy as np
import torch

from knockout_env import Batch
from knockout_env.game import Ints

from ..playing.forks import Forks
from ..playing.table import Floats
from ..runs.learner import Figures
from ..runs.settings import VineSettings
from .loop import SelfPlay

SPREAD = 0.07  # of a close move's effect; with it, `entropy` means what it does in PPO


class Vine(SelfPlay):
    Settings = VineSettings
    settings: VineSettings

    def learn_from(self, batches: Iterable[Batch]) -> Figures:
        return self.improve([self.forked(batch, self.second_moves).forks for batch in batches])

    def second_moves(self, made: Ints, logits: Floats) -> Floats:
        """(games, actions): each other move forks with `forks` times its probability.

        Its weight makes pairs of moves count as the product of their probabilities.
        """
        probs = torch.from_numpy(logits).softmax(dim=1).numpy()
        eager = np.float32(self.settings.forks)
        games = np.arange(len(made))
        taken = probs[games, made]
        probs[games, made] = 0
        row, other = np.nonzero(probs > 1e-6)
        chosen = self.rng.random(len(row)) < eager * probs[row, other]
        row = row[chosen]
        other = other[chosen]
        # A pair can come up either way round.
        rate = np.minimum(1 / probs[row, other], eager) + np.minimum(1 / taken[row], eager)
        weight = np.zeros_like(probs)
        weight[row, other] = 1 / rate
        return weight

    def improve(self, tables: list[Forks]) -> Figures:
        losses = []
        for batch in self.minibatches(tables):
            logits = self.player.forward(
                batch.observation, action_mask=batch.legal, seat=batch.seat
            )
            lead = (logits - logits.gather(1, batch.made)).where(batch.weight > 0, 0)
            excess = self.entropy_coefficient * lead / 2 - batch.gain / SPREAD
            loss = (batch.weight / batch.weight.sum() * lead * excess).sum()
            self.descend(loss)
            losses.append(loss.item())
        forks = sum(int(table.weight.count_nonzero()) for table in tables)
        return {"loss": np.mean(losses), "forks": forks}

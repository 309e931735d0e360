"""Proximal policy optimization (Schulman et al., arXiv 1707.06347), with the clipped objective.

Ours differs in its critic, which is asymmetric, and in its advantages, which are scaled but not
centred. Illegal moves are masked, and nothing is discounted.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from knockout_agents.policy import MOVE_ENCODINGS
from knockout_env import ENCODINGS, Batch

from ..networks.critic import Critic
from ..networks.policy import Policy
from ..playing.collector import masked
from ..runs.learner import Figures
from ..runs.settings import ActorCriticSettings, PpoSettings
from .loop import SelfPlay


class Experience(NamedTuple):
    """A row for each decision at one kind of table."""

    observation: Tensor
    legal: Tensor
    seat: Tensor
    action: Tensor
    log_prob: Tensor
    situation: Tensor
    playouts: Tensor
    value: Tensor
    advantage: Tensor


def log_probs_of(policy: Policy, batch: Experience) -> Tensor:
    return masked(
        policy.forward(batch.observation, action_mask=batch.legal, seat=batch.seat), batch.legal
    )


class ActorCritic(SelfPlay):
    """All but the policy's objective, which mirror descent shares."""

    settings: ActorCriticSettings

    def other_networks(self) -> list[nn.Module]:
        features = self._situation(Batch(1, seed=0, rules=self.settings.rules(2))).shape[1]
        self.critic = Critic(features, wins=self.reward == "win")
        return [self.critic]

    def learn_from(self, batches: Iterable[Batch]) -> Figures:
        return self.improve([self._experience(batch) for batch in batches])

    def improve(self, tables: list[Experience]) -> Figures:
        """Returns the means of what is worth watching."""
        advantages = torch.cat([table.advantage for table in tables])
        scale = advantages.square().mean().sqrt() + 1e-8
        log = []
        for batch in self.minibatches(tables):
            log_probs = log_probs_of(self.player, batch)
            log_ratio = log_probs.gather(1, batch.action[:, None])[:, 0] - batch.log_prob
            ratio = log_ratio.exp()
            probs = log_probs.softmax(dim=1)
            entropy = -(probs * log_probs).sum(dim=1).mean()
            gain = self.objective(batch, probs, log_probs, ratio, batch.advantage / scale)
            error = self.critic(batch.situation, batch.playouts) - batch.value - batch.advantage
            value_loss = error.square().mean()
            loss = value_loss / scale - gain - self.entropy_coefficient * entropy
            self.descend(loss)
            figures = {"loss": loss, "value_loss": value_loss, "entropy": entropy}
            figures["kl"] = (ratio - 1 - log_ratio).mean()
            figures |= self.other_figures(ratio)
            log.append(torch.stack(list(figures.values())).detach())

        means = dict(zip(figures, torch.stack(log).mean(dim=0), strict=True))
        returns = torch.cat([table.value for table in tables]) + advantages
        explained = 1 - advantages.var(correction=0) / (returns.var(correction=0) + 1e-8)
        return means | {"explained_variance": explained}

    @abstractmethod
    def objective(
        self, batch: Experience, probs: Tensor, log_probs: Tensor, ratio: Tensor, advantage: Tensor
    ) -> Tensor:
        """What the policy climbs, besides its entropy."""

    def other_figures(self, ratio: Tensor) -> dict[str, Tensor]:
        return {}

    @torch.no_grad()
    def _experience(self, batch: Batch) -> Experience:
        played = self.collect(batch)
        situation = self._situation(played.positions, played.observation).to(self.device)
        playouts = self.playout_summary(played.positions, self.settings.playouts)
        value = self.critic(situation, playouts)
        advantage = played.advantages(value, self.settings.gae_lambda)
        chosen = played.observation, played.action_mask, played.seat, played.action, played.log_prob
        return Experience(*chosen, situation, playouts, value, advantage)

    def _situation(self, positions: Batch, seen: Tensor | None = None) -> Tensor:
        """What the critic knows of the table, whatever the policy is shown."""
        name = self.settings.encoding if self.settings.encoding in MOVE_ENCODINGS else "moves"
        if seen is None or name != self.settings.encoding:
            seen = torch.from_numpy(positions.encode(name))
        return ENCODINGS[name].split(seen)["situation"]


class Ppo(ActorCritic):
    Settings = PpoSettings
    settings: PpoSettings

    def objective(
        self, batch: Experience, probs: Tensor, log_probs: Tensor, ratio: Tensor, advantage: Tensor
    ) -> Tensor:
        clipped = ratio.clamp(1 - self.settings.clip, 1 + self.settings.clip)
        return torch.min(ratio * advantage, clipped * advantage).mean()

    def other_figures(self, ratio: Tensor) -> dict[str, Tensor]:
        is_clipped = (ratio - 1).abs() > self.settings.clip
        return {"clip_fraction": is_clipped.float().mean()}

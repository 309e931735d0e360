"""Self-play PPO in one file. Copy it and change it: python selfplay_ppo.py --minutes 2"""

import argparse
import time

import numpy as np
import torch
from torch import nn

import knockout_env as ko
from knockout_agents import evaluate, playout_summary
from knockout_train import TorchAgent, collect

PLAYERS = 4
GAMES = 512
MINIBATCHES = 32
LEARNING_RATE = 4e-3
ENTROPY = 0.05
CLIP = 0.2
GAE_LAMBDA = 0.7

ENCODING = "moves"
split = ko.ENCODINGS[ENCODING].split  # observations -> their "situation", "moves" and "actions"
SHAPES = {name: part.shape for name, part in split(ko.Batch(1).encode(ENCODING)).items()}


class Policy(nn.Module):
    """Any module from observations to a logit for each action will do.

    This one scores each legal move with the same small network.
    """

    encoding = ENCODING  # `collect` and `TorchAgent` go by this

    def __init__(self, width=64):
        super().__init__()
        self.situation = nn.Linear(SHAPES["situation"][-1], width)
        self.move = nn.Linear(SHAPES["moves"][-1], width)
        self.score = nn.Sequential(
            nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, observations):
        parts = split(observations)
        games, slots = (parts["actions"] >= 0).nonzero(as_tuple=True)
        context = self.situation(parts["situation"]).index_select(0, games)
        scores = self.score(context + self.move(parts["moves"][games, slots]))[:, 0]
        logits = scores.new_zeros(len(observations), 56)
        return logits.index_put((games, parts["actions"][games, slots].long()), scores)


class Critic(nn.Module):
    """Corrects the result of some quick play-outs of the true deal, which only it may see."""

    def __init__(self, width=64):
        super().__init__()
        inputs = SHAPES["situation"][-1] + 6
        self.correction = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations, playouts):
        inputs = torch.cat([split(observations)["situation"], playouts], dim=1)
        return playouts[:, 0] + 0.1 * self.correction(inputs)[:, 0]


def train(minutes, seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    policy = Policy()
    critic = Critic()
    optimizer = torch.optim.Adam([*policy.parameters(), *critic.parameters()], eps=1e-5, fused=True)
    batch = ko.Batch(GAMES, PLAYERS, seed=seed)
    started = None
    remaining = 1.0

    while remaining > 0:
        # One row for each decision. A seat's reward is its chance to win as the round ends.
        played = collect(policy, batch, rng)
        batch.reset()
        playouts = torch.from_numpy(playout_summary(played.positions, 6, rng))
        with torch.no_grad():
            values = critic(played.observation, playouts)
        advantages = played.advantages(values, GAE_LAMBDA)
        returns = values + advantages
        spread = advantages.std()

        optimizer.param_groups[0]["lr"] = LEARNING_RATE * remaining
        for rows in torch.randperm(len(played)).chunk(MINIBATCHES):
            seen = played.observation.index_select(0, rows)
            log_probs = policy(seen).where(played.action_mask[rows], -1e9).log_softmax(dim=1)
            chosen = log_probs.gather(1, played.action[rows, None])[:, 0]
            ratio = (chosen - played.log_prob[rows]).exp()
            advantage = advantages[rows] / spread
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean()
            entropy = -(log_probs.softmax(dim=1) * log_probs).sum(dim=1).mean()
            error = (critic(seen, playouts[rows]) - returns[rows]).square().mean()
            loss = error / spread - gain - ENTROPY * (0.1 + 0.9 * remaining) * entropy

            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
            optimizer.step()

        started = started or time.monotonic()  # the first update may have had to compile
        remaining = 1 - (time.monotonic() - started) / (60 * minutes)
    return policy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--games", type=int, default=40_000, help="to score it on")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    agent = TorchAgent(train(arguments.minutes, arguments.seed))
    result = evaluate(agent, "greedy", games=arguments.games, num_players=PLAYERS, seed=101)
    low, high = result["ci95"]
    print(f"Wins {result['win_rate']:.1%} ({low:.1%} to {high:.1%}) against greedy")

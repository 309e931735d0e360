"""A policy with a memory, trained by REINFORCE: python recurrent_learner.py --minutes 1"""

import argparse
import time

import numpy as np
import torch
from torch import nn

import knockout_env as ko
from knockout_agents import evaluate
from knockout_train import TorchAgent

TABLES = 128
LEARNING_RATE = 5e-3
DISCOUNT = 0.8
ENTROPY = 0.01

split = ko.ENCODINGS["moves"].split  # observations -> their "situation", "moves" and "actions"
SIZES = {name: part.shape[-1] for name, part in split(ko.Batch(1).encode("moves")).items()}


class Policy(nn.Module):
    """`TorchAgent` sees the parameter `state`, and leads it through its seat's turns in order."""

    encoding = "moves"

    def __init__(self, width=48):
        super().__init__()
        self.memory = nn.GRUCell(SIZES["situation"], width)
        self.move = nn.Linear(SIZES["moves"], width)
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(width, 1))

    def forward(self, observations, state):
        parts = split(observations)
        state = self.memory(parts["situation"], state)  # it is None at the first turn
        scores = self.score(state[:, None] + self.move(parts["moves"]))[..., 0]
        # Empty slots have the action -1, so they go to a column that is then cut off.
        logits = scores.new_full((len(scores), 57), -1e9)
        return logits.scatter(1, parts["actions"].long() % 57, scores)[:, :56], state


def loss_over_a_game(policy, envs, seed):
    """One game at each table. The gradient runs back through all of a seat's turns."""
    seen, _ = envs.reset(seed=seed)
    state = None
    playing = np.ones(TABLES, bool)
    turns = []
    while playing.any():
        logits, state = policy(torch.from_numpy(seen), state)
        moves = torch.distributions.Categorical(logits=logits)
        actions = moves.sample()
        seen, rewards, ended, _, _ = envs.step(actions.numpy())
        paid = torch.tensor(np.where(playing, rewards, 0))
        counts = torch.tensor(playing)
        turns.append((moves.log_prob(actions), moves.entropy(), paid, counts))
        playing = playing & ~ended  # such a table starts another game, which is ignored

    loss = returns = 0
    for log_prob, entropy, paid, counts in reversed(turns):
        returns = paid + DISCOUNT * returns
        advantages = returns - returns[counts].mean()
        loss = loss - (advantages * log_prob + ENTROPY * entropy)[counts].sum() / TABLES
    return loss


def train(minutes, seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    policy = Policy()
    started = None
    remaining = 1.0
    optimizer = torch.optim.Adam(policy.parameters())
    envs = ko.OneSeatVectorEnv(TABLES, opponents="greedy", encoding="moves", reward="tricks")
    while remaining > 0:
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * remaining
        optimizer.zero_grad()
        loss_over_a_game(policy, envs, seed=int(rng.integers(2**62))).backward()
        optimizer.step()
        started = started or time.monotonic()  # the first update may have had to compile
        remaining = 1 - (time.monotonic() - started) / (60 * minutes)
    return policy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--games", type=int, default=4000, help="to score it on")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    agent = TorchAgent(train(arguments.minutes, arguments.seed))
    for opponent in ("random", "greedy"):
        result = evaluate(agent, opponent, games=arguments.games, seed=101)
        low, high = result["ci95"]
        print(f"Wins {result['win_rate']:.1%} ({low:.1%} to {high:.1%}) against {opponent}")

"""What the recipes share: their command line, and scoring a torch network against random play."""

import argparse

import numpy as np
import torch

from knockout_agents import evaluate


class TorchAgent:
    """Makes an agent of any function from observations (games, features) to action scores."""

    def __init__(self, scores):
        self.scores = scores

    @torch.no_grad()
    def act(self, view, rng):
        scores = self.scores(torch.from_numpy(view.observe(np.float32))).numpy()
        return np.where(view.action_mask(), scores, -np.inf).argmax(axis=1)


def main(train, steps):
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    scores = train(arguments.steps, arguments.seed)
    result = evaluate(TorchAgent(scores), against="random", games=20_000, seed=2024)
    low, high = result["ci95"]
    print(f"Wins {result['win_rate']:.1%} ({low:.1%} to {high:.1%}) against three random players")

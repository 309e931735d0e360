"""A small transformer that reads the order of play: python sequence_model.py --minutes 2

It learns to imitate `champion` from the `history` encoding alone, and is then scored. To train it
by self-play instead: knockout train --network sequence_model.py:Transformer
"""

import argparse
import time

import numpy as np
import torch
from torch import nn

import knockout_env as ko
from knockout_agents import evaluate
from knockout_train import TorchAgent

HISTORY = ko.ENCODINGS["history"]
HELD = 6  # the kind of token that is a card in the player's hand


class Transformer(nn.Module):
    encoding = "history"

    def __init__(self, width=48, layers=2):
        super().__init__()
        sizes = {"kind": 7, "seat": 7, "trump": 2, "order": 8, "suit": 5, "age": 128}
        self.embed = nn.ModuleDict({name: nn.Embedding(n, width) for name, n in sizes.items()})
        self.rank = nn.Linear(1, width)
        layer = nn.TransformerEncoderLayer(
            width, 4, 2 * width, 0, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.play = nn.Linear(width, 1)
        self.call = nn.Linear(width, 1)

    def forward(self, tokens):
        """(games, tokens, 6) -> logits (games, 56)"""
        token = HISTORY.split(this_round(tokens))
        real = token["kind"] > 0
        held = token["kind"] == HELD
        action = token["action"].long()
        moves_after = (token["order"] > 0).flip(1).cumsum(dim=1).flip(1)
        token |= {"suit": action // 13, "age": moves_after}
        inputs = sum(embed(token[name]) for name, embed in self.embed.items())
        inputs = inputs / 2 + self.rank((action[..., None] % 13 - 6) / 3)
        states = self.encoder(inputs, src_key_padding_mask=~real)

        # Each card in hand gives its own logit, and a vote for its suit as trumps.
        logits = states.new_zeros(len(tokens), 57)
        logits = logits.scatter_add(1, action.where(held, 56), self.play(states)[..., 0])
        logits = logits.scatter_add(
            1, (52 + action // 13).where(held, 56), self.call(states)[..., 0]
        )
        return logits[:, :56]


def this_round(tokens):
    """Each round is dealt afresh, so this model leaves the earlier ones out."""
    token = HISTORY.split(tokens)
    keep = (token["kind"] > 0) & (token["rounds_ago"] == 0)
    first = keep.int().argsort(dim=1, descending=True, stable=True)[:, : keep.sum(dim=1).max()]
    return tokens.where(keep[..., None], 0).take_along_dim(first[..., None], dim=1)


def train(minutes, seed):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = Transformer()
    teacher = ko.load_agent("champion")
    optimizer = torch.optim.Adam(model.parameters())
    batch = ko.Batch(256, 4, seed=seed, autoreset=True)
    started = None
    remaining = 1.0
    while remaining > 0:
        view = batch.view()
        actions = teacher.act(view, rng)
        choice = view.action_mask().sum(axis=1) > 1
        batch.step(actions)
        if choice.any():
            logits = model(torch.from_numpy(view[choice].encode("history")).int())
            logits = logits.where(torch.from_numpy(view[choice].action_mask() == 1), -1e9)
            optimizer.param_groups[0]["lr"] = 4e-3 * remaining
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, torch.from_numpy(actions[choice])).backward()
            optimizer.step()
        started = started or time.monotonic()
        remaining = 1 - (time.monotonic() - started) / (60 * minutes)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--games", type=int, default=8000, help="to score it on")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    agent = TorchAgent(train(arguments.minutes, arguments.seed))
    for against in ("random", "greedy"):
        result = evaluate(agent, against, games=arguments.games, seed=101)
        low, high = result["ci95"]
        print(f"Wins {result['win_rate']:.1%} ({low:.1%} to {high:.1%}) against {against}")

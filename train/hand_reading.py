"""Fits the network in `knockout_env/encodings/hand_reading.py`: python train/hand_reading.py FILE

The encoding `tells/1` is frozen with the numbers that this gave, so it writes to another file.
"""

import math
import sys

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import nn

import knockout_env as ko
from knockout_env.core import DECK, ONE_SUIT, RANKS, SUITS, count, run_per_game, scratch, unpack
from knockout_env.core import layout as at
from knockout_env.encodings import hand_reading as reading
from knockout_env.encodings.features import knowledge_of
from knockout_env.encodings.hand_reading import has_shown
from knockout_env.encodings.round_tokens import (
    EVERYONE,
    MOST_TOKENS,
    VOCABULARY,
    list_tokens,
    order_suits,
)
from knockout_env.game.rows import log_of, rows_of
from knockout_train.selfplay.soap import Soap

UPDATES = 120
GAMES = 7200  # for each update
BATCH = 2048
LEARNING_RATE = 0.006
BAG = 112  # a rival's tokens, at most

BINOMIALS = torch.tensor(
    [[math.comb(n, k) for k in range(RANKS + 1)] for n in range(DECK + 1)]
).double()

# Other ways to play keep the network from being too sure.
PLAYERS = {
    "champion3:any_rules=true": 0.5,
    "champion3:any_rules=true,temperature=1": 0.45,
    "heuristic": 0.05,
}


def tables(rng):
    """The games of one update. Two players get the most, as there a rival's hand matters most."""

    def other(players, **rules):
        lead = str(rng.choice(["caller", "dealer_left"]))
        return ko.Rules(int(players), lead=lead, dogs_life=bool(rng.integers(2)), **rules)

    ranks = int(rng.integers(2, 9))
    yield from [(ko.Rules(2), 0.2)] * 3
    yield ko.Rules(3), 0.05
    yield ko.Rules(4), 0.02
    yield other(rng.integers(2, 5)), 0.02
    yield other(rng.integers(2, 4), hand_size=int(rng.integers(8, 14))), 0.01
    yield other(2, ranks=ranks, hand_size=min(ranks + 1, 7)), 0.05


def _example(state, game, i, log, lots, tokens, bags, facts):
    """One rival of the seat on turn: its tokens, its pool and its hand, with the suits in place."""
    known = knowledge_of(state, game, state[game + at.TURN], scratch())
    seat = known.clockwise[lots[i] % count(known.rivals)]
    if not has_shown(known, seat):
        return
    places = scratch()
    order_suits(known, i, log, places)
    size = 0
    for n in range(list_tokens(known, i, log, places, tokens)):
        if tokens[n] & 7 in (seat, EVERYONE) and size < BAG:
            bags[i, size] = tokens[n] >> 3
            size += 1
    for suit in range(SUITS):
        pool = known.possible[seat] >> RANKS * suit & ONE_SUIT
        hand = state[game + at.HAND + seat] >> RANKS * suit & ONE_SUIT
        facts[i, 0] |= pool << RANKS * places[suit]
        facts[i, 1] |= hand << RANKS * places[suit]


def examples(rules, games, agent, rng):
    """Bags of tokens, which end in -1, and each one's pool and hand as bits."""
    batch = ko.Batch(games, seed=int(rng.integers(2**63)), rules=rules)
    tokens = np.empty(MOST_TOKENS, np.int64)
    while len(batch := batch[~batch.done]):
        view = batch.view()
        asked = batch[view.action_mask().sum(axis=1) > 1]
        bags = np.full((len(asked), BAG), -1, np.int16)
        facts = np.zeros((len(asked), 2), np.int64)
        lots = rng.integers(60, size=len(asked))
        run_per_game(_example, rows_of(asked), log_of(asked), lots, tokens, bags, facts)
        yield bags[facts[:, 1] > 0], facts[facts[:, 1] > 0]
        batch.step(agent.act(view, rng))


def questions(facts):
    """(examples, OUTPUTS) each: the log-odds by counting, the answers, and which are open."""
    pool, hand = torch.from_numpy(unpack(facts, DECK)).float().view(-1, 2, SUITS, RANKS).unbind(1)
    size = pool.sum(dim=(1, 2), keepdim=True)
    held = hand.sum(dim=(1, 2), keepdim=True)
    higher = torch.ones(RANKS, RANKS).tril(-1)
    others = size - held - pool @ higher
    is_open = (pool > 0) & (hand @ higher == 0) & (others > 0)

    lengths = torch.arange(reading.LENGTHS + 1)
    in_suit = pool.sum(dim=2, keepdim=True)
    ways = _choose(in_suit, lengths) * _choose(size - in_suit, held - lengths)
    exactly = ways / _choose(size, held)
    longer = 1 - exactly.cumsum(dim=2)
    length = hand.sum(dim=2, keepdim=True)
    may_go_on = (length >= lengths) & (held.minimum(in_suit) > lengths) & (exactly > 0)

    odds = torch.cat([held / others, (longer / exactly)[..., 1:].float()], dim=2)
    answers = torch.cat([hand, (length > lengths)[..., 1:]], dim=2)
    asked = torch.cat([is_open, may_go_on[..., 1:]], dim=2)
    return odds.where(asked, 1).log().flatten(1), answers.flatten(1), asked.flatten(1)


def _choose(cards, drawn):
    return BINOMIALS[cards.long(), drawn.long()].where(drawn >= 0, 0)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Parameter(0.05 * torch.randn(VOCABULARY, reading.WIDTH))
        self.hidden = nn.Linear(reading.WIDTH, reading.WIDTH)
        self.output = nn.Linear(reading.WIDTH, reading.OUTPUTS)

    def forward(self, bags):
        """(examples, BAG) -> (examples, OUTPUTS)"""
        sizes = (bags >= 0).sum(dim=1)
        tokens = bags[bags >= 0].long()
        sums = nn.functional.embedding_bag(tokens, self.tokens, sizes.cumsum(0) - sizes, mode="sum")
        return self.output(self.hidden(sums.relu()).relu())

    @torch.no_grad()
    def in_steps(self):
        arrays = {"tokens": self.tokens}
        for name in ("hidden", "output"):
            layer = getattr(self, name)
            arrays[name] = torch.vstack([layer.bias, layer.weight.T])
        return {name: (one / reading.STEP).round().short().numpy() for name, one in arrays.items()}


def fit(updates=UPDATES):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    agents = [ko.load_agent(name) for name in PLAYERS]
    reader = Reader()
    optimizer = Soap(reader.parameters())
    for update in range(updates):
        found = []
        for rules, share in tables(rng):
            agent = agents[rng.choice(len(agents), p=list(PLAYERS.values()))]
            found += examples(rules, int(share * GAMES), agent, rng)
        bags, facts = map(np.concatenate, zip(*found, strict=True))

        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
        losses = []
        for rows in np.array_split(rng.permutation(len(bags)), len(bags) // BATCH):
            odds, answers, asked = questions(facts[rows])
            logits = odds + reader(torch.from_numpy(bags[rows]))
            loss = _surprise(logits, answers, asked)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append([loss.item(), _surprise(odds, answers, asked).item()])
        read, counted = np.mean(losses, axis=0)
        print(f"update {update + 1}: {read:.3f} nats a hand, where counting gives {counted:.3f}")
    return reader


def _surprise(logits, answers, asked):
    loss = nn.functional.binary_cross_entropy_with_logits
    return loss(logits, answers, weight=asked.float(), reduction="sum") / len(logits)


if __name__ == "__main__":
    save_file(fit().in_steps(), sys.argv[1])

"""The network that a run's settings describe."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from knockout_agents.policy import MOVE_ENCODINGS, Arrays
from knockout_env import Batch, Rules
from knockout_env.encodings import space_of

from ..networks.agent import built, load_into
from ..networks.mlp import Mlp
from ..networks.move_scorer import MoveScorer
from ..networks.policy import uncompiled
from ..playing.padding import Padding
from .inputs import Inputs
from .settings import Settings

SAMPLE_GAMES = 256
SAMPLE_TABLES = 24


def starting_policy(
    settings: Settings, inputs: Inputs, tables: list[Rules], padding: Padding
) -> nn.Module:
    start = inputs.start
    if inputs.network is not None:
        policy = built(inputs.network)
    elif settings.encoding in MOVE_ENCODINGS:
        gated = settings.architecture == "gated"
        shape = settings.width, settings.depth, settings.encoding, padding.actions
        policy = MoveScorer(*shape, gated=gated)
        if gated:
            policy.standardize(_random_observations(settings.encoding, tables, padding))
        if start:
            start = _with_room(start, policy)
    else:
        features = math.prod(space_of(inputs.encoding, tables[0]).shape)
        policy = Mlp(features, settings.width, settings.depth, padding.actions)
    if start:
        load_into(uncompiled(policy), start, settings.start)
    return policy


def _random_observations(encoding: str, tables: list[Rules], padding: Padding) -> Tensor:
    """(turns, features), from whole games of random moves at tables from all over the list."""
    rng = np.random.default_rng(0)
    seen = []
    for rules in tables[:: math.ceil(len(tables) / SAMPLE_TABLES)]:
        batch = Batch(SAMPLE_GAMES // rules.num_players, seed=0, rules=rules)
        while len(batch := batch[~batch.done]):
            seen.append(padding.observations(torch.from_numpy(batch.encode(encoding))))
            batch.step(batch.random_actions(rng))
    return torch.cat(seen)


def _with_room(start: Arrays, scorer: nn.Module) -> Arrays:
    """`clues` begins with `moves`, and `tells` with `clues`. The other inputs start unused."""
    ours = scorer.state_dict()
    widened = {}
    for name in start.keys() & ours.keys():
        if (inputs := start[name].shape[-1]) < ours[name].shape[-1]:
            rest = ours[name][..., inputs:].numpy()
            if name.endswith("weight"):
                rest = 0 * rest
            widened[name] = np.concatenate([start[name], rest], axis=-1)
    return start | widened

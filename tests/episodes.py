"""Seeded episodes of the one-seat envs, down to a checksum of all that a learner is given."""

from zlib import crc32

import numpy as np

import knockout_env as ko

CASES = {
    "default": {},
    "heuristic, any seat": {"opponents": "heuristic", "seat": None, "reward": "rank"},
    "random": {"opponents": "random", "num_players": 3, "dogs_life": True, "reward": "tricks"},
    "line-up": {"opponents": ["random", "greedy", "heuristic"], "seat": 2, "lead": "dealer_left"},
    "team": {"num_players": 7, "team": [3, 0, 5], "reward": "rank", "encoding": "history"},
    "limit": {"max_episode_steps": 4, "ranks": 5, "hand_size": 4},
    "champion": {"opponents": "champion3", "hand_size": 7, "num_players": 3},
}


def checksum(tables, **options):
    """Of a single env if `tables` is 0. One move in fifty may be illegal, and so forfeit."""
    env = ko.OneSeatVectorEnv(tables, **options) if tables else ko.OneSeatEnv(**options)
    rng, total = np.random.default_rng(0), crc32(env.reset(seed=5)[0].tobytes())
    for _ in range(60):
        masks = env.action_masks()
        slips = rng.random((*masks.shape[:-1], 1)) < 0.02
        *step, info = env.step(((masks | slips) * rng.random(masks.shape)).argmax(axis=-1))
        for part in (*step, info["action_mask"], info["place"], info["forfeit"]):
            total = crc32(np.asarray(part).tobytes(), total)
        if not tables and (step[2] or step[3]):
            total = crc32(env.reset()[0].tobytes(), total)
    return total

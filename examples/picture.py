"""Draws the README's picture: python examples/picture.py table.png"""

import sys

import numpy as np
from PIL import Image

import knockout_env as ko

env = ko.env(num_players=6, render_mode="rgb_array", render_seat=0)
env.reset(seed=26)
agent, rng = ko.load_agent("greedy"), np.random.default_rng(0)
for _ in range(52):
    env.step(agent.act(env.view(), rng)[0])
Image.fromarray(env.render()).save(sys.argv[1], optimize=True)

"""DQN in Tianshou, on the one-seat env.

Tianshou's PettingZoo wrapper pairs one player's observation with the next player's, so it cannot
learn this game soundly. Here the opponents are part of the environment.
"""

import gymnasium
import numpy as np
import torch
from scoring import main
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import knockout_env as ko

TABLES = 16


def make_env():
    env = gymnasium.make("KnockoutWhist-v0", opponents="random", illegal_action="raise")
    return ko.MaskInObservation(env, "obs", "mask", bool)  # the keys that Tianshou looks for


def train(steps, seed):
    """Returns the Q-network as a function."""
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (Tianshou explores with the global generator)
    envs, single = DummyVectorEnv([make_env] * TABLES), make_env()
    envs.seed(seed)

    network = Net(
        state_shape=single.observation_space["obs"].shape, action_shape=56, hidden_sizes=[128]
    )
    policy = DiscreteQLearningPolicy(
        model=network, action_space=single.action_space, eps_training=0.2
    )
    dqn = DQN(
        policy=policy,
        optim=AdamOptimizerFactory(lr=3e-4),
        gamma=0.95,
        n_step_return_horizon=6,
        target_update_freq=200,
    )
    buffer = VectorReplayBuffer(steps, TABLES)
    dqn.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(dqn, envs, buffer, exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=512,
            update_step_num_gradient_steps_per_sample=1 / 32,
            batch_size=128,
            show_progress=False,
        )
    )
    return lambda seen: network(seen)[0]


if __name__ == "__main__":
    main(train, steps=150_000)

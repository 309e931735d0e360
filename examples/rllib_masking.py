"""PPO with action masking in RLlib, on the one-seat env.

It drives RLlib's env runner and learner in this process, and so never starts Ray.
"""

import os

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # or any use of Ray's object store would start it

import gymnasium
import numpy as np
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from scoring import main

import knockout_env as ko

STEPS_PER_UPDATE = 2048


class Whist(ko.MaskInObservation):
    """The keys and the dtype are those that RLlib's masking module expects."""

    def __init__(self, config=None):
        env = gymnasium.make("KnockoutWhist-v0", opponents="random", illegal_action="raise")
        super().__init__(env, "observations", "action_mask", np.float32)


def train(steps, seed):
    """Returns the policy as a function."""
    model = {"fcnet_hiddens": [128], "vf_share_layers": False}
    config = (
        PPOConfig()
        .environment(Whist)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
        .training(gamma=1.0, lambda_=0.8, lr=1e-3)
        .rl_module(rl_module_spec=RLModuleSpec(ActionMaskingTorchRLModule, model_config=model))
        .debugging(seed=seed)
    )
    runner = SingleAgentEnvRunner(config=config)
    learner = config.build_learner(spaces=runner.get_spaces())
    module = learner.module["default_policy"]

    for done in range(0, steps, STEPS_PER_UPDATE):
        runner.module.set_state(module.get_state(inference_only=True))
        episodes = runner.sample(num_timesteps=STEPS_PER_UPDATE)
        timesteps = {"num_env_steps_sampled_lifetime": done}
        learner.update(episodes=episodes, timesteps=timesteps, num_epochs=3, minibatch_size=512)
    runner.stop()

    def scores(seen):
        inputs = {"observations": seen, "action_mask": torch.ones(len(seen), 56)}
        return module.forward_inference({"obs": inputs})["action_dist_inputs"]

    return scores


if __name__ == "__main__":
    main(train, steps=80_000)

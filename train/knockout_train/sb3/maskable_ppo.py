"""sb3-contrib's MaskablePPO, in one seat against fixed opponents."""

import io
import math
from pathlib import Path

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from knockout_agents.policy import MOVE_ENCODINGS
from knockout_env.game import family_seed
from knockout_env.util import write_atomically

from ..runs.files import SB3_FILE
from ..runs.learner import Figures, Learner
from ..runs.settings import MaskablePpoSettings
from .move_policy import MovePolicy
from .vec_env import WhistVecEnv

TABLES = 256
STEPS_PER_TABLE = 32
FIGURES = "loss", "value_loss", "approx_kl", "clip_fraction", "explained_variance"


class MaskablePpo(Learner):
    Settings = MaskablePpoSettings
    settings: MaskablePpoSettings
    unsaved = ("_envs", "_model", "_numpy_state", "_torch_state")

    def _starting_policy(self) -> nn.Module:
        settings = self.settings
        if self._group.size > 1:
            raise ValueError(f"only self-play trains in several processes, not {settings.algo}")
        assert self.opponents
        self._envs = WhistVecEnv(
            TABLES,
            opponents=self.opponents,
            illegal_action="raise",
            encoding=self.encoding,
            reward=self.reward,
            rules=settings.rules(settings.players[0]),
            **settings.seating,
        )
        self._model = MaskablePPO(
            MovePolicy if settings.encoding in MOVE_ENCODINGS else "MlpPolicy",
            self._envs,
            learning_rate=settings.learning_rate,
            n_steps=STEPS_PER_TABLE,
            batch_size=1024,
            n_epochs=2,
            gamma=1.0,
            gae_lambda=0.8,
            ent_coef=settings.entropy,
            policy_kwargs={"net_arch": [settings.width] * settings.depth},
            seed=settings.seed % 2**32,
            device=settings.device,
        )
        return self._model.policy

    def setup(self) -> None:
        self._model.set_logger(Logger(None, []))
        self.optimizer = self._model.policy.optimizer
        self._keep_generators()

    def update(self, remaining: float) -> Figures:
        # This counts at the first reset only. Tables get consecutive seeds, so runs 0 and 1 would
        # otherwise share nearly all their games.
        self._envs.seed(family_seed(self.settings.seed, self.updates) // 2)
        self._model.lr_schedule = lambda _: self.settings.learning_rate * remaining
        steps = TABLES * STEPS_PER_TABLE
        moves_before = self._opponents_moves()

        np.random.set_state(self._numpy_state)  # noqa: NPY002
        torch.set_rng_state(self._torch_state)
        self._model.learn(steps, reset_num_timesteps=False, log_interval=2**62)
        self._keep_generators()

        self.steps += steps
        self.moves += steps + self._opponents_moves() - moves_before
        figures = {name: self._model.logger.name_to_value[f"train/{name}"] for name in FIGURES}
        if math.isnan(figures["explained_variance"]):  # there was no variance to explain
            del figures["explained_variance"]
        return figures

    def _keep_generators(self) -> None:
        """SB3 seeds the global ones once, and expects to find them as it left them."""
        self._numpy_state = np.random.get_state()  # noqa: NPY002
        self._torch_state = torch.get_rng_state()

    def _opponents_moves(self) -> int:
        return sum(opponent.moves for opponent in self._inputs.against or ())

    def _weights(self) -> tuple[str, dict[str, Tensor]]:
        """The layers that choose a move, named as `PolicyAgent` reads them."""
        policy = self._model.policy
        if isinstance(policy, MovePolicy):
            return "scorer", policy.get_submodule("mlp_extractor.scorer").state_dict()
        layers = [*policy.mlp_extractor.policy_net, policy.action_net]
        linear = nn.ModuleList(layer for layer in layers if isinstance(layer, nn.Linear))
        return "mlp", linear.state_dict(prefix="layers.")

    def _export(self, out: Path) -> None:
        self._model.num_timesteps = self.steps
        saved = io.BytesIO()
        self._model.save(saved, exclude=["lr_schedule"])
        write_atomically(out / SB3_FILE, saved.getvalue())

"""`MoveScorer` as a policy for sb3-contrib's MaskablePPO."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import torch
from gymnasium.spaces import Box, Discrete
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from knockout_agents.policy import MOVE_ENCODINGS
from knockout_env import ENCODINGS, Rules
from knockout_env.util import is_list

from ..networks.move_scorer import MoveScorer
from ..networks.policy import eval_mode

OWN_ACTIVATION = "mlp_extractor.scorer.has_own_activation"  # a key of the state dict


class MovePolicy(MaskableActorCriticPolicy):
    """Give it in place of "MlpPolicy", with an env whose encoding is "moves", "clues" or "tells".

    `net_arch` lists the scorer's hidden layers, which must be equally wide. The other keywords are
    those of any SB3 policy, but a features extractor must leave the observation's layout alone.
    """

    def __init__(
        self,
        observation_space: Box,
        action_space: Discrete,
        lr_schedule: Schedule,
        net_arch: Sequence[int] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        ortho_init: bool = False,
        features_extractor_class: type[BaseFeaturesExtractor] = FlattenExtractor,
        features_extractor_kwargs: dict[str, Any] | None = None,
        share_features_extractor: bool = True,
        normalize_images: bool = True,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.Adam,
        optimizer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        layers = [64, 64] if net_arch is None else net_arch
        if not is_list(layers) or len(set(layers)) != 1:
            raise ValueError(f"net_arch must be a list of equal widths, not {layers}")
        encoding = _encoding_with(observation_space)
        self._shape = layers[0], len(layers), encoding, int(action_space.n)
        super().__init__(
            observation_space,
            action_space,
            lr_schedule,
            list(layers),
            activation_fn,
            ortho_init,
            features_extractor_class,
            features_extractor_kwargs,
            share_features_extractor,
            normalize_images,
            optimizer_class,
            optimizer_kwargs,
        )

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """Up to release 2.0.0 a file could name any `activation_fn`, but its weights had ReLU."""
        is_ours = any(name.startswith("mlp_extractor.scorer.") for name in state_dict)
        if is_ours and self.activation_fn is not nn.ReLU and OWN_ACTIVATION not in state_dict:
            self.activation_fn = nn.ReLU
            device = self.device
            self._build(lambda _: self.optimizer.defaults["lr"])
            self.to(device)
        return super().load_state_dict(state_dict, *args, **kwargs)

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> Any:
        return super().forward(self._with_ids(obs, action_masks), deterministic, action_masks)

    def evaluate_actions(self, obs: Any, actions: Tensor, action_masks: Any = None) -> Any:
        return super().evaluate_actions(self._with_ids(obs, action_masks), actions, action_masks)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        return super().get_distribution(self._with_ids(obs, action_masks), action_masks)

    def _with_ids(self, observations: Tensor, masks: Any) -> Tensor:
        """VecNormalize scales the moves' action ids too. The mask lists them, in the same order."""
        ids = ENCODINGS[self._shape[2]].split(observations)["actions"]
        exporting = torch.jit.is_tracing() or torch.compiler.is_compiling()  # type: ignore[attr-defined, no-untyped-call]
        if exporting or ids.equal(ids.round()):
            return observations
        if masks is None:
            raise ValueError("MovePolicy needs action_masks when its observations are normalized")
        legal = torch.as_tensor(masks, device=ids.device).reshape(len(ids), -1) != 0
        are_legal, actions = legal.sort(dim=1, descending=True, stable=True)
        slots = ids.shape[1]
        true_ids = actions.where(are_legal, -1)[:, :slots].to(observations)
        return torch.cat([observations[:, :-slots], true_ids], dim=1)

    def _build_mlp_extractor(self) -> None:
        self._check_features()
        if self.activation_fn is nn.ReLU:
            scorer = MoveScorer(*self._shape)
        else:
            scorer = self.Scorer(self.activation_fn, *self._shape)
        self.mlp_extractor = self.Extractor(scorer, self.activation_fn)  # type: ignore[assignment]

    def _check_features(self) -> None:
        """The scorer finds each move, and its action's id, by their places in the observation."""
        split = ENCODINGS[self._shape[2]].split
        sample = torch.arange(float(get_flattened_obs_dim(self.observation_space)))[None] % 50
        with torch.no_grad(), eval_mode(self.pi_features_extractor):
            features = self.pi_features_extractor(sample)
        same_shape = features.shape == sample.shape
        if not (same_shape and split(features)["actions"].equal(split(sample)["actions"])):
            raise ValueError(
                "MovePolicy reads the observation's own layout, so its features_extractor_class "
                "must keep the shape and the action ids; for another, use MlpPolicy"
            )

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        self.action_net = nn.Identity()  # the scorer gives the logits itself
        options: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    class Scorer(MoveScorer):
        """A `MoveScorer` with another activation than ReLU."""

        __module__ = "knockout_train"  # a public path, for pickles

        def __init__(self, activation_fn: type[nn.Module], *shape: Any) -> None:
            super().__init__(*shape)
            self.activation = activation_fn()
            self.register_buffer("has_own_activation", torch.ones(()))

        def _activate(self, hidden: Tensor) -> Tensor:
            activated: Tensor = self.activation(hidden)
            return activated

    class Extractor(nn.Module):
        """The scorer and a critic. Nesting gives pickles a public path to it."""

        def __init__(self, scorer: MoveScorer, activation_fn: type[nn.Module] = nn.ReLU) -> None:
            super().__init__()
            self.latent_dim_pi = scorer.num_actions
            self.latent_dim_vf = 64
            self.scorer = scorer
            self.critic = nn.Sequential(
                nn.Linear(scorer.situation.in_features, 64),
                activation_fn(),
                nn.Linear(64, 64),
                activation_fn(),
            )

        def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
            return self.forward_actor(observations), self.forward_critic(observations)

        def forward_actor(self, observations: Tensor) -> Tensor:
            logits: Tensor = self.scorer(observations)
            return logits

        def forward_critic(self, observations: Tensor) -> Tensor:
            hidden: Tensor = self.critic(
                ENCODINGS[self.scorer.encoding].split(observations)["situation"]
            )
            return hidden


def _encoding_with(space: Box) -> str:
    """The one whose layout this space has, at some hand size."""
    for name, hand_size in product(MOVE_ENCODINGS, range(1, 14)):
        if ENCODINGS[name].space(Rules(2, hand_size)) == space:
            return name
    raise ValueError("MovePolicy needs an env with encoding='moves', 'clues' or 'tells'")

"""Showing a Stable-Baselines3 model what its env's wrappers showed it in training."""

import math
from abc import ABC
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium import wrappers as gym
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common import vec_env as vec
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import get_obs_shape

from knockout_env import Batch, MaskInObservation, View
from knockout_env.encodings import AnyEncoding

from .memory import Turns

# What is done to the observations, innermost first. Pickles hold these, so they never change.
Wrappers = Sequence[tuple[Any, ...]]

# The wrappers that we know, by exact class, and what each does. Gymnasium's may be in another
# process, so they are read by asking for an attribute.
KNOWN: dict[type, Callable[[Any], Wrappers]] = {
    gym.FrameStackObservation: lambda ask: [
        ("stack", (ask("stack_size"), *np.shape(ask("padding_value"))), ask("padding_type"))
    ],
    MaskInObservation: lambda ask: [("mask", *ask("_keys"))],
    vec.VecFrameStack: lambda envs: (
        [("cast", space.dtype.name), ("stack", space.shape, "zero")]
        if isinstance(space := envs.observation_space, spaces.Box)
        else [("unknown", "through a VecFrameStack of dicts")]
    ),
    vec.VecNormalize: lambda envs: (
        [("normalize", envs.obs_rms, envs.epsilon, envs.clip_obs)] if envs.norm_obs else []
    ),
    vec.VecTransposeImage: lambda envs: [] if envs.skip else [("transpose",)],
} | dict.fromkeys(
    (
        *(vec.VecCheckNan, vec.VecMonitor, vec.VecVideoRecorder, Monitor, ActionMasker),
        *(gym.OrderEnforcing, gym.PassiveEnvChecker, gym.TimeLimit, gym.RecordEpisodeStatistics),
        *(gym.RecordVideo, gym.RenderCollection),
        *(gym.ClipReward, gym.NormalizeReward, gym.TransformReward),
    ),
    lambda _: [],
)
INSTEAD = (
    "Load the model with env=, wrapped as in training, less any wrapper of your own that leaves "
    "observations and actions alone. Or give TorchAgent model.policy and an encoding= that makes "
    'exactly what it saw, such as "flat" if nothing changed the default observations.'
)


class UnknownWrapper(ABC):  # noqa: B024
    """Every class that is not KNOWN counts as this one, so `env_is_wrapped` can look for them."""

    @classmethod
    def __subclasshook__(cls, kind: type) -> bool:
        return kind not in KNOWN


def as_trained(model: Any, encoding: AnyEncoding | None) -> tuple[AnyEncoding, Wrappers]:
    """How to make a model's observations. `encoding` stands for the env and what is unknown."""
    policy = getattr(model, "policy", model)
    name = type(model).__name__
    scores_moves = hasattr(policy, "get_distribution") or hasattr(policy, "q_net")
    if not (scores_moves and isinstance(policy.action_space, spaces.Discrete)):
        raise ValueError(f"cannot seat this {name}: pass a function that gives its logits")
    envs: Any = getattr(model, "env", None)
    wrappers = [*_read(envs), ("expect", get_obs_shape(policy.observation_space))]
    while encoding is not None and wrappers[0][0] == "unknown":
        del wrappers[0]
    if unknown := [wrapper[1] for wrapper in wrappers if wrapper[0] == "unknown"]:
        raise ValueError(f"cannot tell how this {name} saw the game {unknown[-1]}. {INSTEAD}")
    if isinstance(encoding, str | None) and _lacks_its_statistics(model):
        raise ValueError(f"this {name} was trained under a VecNormalize that it lacks. {INSTEAD}")
    if encoding is None:
        encoding = envs.get_attr("encoding", 0)[0]
        start = Batch(1, backend="numpy", rules=envs.get_attr("rules", 0)[0])
        observed(start.view(), encoding, wrappers)  # to refuse now what would be refused in play
    return encoding, wrappers


def _lacks_its_statistics(model: Any) -> bool:
    """An on-policy model keeps its raw observations under VecNormalize, and only then."""
    was_normalized = isinstance(model, OnPolicyAlgorithm) and model._last_original_obs is not None
    return was_normalized and model.get_vec_normalize_env() is None


def _read(envs: Any) -> Wrappers:
    kind = type(envs)
    if isinstance(envs, vec.VecEnvWrapper):
        own = KNOWN[kind](envs) if kind in KNOWN else [("unknown", f"through {kind.__name__}")]
        return [*_read(envs.venv), *own]
    if envs is None or getattr(envs, "closed", False):
        return [("unknown", "without its env" if envs is None else "now that its env is closed")]
    if kind not in (vec.DummyVecEnv, vec.SubprocVecEnv):
        return [] if getattr(envs, "_is_plain", False) else [("unknown", f"in {kind.__name__}")]

    def ask(attribute: str) -> Any:
        return envs.get_attr(attribute, 0)[0]

    # Their order cannot be asked for. In any but this one, the shapes are not those expected.
    found = [one for one in KNOWN if envs.env_is_wrapped(one, 0)[0]]
    wrappers = [wrapper for one in found for wrapper in KNOWN[one](ask)]
    unknown = "unknown", f"in {envs.env_method('__repr__', indices=0)[0]}"
    if not (envs.has_attr("_is_plain") and ask("_is_plain")):
        wrappers.insert(0, unknown)
    return [*wrappers, unknown] if any(envs.env_is_wrapped(UnknownWrapper)) else wrappers


def forward_of(policy: Any) -> Callable[..., Any]:
    """A function that gives an actor's logits, or a DQN's action values."""

    def plain(observations: Any) -> Any:
        return policy.get_distribution(observations).distribution.logits

    def masked(observations: Any, action_mask: Any) -> Any:
        return policy.get_distribution(observations, action_mask).distribution.logits

    def recurrent(observations: Any, seat: Any, state: Any) -> Any:
        starts = torch.zeros(len(seat), device=policy.device)  # none: a new state is all zeros
        layers, _, width = policy.lstm_hidden_state_shape
        state = state or (starts.new_zeros(layers, len(seat), width),) * 2
        moves, state = policy.get_distribution(observations, state, starts)
        return moves.distribution.logits, state

    if isinstance(policy, RecurrentActorCriticPolicy):
        return recurrent
    if isinstance(policy, MaskableActorCriticPolicy):
        return masked
    return getattr(policy, "q_net", plain)


def observed(view: View, encoding: AnyEncoding, wrappers: Wrappers) -> Any:
    """An array (games, ...), or a dict of them."""
    if not wrappers:
        return view.encode(encoding)
    inner = partial(observed, encoding=encoding, wrappers=wrappers[:-1])
    seen = inner(view)
    shapes = {k: seen[k].shape[1:] for k in seen} if isinstance(seen, dict) else seen.shape[1:]
    match wrappers[-1]:
        case "mask", observation_key, mask_key:
            return {observation_key: seen, mask_key: view.action_mask()}
        case "normalize", dict(moments), *limits:
            return seen | {key: _normalized(seen[key], moments[key], *limits) for key in moments}
        case "normalize", moments, *limits:
            return _normalized(seen, moments, *limits)
        case "cast", dtype:
            return seen.astype(dtype)
        case "stack", shape, padding if shape != shapes:
            return _stacked(Turns(view), inner, shape, padding)
        case ("transpose",) if not isinstance(seen, dict):
            return seen.transpose(0, 3, 1, 2)
        case "expect", expected if expected != shapes:
            raise ValueError(f"this model observes the shape {expected}, not {shapes}. {INSTEAD}")
    return seen


def _stacked(turns: Turns, observe: Any, shape: tuple[int, ...], padding: str | None) -> Any:
    """The latest turns, oldest first. Before the first there are zeros, or it is repeated."""
    seen = turns.read(observe)
    frames = []
    for back in reversed(range(max(math.prod(shape) // seen[0].size, 1))):
        frames.append(seen[turns.rows(turns.present - back)])
        if padding != "reset":
            frames[-1][turns.present < back] = 0
    if len(shape) < seen.ndim:  # VecFrameStack lengthens an axis, and Gymnasium adds one
        return np.concatenate(frames, axis=-1 if shape[-1] != seen.shape[-1] else 1)
    if padding not in ("reset", "zero"):
        raise ValueError("load this model with its env, whose padding_type must be reset or zero")
    return np.stack(frames, axis=1)


def _normalized(seen: Any, moments: Any, epsilon: float, clip: float) -> Any:
    """As in `VecNormalize`, which cannot be pickled again once it has been unpickled."""
    return np.clip((seen - moments.mean) / np.sqrt(moments.var + epsilon), -clip, clip).astype("f4")

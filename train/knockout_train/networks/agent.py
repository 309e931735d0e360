"""Seating a torch network at the table."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import nn

from knockout_agents.policy import (
    OWN,
    Arrays,
    ScoringAgent,
    check_trained_for,
    encoding_for,
    load_weights,
)
from knockout_env import Rules, View
from knockout_env.agent import guarded, imported
from knockout_env.encodings import AnyEncoding
from knockout_env.game import Ints
from knockout_env.util import StrPath, flag, show, stored

from .policy import Network, Policy, policy_of
from .sb3_model import Wrappers

# A module, its class, or "my_net.py:MyNet".
NetworkSource = nn.Module | Callable[[], nn.Module] | str

COMPILED = "_orig_mod."  # what torch.compile adds to the names of weights


@stored(
    network="_network",
    encoding="_encoding",
    wrappers="_wrappers",
    temperature="_temperature",
    trained_for="_trained_for",
    drop=["_policy"],
)
class TorchAgent(ScoringAgent):
    """Plays a torch module, or any function of tensors, from observations to a score per action.

    Illegal actions are masked here. It plays the live network. The `encoding` is by default the
    network's attribute of that name, or else "flat". With `path`, the network may be a class, and a
    copy of it is given the weights and the encoding of that run.

    A Stable-Baselines3 model is shown what its env shows it. Without its env, it needs `encoding`.

    A network that has parameters named `action_mask` or `seat` is given them. One that has `state`
    is recurrent: it returns `(logits, state)`, and is led through its seat's turns from `None`.
    """

    _wrappers: Wrappers = ()

    def __init__(
        self,
        network: Network | NetworkSource | BaseAlgorithm,
        encoding: AnyEncoding | None = None,
        temperature: float = 0.0,
        *,
        path: StrPath | None = None,
        any_rules: bool = False,
    ) -> None:
        super().__init__(temperature)
        self._trained_for: tuple[StrPath, Rules | tuple[Rules, ...]] | None = None
        any_rules = flag("any_rules", any_rules)
        if path is not None:
            weights = load_weights(path)
            network = copy.deepcopy(built(network))
            load_into(network, weights.arrays, str(weights.path))
            if encoding is None and weights.encoding == OWN:
                encoding = getattr(network, "encoding", None)
            encoding = encoding_for(weights, encoding)
            self._trained_for = None if any_rules else (weights.path, weights.trained_for)
        if isinstance(network, str | type):
            raise ValueError(f"{show(network)} is not a network; a class needs a run's path= too")
        policy = policy_of(network, encoding)
        self._network = policy.network
        self._encoding = policy.encoding
        self._wrappers = policy.wrappers

    @cached_property
    def _policy(self) -> Policy:
        return Policy(self._network, self._encoding, self._wrappers)

    def _scores(self, view: View) -> NDArray[np.floating]:
        return self._policy.logits(view).cpu().numpy()

    def _best(self, view: View, logits: NDArray[np.floating]) -> Ints:
        return self._policy.best(view, logits)

    def _check_rules(self, rules: Rules) -> None:
        if self._trained_for:
            check_trained_for(*self._trained_for, rules)


def built(source: object) -> nn.Module:
    found = imported(source) if isinstance(source, str) else source
    if callable(found) and not isinstance(found, nn.Module):
        found = guarded("cannot make the network with no arguments", found)
    if not isinstance(found, nn.Module):
        raise ValueError(f"{show(source)} is not a torch module, nor a class that makes one")
    return found


def load_into(network: nn.Module, arrays: Arrays, source: str) -> None:
    """Weights fit a module whether or not either was compiled."""
    own_names = {name.replace(COMPILED, ""): name for name in network.state_dict()}
    plain = {name.replace(COMPILED, ""): torch.tensor(array) for name, array in arrays.items()}
    try:
        network.load_state_dict({own_names.get(name, name): plain[name] for name in plain})
    except RuntimeError as error:
        reason = " ".join(str(error).split())[:300]
        raise ValueError(f"{source} does not fit this network: {reason}") from None

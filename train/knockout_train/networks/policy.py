"""A user's network as a function from what a seat knows to a logit for each action."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import signature
from typing import Any, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook

from knockout_agents.policy import ARCHITECTURES, Arrays, best_moves, encoding_from
from knockout_env import Rules, View
from knockout_env.agent import guarded
from knockout_env.encodings import AnyEncoding, space_of
from knockout_env.game import KNOCK, Ints
from knockout_env.util import show

from .memory import Turns
from .mlp import Mlp
from .move_scorer import MoveScorer
from .sb3_model import Wrappers, as_trained, forward_of, observed

T = TypeVar("T")
Network = Callable[..., Any]  # observations (games, ...) -> logits (games, actions)

EXTRAS = {"action_mask", "seat", "state"}  # a network is given those that it has parameters for
PROBE_GAMES = 32  # how many are scored twice, to see that the answers agree


class Policy:
    """It runs the live network with no gradients and no dropout, and checks what comes out."""

    def __init__(self, network: Network, encoding: AnyEncoding, wrappers: Wrappers = ()) -> None:
        self.network = network
        self.encoding = encoding
        self.wrappers = wrappers
        self._call = forward_of(network) if isinstance(network, BasePolicy) else network
        self._extras = EXTRAS.intersection(_later_parameters(self._call))
        self.is_recurrent = "state" in self._extras
        self._types: dict[Rules, torch.dtype] = {}
        self._probed = False

    @property
    def device(self) -> torch.device:
        weights = _module_of(self.network).parameters()
        return next((weight.device for weight in weights), torch.device("cpu"))

    def observe(self, view: View) -> Any:
        """(games, ...), as the network is given them."""
        return self._as_input(self._encoded(view), view.rules)

    def forward(self, observations: Any, **extras: Any) -> Any:
        """The network's own answer, with its gradients."""
        return self._call(observations, **{name: extras[name] for name in self._extras})

    def logits(self, view: View, observations: Tensor | None = None) -> Tensor:
        """(games, actions). `observations` saves encoding the view again."""
        with torch.no_grad(), eval_mode(self.network):
            if not self._probed:
                self._check_repeatable(view[:PROBE_GAMES])
            return self._logits(view, observations)

    def best(self, view: View, logits: NDArray[np.floating]) -> Ints:
        """(games,): by logits that are -inf for illegal moves.

        A network from `load_network` settles near ties as its agent does, and so plays the same.
        """
        network = uncompiled(self.network)
        if not (isinstance(network, MoveScorer | Mlp) and network.saved_as):
            return np.asarray(logits.argmax(axis=1))
        arrays = {name: one.cpu().numpy() for name, one in network.state_dict().items()}
        forward = partial(ARCHITECTURES[network.saved_as], self.encoding, arrays)
        return best_moves(view, logits, forward)

    def _logits(self, view: View, observations: Tensor | None = None) -> Tensor:
        if self.is_recurrent:
            return self._replayed(view)
        seen = self.observe(view) if observations is None else observations
        return self._step(view, seen, self._facts(view), None)[0]

    def _replayed(self, view: View) -> Tensor:
        """Nothing is kept between calls, so the memory is built again from the game's start.

        All the games go in step, and so the state is never taken apart, and may be anything.
        """
        turns = Turns(view)
        seen = turns.read(self._encoded)
        facts = turns.read(self._facts)
        state = None
        result = torch.empty(len(view), view.rules.num_actions, device=self.device)
        for turn in range(turns.present.max() + 1):
            rows = turns.rows(turn)
            now = turns.present == turn
            observations = self._as_input(_rows_of(seen, rows), view.rules)
            logits, state = self._step(view, observations, _rows_of(facts, rows), state)
            result[now] = logits[now].to(result)
        return result

    def _step(self, view: View, seen: Any, facts: Arrays, state: Any) -> tuple[Tensor, Any]:
        extras = {name: torch.as_tensor(fact, device=self.device) for name, fact in facts.items()}
        name = self.encoding if isinstance(self.encoding, str) else type(self.encoding).__name__
        call = partial(self.forward, seen, state=state, **extras)
        logits = guarded(f"the network failed on the encoding {name}", call)
        if self.is_recurrent and isinstance(logits, tuple) and len(logits) == 2:
            logits, state = logits
        shape = len(view), view.rules.num_actions
        if isinstance(logits, Tensor) and logits.shape == (len(view), KNOCK + 1):
            logits = logits[:, : view.rules.num_actions]  # it may know dogs, and play without them
        if not isinstance(logits, Tensor) or logits.shape != shape:
            found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            hint = "; one with a memory is forward(observations, state)" if found == "tuple" else ""
            raise ValueError(
                f"the network must give a tensor of logits of shape {shape}, not {found}{hint}"
            )
        return logits.detach().float(), state

    def _facts(self, view: View) -> Arrays:
        facts: Arrays = {"seat": view.seat} if "seat" in self._extras else {}
        if "action_mask" in self._extras:
            facts["action_mask"] = view.action_mask().view(np.bool_)
        return facts

    def _encoded(self, view: View) -> Any:
        return guarded("the encoding failed", observed, view, self.encoding, self.wrappers)

    def _as_input(self, seen: Any, rules: Rules) -> Any:
        """Tokens stay whole numbers, of a type that embeddings take, and the rest become floats."""
        if isinstance(self.network, BasePolicy):
            return self.network.obs_to_tensor(seen)[0]
        if rules not in self._types:
            tokens = np.issubdtype(space_of(self.encoding, rules).dtype, np.integer)
            self._types[rules] = torch.int32 if tokens else torch.float32
        return torch.as_tensor(seen, dtype=self._types[rules], device=self.device)

    def _check_repeatable(self, view: View) -> None:
        first, second = (self._logits(view).clone() for _ in range(2))
        if not torch.allclose(first, second, atol=1e-5, equal_nan=True):
            raise ValueError(
                "the network gives two answers to one input, as it does with dropout left on; "
                "pass the module itself, or call its eval() first"
            )
        self._probed = True


def policy_of(network: Network | BaseAlgorithm, encoding: object) -> Policy:
    """The `encoding` is by default the network's attribute of that name, or else "flat"."""
    inner = uncompiled(network.policy if isinstance(network, BaseAlgorithm) else network)
    if isinstance(inner, BasePolicy):
        seen = as_trained(network, None if encoding is None else encoding_from(encoding))
        return Policy(inner, *seen)
    if isinstance(network, type) or not callable(network):
        raise ValueError(f"{show(network)} is not a network: give a torch module or a function")
    if encoding is None:
        encoding = getattr(network, "encoding", getattr(_module_of(network), "encoding", "flat"))
    return Policy(network, encoding_from(encoding))


def uncompiled(network: T) -> T:
    """The module inside what `torch.compile` gives, whose weights have their plain names."""
    return cast(T, getattr(network, "_orig_mod", network))


def _later_parameters(network: Network) -> list[str]:
    """The names of those after the first, which is for the observations whatever it is called."""
    network = uncompiled(network)
    try:
        return list(signature(getattr(network, "forward", network)).parameters)[1:]
    except (TypeError, ValueError):  # a traced module's cannot be read
        return []


def _rows_of(arrays: Any, rows: Ints) -> Any:
    return {key: arrays[key][rows] for key in arrays} if isinstance(arrays, dict) else arrays[rows]


_NO_MODULE = nn.Identity().eval()


def _module_of(network: Network) -> nn.Module:
    """The network itself, or the module that it is a method of."""
    while isinstance(network, partial):
        network = network.func
    owner = getattr(network, "__self__", network)
    return owner if isinstance(owner, nn.Module) else _NO_MODULE


@contextmanager
def eval_mode(network: Network) -> Iterator[None]:
    """Dropout is off and batch norm is fixed, and afterwards each module's mode is as it was."""
    thread = threading.get_ident()
    switched: list[nn.Module] = []

    def switch(module: nn.Module, *_: object) -> None:
        for part in module.modules() if threading.get_ident() == thread else ():
            # cuDNN gives a recurrent layer gradients only in training mode.
            if part.training and not (isinstance(part, nn.RNNBase) and not part.dropout):
                part.training = False
                switched.append(part)

    try:
        with ExitStack() as stack:
            switch(_module_of(network))
            if not isinstance(network, nn.Module):  # a function's modules show only when called
                stack.enter_context(register_module_forward_pre_hook(switch))
            yield
    finally:
        for part in switched:
            part.training = True

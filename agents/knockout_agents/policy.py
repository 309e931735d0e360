"""Playing trained weights, in NumPy alone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knockout_env.agent import WEIGHTS_FILE
from knockout_env.batch import Batch
from knockout_env.checks import number, one_of, show
from knockout_env.core.backends import chunks
from knockout_env.files import StrPath
from knockout_env.rules import Rules, rules_from
from knockout_env.view import Ints, View

from .features import ENCODING, features_of
from .simple import BuiltInAgent
from .weights import Arrays, load_arrays, save_arrays

OBSERVATION_ENCODING = "KnockoutWhist-v0"
HOUSE_RULES = ("hand_size", "lead", "dogs_life")

Floats = NDArray[np.float32]


class PolicyAgent(BuiltInAgent):
    """The network in a weights file or a run's folder. It plays at any table size.

    It makes its best move, or samples at a `temperature`. It refuses house rules that it was not
    trained for, unless `any_rules` is set.
    """

    def __init__(self, path: StrPath, temperature: float = 0.0, any_rules: bool = False) -> None:
        self._temperature = number("temperature", temperature, 0, 100)
        self._any_rules = one_of("any_rules", any_rules, (False, True))
        self._path = path = Path(path, WEIGHTS_FILE) if Path(path).is_dir() else path
        self._arrays, header = load_arrays(path, "weights")
        self._encoding = header.get("encoding")
        if self._encoding not in tuple(NETWORKS):
            raise ValueError(f"{path} has an unknown encoding, {show(self._encoding)}; upgrade")
        try:
            self._rules = rules_from({"num_players": 2} | header["rules"])
            self._logits(Batch(1, seed=0, backend="numpy", **vars(self._rules)).view())
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: its parts do not fit ({error!r})") from None

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        logits = self._choices(view)
        if self._temperature:
            logits = logits / self._temperature + rng.gumbel(size=logits.shape)
        return np.asarray(logits.argmax(axis=1))

    def preferences(self, view: View, rng: np.random.Generator) -> NDArray[np.float64]:
        """(games, actions): the network's probability for each action."""
        logits = np.maximum(self._choices(view), -1e30).astype(float)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True) * view.action_mask())

    def _choices(self, view: View) -> Floats:
        """(games, actions): logits, which are -inf for illegal actions."""
        self._check_rules(view.rules)
        mask = view.action_mask()
        logits = np.where(mask, np.float32(0), np.float32(-np.inf))
        undecided = np.flatnonzero(mask.sum(axis=1) > 1)
        for chunk in chunks(len(undecided)):
            logits[undecided[chunk]] += self._logits(view[undecided[chunk]])
        return logits

    def _logits(self, view: View) -> Floats:
        return NETWORKS[str(self._encoding)](self._arrays, view)

    def _check_rules(self, rules: Rules) -> None:
        for name in HOUSE_RULES:
            trained, asked = getattr(self._rules, name), getattr(rules, name)
            if trained != asked and not self._any_rules:
                raise ValueError(
                    f"{self._path} was trained for {name}={trained!r}, not {asked!r}; "
                    "add the option any_rules=true to play it all the same"
                )


def champion(temperature: float = 0.0, any_rules: bool = False) -> PolicyAgent:
    """The self-play policy that ships with the package."""
    return PolicyAgent(Path(__file__).with_name("champion.safetensors"), temperature, any_rules)


def move_network(agent: PolicyAgent) -> Arrays | None:
    """The agent's weights, if self-play can carry on from them."""
    return agent._arrays if agent._encoding == ENCODING else None


def save_weights(
    path: Path, arrays: Arrays, encoding: str, rules: Rules, training: dict[str, Any]
) -> None:
    house_rules = {name: getattr(rules, name) for name in HOUSE_RULES}
    header = {"encoding": encoding, "rules": house_rules, "training": training}
    save_arrays(path, "weights", arrays, header)


def _linear(arrays: Arrays, name: str, inputs: Floats) -> Floats:
    outputs: Floats = inputs @ arrays[f"{name}.weight"].T
    outputs += arrays[f"{name}.bias"]
    return outputs


def _layers(arrays: Arrays) -> list[str]:
    return [f"layers.{n}" for n in range(len(arrays)) if f"layers.{n}.weight" in arrays]


def _score_moves(arrays: Arrays, view: View) -> Floats:
    """The self-play network, which scores each legal move in its situation."""
    situation, moves, actions = features_of(view)
    games, slots = np.nonzero(actions >= 0)
    hidden = _linear(arrays, "move", moves[games, slots])
    hidden += _linear(arrays, "situation", situation)[games]
    for layer in _layers(arrays):
        hidden = _linear(arrays, layer, np.maximum(hidden, 0, out=hidden))
    logits = np.zeros((len(view), view.rules.num_actions), np.float32)
    logits[games, actions[games, slots]] = hidden.reshape(len(games))
    return logits


def _score_observation(arrays: Arrays, view: View) -> Floats:
    """Stable-Baselines3's MLP, from the observation to a logit for each action."""
    first, *rest = _layers(arrays)
    hidden = _linear(arrays, first, view.observe(np.float32))
    for layer in rest:
        hidden = _linear(arrays, layer, np.tanh(hidden))
    logits = np.zeros((len(view), 57), np.float32)  # with room for a knock that it may not know
    logits[:, : hidden.shape[1]] = hidden
    return logits[:, : view.rules.num_actions]


NETWORKS: dict[str, Callable[[Arrays, View], Floats]] = {
    ENCODING: _score_moves,
    OBSERVATION_ENCODING: _score_observation,
}

"""Playing trained weights, in NumPy alone."""

from functools import cached_property
from pathlib import Path

import numpy as np

from knockout_env import Batch, Rules, View
from knockout_env.agent import guarded
from knockout_env.encodings import AnyEncoding
from knockout_env.game import Ints
from knockout_env.util import StrPath, flag, show, stored

from .compiled import UNCLEAR, CompiledScorer
from .networks import ARCHITECTURES, Floats, Precision, best_moves
from .own_encoding import NAMES, encoding_for
from .scores import CERTAIN, ScoringAgent, in_blocks
from .weights import Weights, architecture_for, check_trained_for, load_weights

FEW_GAMES = 16  # in so few, it is quicker to score the forced moves than to pick them out


@stored(
    path="_path",
    arrays="_arrays",
    architecture="_architecture",
    encoding="_encoding",
    own_encoding="_own_encoding",
    rules="_rules",
    more_rules="_more_rules",
    temperature="_temperature",
    any_rules="_any_rules",
    drop=["_compiled", "_checked"],
)
class PolicyAgent(ScoringAgent):
    """The network in a weights file or a run's folder. It plays at any table size.

    It makes its best move, or samples at a `temperature`. It refuses house rules that it was not
    trained for, unless `any_rules` is set. Only an `encoding` of your own needs to be given.
    """

    speed = "batched"

    _own_encoding: AnyEncoding | None = None
    _more_rules: tuple[Rules, ...] = ()
    _architecture = ""  # a pickle of 1.x has none

    def __init__(
        self,
        path: StrPath,
        temperature: float = 0.0,
        any_rules: bool = False,
        *,
        encoding: AnyEncoding | None = None,
    ) -> None:
        super().__init__(temperature)
        self._any_rules = flag("any_rules", any_rules)
        weights = load_weights(path)
        self._path = weights.path
        self._arrays = weights.arrays
        self._encoding = weights.encoding
        self._architecture = weights.architecture
        self._rules = weights.rules
        self._more_rules = weights.more_rules
        if weights.network:
            raise ValueError(
                f"{path} was trained with a network of your own ({show(weights.network)}), and "
                f"saved files never run code; name its class, as in {path}:network=my_net.py:MyNet"
            )
        if self._architecture not in ARCHITECTURES:
            raise ValueError(
                f"{path} has an unknown architecture, {show(self._architecture)}; upgrade"
            )
        if not isinstance(encoding := encoding_for(weights, encoding), str):
            self._own_encoding = encoding
            return
        try:
            view = Batch(1, seed=0, backend="numpy", **vars(self._rules)).view()
            self._network(view, np.float32)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: its parts do not fit ({error!r})") from None

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        if self._temperature or not self._compiled:
            return super().act(view, rng)
        actions = self._clear_choices(self._compiled, view)
        if UNCLEAR in actions.tolist():
            unclear = actions == UNCLEAR
            actions[unclear] = super().act(view[unclear], rng)
        return actions

    def _clear_choices(self, scorer: CompiledScorer, view: View) -> Ints:
        if len(view) <= FEW_GAMES:
            self._check_rules(view.rules)
            return scorer.scores(view).choices
        actions, undecided = self._forced(view)
        for games in in_blocks(undecided):
            actions[games] = scorer.scores(view[games]).choices
        return actions

    @cached_property
    def _compiled(self) -> CompiledScorer | None:
        if self._own_encoding is not None:
            return None
        return CompiledScorer.of(weights_of(self).architecture, NAMES[self._encoding], self._arrays)

    def _network(self, view: View, precision: Precision) -> Floats:
        forward = ARCHITECTURES[weights_of(self).architecture]
        inputs = encoding_of(self), self._arrays, view, precision
        if self._own_encoding is None:
            return forward(*inputs)
        return guarded(f"{self._path} failed on this encoding", forward, *inputs)

    def _logits(self, view: View) -> Floats:
        if self._compiled and ((logits := self._compiled.scores(view).logits) < CERTAIN).all():
            return logits
        return super()._logits(view)

    def _scores(self, view: View) -> Floats:
        return self._network(view, np.float32)

    def _best(self, view: View, logits: Floats) -> Ints:
        return best_moves(view, logits, self._network)

    def _check_rules(self, rules: Rules) -> None:
        if not (self._any_rules or rules in self._checked):
            check_trained_for(self._path, (self._rules, *self._more_rules), rules)
            self._checked.add(rules)

    @cached_property
    def _checked(self) -> set[Rules]:
        """A mix may have hundreds of rules, which are too many to go through at each move."""
        return set()


def champion(temperature: float = 0.0, any_rules: bool = False) -> PolicyAgent:
    """The self-play policy of release 1.0."""
    return PolicyAgent(Path(__file__).with_name("champion.safetensors"), temperature, any_rules)


def champion2(temperature: float = 0.0, any_rules: bool = False) -> PolicyAgent:
    """The self-play policy of release 1.1, which also reads the order of play."""
    return PolicyAgent(Path(__file__).with_name("champion2.safetensors"), temperature, any_rules)


def champion3(temperature: float = 0.0, any_rules: bool = False) -> PolicyAgent:
    """The self-play policy of release 2.0, which learned from rollouts of all its close moves."""
    return PolicyAgent(Path(__file__).with_name("champion3.safetensors"), temperature, any_rules)


def champion4(temperature: float = 0.0, any_rules: bool = True) -> PolicyAgent:
    """The self-play policy of release 3.0, which reads its rivals' hands and plays every rule."""
    return PolicyAgent(Path(__file__).with_name("champion4.safetensors"), temperature, any_rules)


def weights_of(agent: PolicyAgent) -> Weights:
    architecture = agent._architecture or architecture_for(agent._encoding)
    return Weights(
        path=agent._path,
        arrays=agent._arrays,
        encoding=agent._encoding,
        rules=agent._rules,
        network="",
        architecture=architecture,
        more_rules=agent._more_rules,
    )


def encoding_of(agent: PolicyAgent) -> AnyEncoding:
    return NAMES[agent._encoding] if agent._own_encoding is None else agent._own_encoding

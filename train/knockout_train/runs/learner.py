"""A learning rule, and what a run gives it to work with."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, SupportsFloat

import numpy as np
import torch
from torch import Tensor, nn

from knockout_agents import playout_summary
from knockout_env import Agent, Batch, Rules
from knockout_env.agent import guarded

from ..networks.mlp import Mlp
from ..networks.move_scorer import MoveScorer
from ..networks.policy import policy_of, uncompiled
from ..playing.collector import Trajectories, play
from ..playing.padding import Padding
from ..playing.table import TrainingTable
from . import settings as models
from .inputs import Inputs
from .mix import every_table, variants_of
from .process_group import ProcessGroup
from .starting_policy import starting_policy

Figures = Mapping[str, SupportsFloat]


class Learner(ABC):
    """Write `setup` and `update`, and give the subclass to `train` as its `algo`.

    A checkpoint keeps every attribute that you set, so that a run resumes exactly. Each must have
    a `state_dict` and be made in `setup`, or be data: tensors, arrays, numbers, text, and lists and
    dicts of those. List any others in `unsaved`. These attributes are set for you:

    - `settings`: an instance of `Settings`, which you may subclass to add settings or set defaults.
    - `policy`: the network that plays and is scored, as the settings describe it, on the `device`.
    - `rng`: a NumPy generator. It and the global generators are seeded afresh for each update.
    - `encoding`, `reward`, `opponents`: what the settings name. Self-play has no opponents.
    - `updates`, `steps`, `moves`: the run's counts. If you play other than through the methods
      below, add your decisions to `steps`, and every move that is made to `moves`.
    """

    Settings: ClassVar[type[models.Settings]] = models.Settings
    unsaved: ClassVar[Collection[str]] = ()

    _cost_exponent = 1  # a game costs about its players to this power

    def __init__(self, settings: models.Settings, inputs: Inputs, group: ProcessGroup) -> None:
        """Only a run makes a learner. Put what you would put here in `setup`."""
        self.settings = settings
        self.device = group.device
        self.encoding = inputs.encoding
        self.reward = inputs.reward
        self.opponents: Sequence[Agent] | None = inputs.against
        self.rng = np.random.default_rng(settings.seed)
        self.updates = 0
        self.steps = 0
        self.moves = 0
        self._inputs = inputs
        self._group = group
        self._variants = variants_of(settings)
        self._padding = Padding.for_tables(every_table(self._variants), self.encoding)
        self._of_the_run = {*vars(self), "_of_the_run", "_parts"}

        torch.default_generator.manual_seed(settings.seed)
        self.policy = self._starting_policy().to(self.device)
        guarded(f"{type(self).__name__}.setup failed", self.setup)
        self._parts = [name for name, one in vars(self).items() if hasattr(one, "load_state_dict")]

    @abstractmethod
    def setup(self) -> None:
        """Make the optimizer, and whatever else `update` needs besides the `policy`."""

    @abstractmethod
    def update(self, remaining: float) -> Figures:
        """Play some games and learn from them. Returns figures to log, such as `{"loss": 0.1}`.

        `remaining` is the part of the budget that is left, which falls from 1 to 0.
        """

    def deal(self, games: int) -> Iterator[Batch]:
        """So many new games, with the run's reward, in a batch for each of its tables.

        Small tables get more of them, so that every size gets about as much time.
        """
        choices: list[list[Rules]] = []
        chances: list[float] = []
        all_shares = sum(variant.share for variant in self._variants)
        for share, by_players in self._variants:
            cheapness = 1 / np.array(list(by_players)) ** self._cost_exponent
            choices += by_players.values()
            chances += list(cheapness / cheapness.sum() * (share / all_shares))
        for tables, count in zip(choices, self.rng.multinomial(games, chances), strict=True):
            if count:
                rules = tables[self.rng.integers(len(tables))] if len(tables) > 1 else tables[0]
                seed = int(self.rng.integers(2**63))
                yield Batch(count, seed=seed, rules=rules, reward=self.reward)

    def collect(self, batch: Batch) -> Trajectories:
        """As the function `collect`, with the run's policy, opponents, seat and team.

        Observations and masks have one shape under all the rules of the run.
        """
        table = self._table_for(batch)
        played = play(policy_of(self.policy, self.encoding), table, batch, self.rng)
        self.steps += len(played)
        self.moves += table.moves
        return replace(
            played,
            observation=self._padding.observations(played.observation),
            action_mask=self._padding.by_action(played.action_mask),
        )

    def playout_summary(self, positions: Batch, playouts: int) -> Tensor:
        """(games, 6): as the function `playout_summary`, whose moves this counts."""
        summary = playout_summary(positions, playouts, self.rng)
        self.moves += playouts * _moves_left_in_round(positions)
        return torch.from_numpy(summary).to(self.device)

    def average_gradients(self, network: nn.Module) -> None:
        """Over the processes that torchrun started. Call it between `backward` and `step`."""
        self._group.average_gradients(network)

    def _table_for(self, batch: Batch) -> TrainingTable:
        return TrainingTable(batch, self.opponents, **self.settings.seating)

    def _starting_policy(self) -> nn.Module:
        tables = every_table(self._variants)
        return starting_policy(self.settings, self._inputs, tables, self._padding)

    def _weights(self) -> tuple[str, dict[str, Tensor]]:
        """The architecture and the arrays of the run's weights file."""
        network = uncompiled(self.policy)
        architecture = "own"
        if type(network) is Mlp and not self.settings.network:
            architecture = "mlp"
        elif type(network) is MoveScorer and not self.settings.network:
            architecture = "gated" if network.gated else "scorer"
        return architecture, network.state_dict()

    def _export(self, out: Path) -> None:  # noqa: B027
        """Write any files of its own. It is called at each checkpoint."""


def attributes_of(learner: Learner) -> dict[str, Any]:
    """Those that a checkpoint keeps."""
    left_out = {*learner._of_the_run, *learner.unsaved}
    return {name: value for name, value in vars(learner).items() if name not in left_out}


def parts_of(learner: Learner) -> dict[str, Any]:
    """Those of them that `setup` made with a state of their own, such as networks."""
    return {name: one for name, one in attributes_of(learner).items() if name in learner._parts}


def _moves_left_in_round(positions: Batch) -> int:
    """In all the games: each call and each card. How often a dog will knock is not known."""
    view = positions.view()
    dealt = np.where(view.dogs, 1, view.hand_size[:, None]).sum(where=view.alive)
    calls = np.count_nonzero(view.trump < 0)
    return int(dealt - np.count_nonzero(view.played) + calls)

"""Self-play with one policy for every seat: play some games, learn from them, and again."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import ClassVar, TypeVar

import torch
from torch import Tensor, nn

from knockout_agents import round_values
from knockout_agents.policy import CompiledScorer
from knockout_env import Batch

from ..networks.policy import Policy
from ..playing.forks import Chooser, ForkedGames
from ..playing.table import TrainingTable
from ..runs.learner import Figures, Learner
from ..runs.settings import SelfPlaySettings
from .soap import Soap

Rows = TypeVar("Rows", bound=tuple[Tensor, ...])  # a named tuple of columns

_round_values = cache(round_values)


class SelfPlay(Learner):
    """With opponents, it learns a best response to them in one seat."""

    settings: SelfPlaySettings
    unsaved: ClassVar[Collection[str]] = ("player", "networks", "entropy_coefficient")

    def setup(self) -> None:
        self.player = Policy(self.policy, self.encoding)
        self.networks = nn.ModuleList([self.policy, *self.other_networks()]).to(self.device)
        self.optimizer: torch.optim.Optimizer
        if self.settings.optimizer == "soap":
            self.optimizer = Soap(self.networks.parameters())
        else:
            self.optimizer = torch.optim.Adam(self.networks.parameters(), eps=1e-5, fused=True)

    def other_networks(self) -> list[nn.Module]:
        return []

    @abstractmethod
    def learn_from(self, batches: Iterable[Batch]) -> Figures:
        """Play these new games, one batch for each table, and improve the policy."""

    def update(self, remaining: float) -> Figures:
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * remaining
        self.entropy_coefficient = self.settings.entropy * (0.1 + 0.9 * remaining)
        return self.learn_from(self.deal(self.settings.games))

    def forked(self, batch: Batch, choose: Chooser) -> ForkedGames:
        table = self._table_for(batch)
        parts = choose, self.rng, self._padding, self._compiled_policy()
        games = ForkedGames(self.player, table, batch, *parts)
        self.steps += games.decisions
        self.moves += table.moves
        return games

    def minibatches(self, tables: list[Rows]) -> Iterator[Rows]:
        """Each takes its share of every table, so that the tables need not be joined first."""
        for _ in range(self.settings.epochs):
            orders = [self._shuffled_rows(table[0]) for table in tables]
            for chosen in zip(*orders, strict=True):
                columns = (
                    [piece.index_select(0, its) for piece, its in zip(column, chosen, strict=True)]
                    for column in zip(*tables, strict=True)
                )
                yield type(tables[0])(*map(torch.cat, columns))

    def descend(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.average_gradients(self.networks)
        nn.utils.clip_grad_norm_(self.policy.parameters(), 1.0)
        self.optimizer.step()

    def _table_for(self, batch: Batch) -> TrainingTable:
        values = _round_values(batch.rules, self.settings.values) if self.reward == "win" else None
        return TrainingTable(batch, self.opponents, values=values, **self.settings.seating)

    def _compiled_policy(self) -> CompiledScorer | None:
        """As it is now. None unless it is one of our move scorers, on one CPU thread."""
        if self.device.type != "cpu" or self.settings.threads > 1:
            return None
        architecture, tensors = self._weights()
        arrays = {name: tensor.numpy() for name, tensor in tensors.items() if architecture != "own"}
        return CompiledScorer.of(architecture, self.settings.encoding, arrays)

    def _shuffled_rows(self, column: Tensor) -> tuple[Tensor, ...]:
        """Those of each minibatch. If there are too few to go round, some are repeated."""
        pieces = self.settings.minibatches
        rows = len(column)
        order = self.rng.permutation(max(rows, pieces) if rows else 0) % max(rows, 1)
        return torch.from_numpy(order).to(column.device).tensor_split(pieces)

"""Games that fork: a move that was not made is played to the episode's end as well.

Both lines have the same deal and common random numbers. Most luck is then in both, and cancels.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from knockout_agents import is_settled
from knockout_agents.policy import CompiledScorer
from knockout_env import Batch, View
from knockout_env.game import Bools, Ints

from ..networks.policy import Policy
from .collector import joined
from .padding import Padding
from .table import Floats, Playthrough, TrainingTable

NOISE_ROWS = 4093  # the games of a batch share them
GAMES_AT_ONCE = 768  # a network's hidden layers then stay in cache

# From the moves made (games,) and the logits (games, actions), which are -inf for illegal moves, a
# weight (games, actions) for each other move. It is 0 for those that are not to be tried.
Chooser = Callable[[Ints, Floats], Floats]


class Forks(NamedTuple):
    """A row for each position in which a game forked, at one kind of table."""

    observation: Tensor
    legal: Tensor
    seat: Tensor
    made: Tensor  # (positions, 1): the move that was made
    weight: Tensor  # (positions, actions), as the `Chooser` gave it
    gain: Tensor  # (positions, actions): each tried move's result, less that of the move made


class ForkedGames:
    """Plays a batch's games, and their forks. `view` has the positions of the `forks`.

    A `compiled` copy of the policy gives the same logits sooner.
    """

    def __init__(
        self,
        policy: Policy,
        table: TrainingTable,
        batch: Batch,
        choose: Chooser,
        rng: np.random.Generator,
        padding: Padding,
        compiled: CompiledScorer | None = None,
    ) -> None:
        self._policy = policy
        self._compiled = compiled
        self._table = table
        self._rng = rng
        self._noise = rng.gumbel(size=(NOISE_ROWS, batch.rules.num_actions)).astype(np.float32)
        self.decisions = 0

        positions, made, weight, result = self._play_games(batch, choose)
        row, other = (np.ascontiguousarray(index) for index in np.nonzero(weight))
        gain = np.zeros(weight.shape, np.float32)
        gain[row, other] = self._play_forks(positions[row], other) - result[row]

        self.view = positions.view()
        tensor = partial(torch.as_tensor, device=policy.device)
        self.forks = Forks(
            observation=padding.observations(policy.observe(self.view)),
            legal=padding.by_action(tensor(self.view.action_mask() == 1)),
            seat=tensor(self.view.seat),
            made=tensor(made[:, None]),
            weight=padding.by_action(tensor(weight)),
            gain=padding.by_action(tensor(gain)),
        )

    def _play_games(self, batch: Batch, choose: Chooser) -> tuple[Batch, Ints, Floats, Floats]:
        """Where they fork: the positions, the moves made, the weights, and the moves' results."""
        games = Playthrough(self._table, batch)
        positions = []
        found = []
        while len(games.batch):
            actions, ours, logits = self._moves(games.batch)
            weight = choose(actions[ours], logits)
            forking = weight.any(axis=1)
            rows = ours[forking]
            positions.append(games.batch[rows])
            account = games.accounts(rows)
            found.append((account, games.earned.flat[account], actions[rows], weight[forking]))
            games.step(actions)
        account, so_far, made, weight = map(np.concatenate, zip(*found, strict=True))
        return joined(positions), made, weight, games.earned.flat[account] - so_far

    def _play_forks(self, batch: Batch, actions: Ints) -> Floats:
        results = np.zeros(len(batch))
        forks = np.arange(len(batch))
        seats = batch.current_player
        while len(batch):
            ended, paid = self._table.step(batch, actions)
            results[forks] += paid[np.arange(len(forks)), seats[forks]]
            batch = batch[~ended]
            forks = forks[~ended]
            actions, _, _ = self._moves(batch)
        return results

    def _moves(self, batch: Batch) -> tuple[Ints, Ints, Floats]:
        """A move in each game, the games in which the policy chose it, and its logits in those."""
        choosing = self._table.learner_on_turn(batch)
        if self._table.by_rounds:
            choosing &= ~is_settled(batch)
        ours = np.flatnonzero(choosing)
        legal = batch.action_mask().view(np.bool_)
        actions = legal.argmax(axis=1)
        logits = np.empty((len(ours), legal.shape[1]), np.float32)
        seeds = batch.seeds
        for start in range(0, len(ours), GAMES_AT_ONCE):
            part = slice(start, start + GAMES_AT_ONCE)
            games = ours[part]
            view = batch.view(games)
            logits[part] = self._logits(view, legal[games])
            actions[games] = (logits[part] + self._common_noise(seeds[games], view)).argmax(axis=1)
        if np.isnan(logits).any():
            raise FloatingPointError("the policy's logits are NaN")
        self.decisions += len(ours)
        self._table.ask_opponents(batch, actions, self._rng)
        return actions, ours, logits

    def _logits(self, view: View, legal: Bools) -> Floats:
        """(games, actions): -inf for an illegal move."""
        if self._compiled:
            return self._compiled.scores(view).logits
        return np.where(legal, self._policy.logits(view).cpu().numpy(), np.float32(-np.inf))

    def _common_noise(self, seeds: Ints, view: View) -> Floats:
        """A seat's noise depends on the game, the round and the trick, so both lines share it."""
        moment = (view.round * 8 + view.seat) * 16 + view.tricks.sum(axis=1)
        return np.asarray(self._noise.take(seeds % NOISE_ROWS + moment, axis=0, mode="wrap"))

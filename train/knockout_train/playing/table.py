"""Who sits where in training, and what each seat is paid.

With the reward "win", an episode is one seat's decisions in one round, and it is paid its chance to
win the game as the round ends. With any other, an episode is the whole game. Forced moves are made
without asking anyone.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from knockout_agents import round_values, step_round
from knockout_env import Agent, Batch
from knockout_env.agent import ask_seated
from knockout_env.envs import Opponents, Seating
from knockout_env.game import Bools, Ints, moves_made

Floats = NDArray[np.floating]


class _Seating(Seating):
    def drawn_seats(self, seeds: Ints) -> Ints:
        """Not the envs' draw, since a seed's trained weights depend on this one."""
        return seeds % self.rules.num_players


class TrainingTable:
    """The rules and the reward are the batch's."""

    def __init__(
        self,
        batch: Batch,
        against: Opponents | None = None,
        seat: int | None = 0,
        team: Sequence[int] | None = None,
        values: NDArray[np.float64] | None = None,
    ) -> None:
        rules = batch.rules
        self.moves = 0  # all that `step` has made, the forced ones too
        self.by_rounds = batch.reward == "win"
        if values is not None and not self.by_rounds:
            raise ValueError('values stand in for the reward "win", and this batch has another')
        self._values = round_values(rules) if values is None and self.by_rounds else values
        self._seating = _Seating(rules, seat, team)
        self._opponents: dict[int, Agent] = {}
        if against is not None:
            self._opponents, self._lineup = self._seating.lineup(against)
        elif self._seating.seat != 0:
            raise ValueError("the policy has every seat unless it plays `against` others")

    def in_play(self, batch: Batch) -> Bools:
        """(games,): where the learner has more to decide, or more to earn."""
        if not self._opponents:
            return ~batch.done
        alive = batch.alive if self.by_rounds else self._seating.for_team(batch.alive)
        learner = self._seating.learner(batch.seeds)
        return np.asarray(~batch.done & alive[np.arange(len(batch)), learner])

    def learner_on_turn(self, batch: Batch) -> Bools:
        if not self._opponents:
            return np.ones(len(batch), np.bool_)
        return np.asarray(batch.current_player == self._seating.learner(batch.seeds))

    def ask_opponents(self, batch: Batch, actions: Ints, rng: np.random.Generator) -> None:
        """Fill in `actions` (games,) where it is their turn."""
        if self._opponents:
            seated = self._lineup[self._seating.places(batch.seeds)]
            theirs = ~self.learner_on_turn(batch)
            agents = {key: (agent, rng) for key, agent in self._opponents.items()}
            actions[theirs] = ask_seated(batch, agents, seated, theirs)[theirs]

    def step(self, batch: Batch, actions: Ints) -> tuple[Bools, Floats]:
        """Returns where the episode has ended (games,), and each seat's pay (games, players)."""
        if self.by_rounds:
            before = moves_made(batch)
            ended, chances = step_round(batch, actions, self._values)
            self.moves += int((moves_made(batch) - before).sum())
            return ended, self._seating.for_team(chances)
        ended = np.zeros(len(batch), np.bool_)
        paid = np.zeros(batch.alive.shape)
        moving = ~ended
        while moving.any():
            rewards, done = batch.step(actions, moving)
            self.moves += int(moving.sum())
            paid += rewards
            ended |= done | ~self.in_play(batch)
            mask = batch.action_mask()
            actions = mask.argmax(axis=1)
            moving = ~ended & (mask.sum(axis=1) == 1)
        return ended, self._seating.for_team(paid)


class Playthrough:
    """A copy of a batch, from which each game drops as it ends, and what its seats have earned."""

    def __init__(self, table: TrainingTable, batch: Batch) -> None:
        rules = batch.rules
        self.earned = np.zeros((len(batch), rules.hand_size + 1, rules.num_players))  # by episode
        self.games = np.flatnonzero(table.in_play(batch))
        self.batch = batch[self.games]
        self._table = table
        self._episodes = np.zeros(len(self.games), np.int64)

    def accounts(self, rows: Ints | Bools) -> Ints:
        """(rows,): where `earned.flat` counts the pay of the seat on turn, for this episode."""
        parts = self.games[rows], self._episodes[rows], self.batch.current_player[rows]
        return np.asarray(np.ravel_multi_index(parts, self.earned.shape))

    def step(self, actions: Ints) -> None:
        ended, paid = self._table.step(self.batch, actions)
        self.earned[self.games, self._episodes] += paid
        going = self._table.in_play(self.batch) if self._table.by_rounds else ~ended
        self.batch = self.batch[going]
        self.games = self.games[going]
        self._episodes = (self._episodes + ended)[going]

"""Policy extraction: asking an agent what it would do everywhere, and checking its answers."""

from collections.abc import Iterator

import numpy as np

from knockout_env import Agent, View
from knockout_env.agent import ask, guarded, has_probabilities, probabilities_of
from knockout_env.game import Floats, Ints
from knockout_env.util import working_time

from ..bots.randomness import generator_states
from .positions import Positions
from .realization import blank_plan
from .tree import Level

STATES_AT_ONCE = 4096
ASKED_AGAIN = 512  # states of each level, at most
ASKED_AFTER_OTHER_PASTS = 4096  # at least
TOLERANCE = 1e-4  # above the rounding errors of a network in float32
SIGMAS = 7

UNDECLARED = (
    "{} uses randomness but has no probabilities(view), so the figure is for one draw of its "
    "moves, and tends to be too high"
)
UNSTEADY = "{} gives different probabilities(view) for the same position"
MISDECLARED = "{} does not make its moves as often as its probabilities(view) says"
REMEMBERS = "the play of {} depends on earlier rounds, so the figure is for its play after one past"


class OutOfTime(Exception):
    """The budget is spent."""


def realization_plan(positions: Positions, seats: list["PolicyExtraction"]) -> Floats:
    """Every seat's plan. An agent is not asked about a state that its own play never reaches."""
    plan = blank_plan(positions.tree)
    for level in positions.tree.levels:
        reach = plan[level.parent]
        if len(states := np.flatnonzero(reach)):
            chances = seats[positions.seat(level)].probabilities(positions, level, states)
            chances *= level.copies.take(states, 1)
            level.of(plan)[:, states] = chances * (reach[states] / chances.sum(axis=0))
    return plan


def in_chunks(states: Ints) -> Iterator[slice]:
    return (slice(start, start + STATES_AT_ONCE) for start in range(0, len(states), STATES_AT_ONCE))


class PolicyExtraction:
    """`caveat` holds the first reason found why the answers are not all there is to the agent."""

    def __init__(self, agent: Agent, name: str, deadline: float) -> None:
        self._agent = agent
        self._name = name
        self._deadline = deadline
        self._rng, self._sampler = np.random.default_rng(0).spawn(2)
        self.caveat: str | None = None

    @property
    def _declares(self) -> bool:
        """Asked each time, since a mixture withdraws its claim if it sees a member draw."""
        return has_probabilities(self._agent)

    def probabilities(self, positions: Positions, level: Level, states: Ints) -> Floats:
        """(choices, states): how often the agent makes each of the level's moves."""
        declared = self._declares
        before = generator_states(self._rng)
        given = self._ask(positions, level, states)
        if not self.caveat:
            drew = not self._declares and (declared or generator_states(self._rng) != before)
            doubt = UNDECLARED if drew else self._doubt(positions, level, states, given)
            self.caveat = doubt and doubt.format(self._name)
        return given

    def answers(self, view: View) -> Floats:
        """(games, actions)"""
        return guarded(f"{self._name} failed", probabilities_of, self._agent, view, self._rng)

    def _ask(
        self, positions: Positions, level: Level, states: Ints, pasts: Ints | None = None
    ) -> Floats:
        given = np.empty((len(level.actions), len(states)))
        for some in in_chunks(states):
            if working_time() > self._deadline:
                raise OutOfTime
            view = positions.view(level, states[some], None if pasts is None else pasts[some])
            actions = positions.actions(level, states[some])
            given[:, some] = self.answers(view)[np.arange(len(view)), actions]
        return given

    def _doubt(self, positions: Positions, level: Level, states: Ints, given: Floats) -> str | None:
        def differs(sample: Ints, pasts: Ints | None = None) -> bool:
            again = self._ask(positions, level, states[sample], pasts)
            return bool(np.abs(again - given[:, sample]).max() > TOLERANCE)

        sample = self._sampler.choice(len(states), min(len(states), ASKED_AGAIN), replace=False)
        if differs(sample):
            return UNSTEADY if self._declares else UNDECLARED
        if self._declares and not self._acts_as_declared(positions.view(level, states[sample])):
            return MISDECLARED
        if positions.pasts:
            sample = np.arange(max(len(states), ASKED_AFTER_OTHER_PASTS)) % len(states)
            if differs(sample, self._sampler.integers(len(positions.pasts.log), size=len(sample))):
                return REMEMBERS
        return None

    def _acts_as_declared(self, view: View) -> bool:
        """Catches, say, a subclass that replaces `act` and inherits `probabilities`.

        Each move must be possible, and two draws must agree about as often as they should.
        """
        declared = self.answers(view)
        failure = f"{self._name} failed"
        draws = [guarded(failure, ask, self._agent, view, self._rng) for _ in range(2)]
        agree = np.minimum((declared**2).sum(axis=1), 1)
        surplus = np.count_nonzero(draws[0] == draws[1]) - agree.sum()
        # One is added to the variance, since a count of rare events is far from normal.
        likely = abs(surplus) < SIGMAS * np.sqrt(agree @ (1 - agree) + 1)
        return bool(likely and declared[np.arange(len(view)), draws].all())

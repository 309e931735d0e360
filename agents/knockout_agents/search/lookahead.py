"""A search that is handed its parts: a policy for the rollouts, beliefs, and round values.

It is one step of policy improvement by determinization: the moves are tried in worlds that fit
the beliefs, and the policy's own move stands unless another does better in the same worlds.
This is the single-agent search of Lerer et al., "Improving Policies via Search in Cooperative
Partially Observable Games" (AAAI 2020). Ours samples its beliefs afresh for each move, stops its
rollouts at the round's end, and drops hopeless moves early.
"""

from typing import Any

import numpy as np

from knockout_env import Agent, Batch, Rules, View, load_agent
from knockout_env.agent import ask, close, ready_agent
from knockout_env.game import Bools, Floats, Ints, check_rng
from knockout_env.util import StrPath, number, stored, whole_number

from ..bots.built_in import BuiltInAgent
from .beliefs import Belief, BeliefFunction, believed_worlds, in_groups
from .leaf_evaluation import ValueFunction, Values, play_rounds
from .values import checked_table, table_or_function

MAX_WORLDS = 10**5

FIRST_HEAT = 40  # worlds; after each heat hopeless moves are dropped, and the next is twice as long
HOPE = 1.2  # standard errors by which a move may trail, and stay in
KEEP = 1 / 16  # of the worlds, whatever the rivals have done


@stored(
    policy="_policy",
    rollouts="_rollouts",
    beliefs="_beliefs",
    values="_values",
    worlds="_worlds",
    caution="_caution",
)
class LookaheadAgent(BuiltInAgent):
    """Improves on `policy`. It, or else `rollouts`, plays every seat to the round's end.

    `beliefs` is the agent that rivals are taken to play like, or a function `(view, worlds)` that
    gives weights as `weigh_worlds` does. With None, all worlds that fit are alike.
    `values` is a table from `round_values`, or a function from a `Batch` whose next round has just
    been dealt to each seat's chance to win (games, players).

    Each move is tried in up to `worlds` worlds, and replaces the policy's if it leads by `caution`
    standard errors.
    """

    preferences_are = "chance to win the game"

    def __init__(
        self,
        policy: StrPath | Agent,
        beliefs: StrPath | Agent | BeliefFunction | None = None,
        values: Values | ValueFunction | None = None,
        worlds: int = 500,
        *,
        rollouts: StrPath | Agent | None = None,
        caution: float = 0.5,
    ) -> None:
        self._worlds = whole_number("worlds", worlds, 1, MAX_WORLDS)
        self._values = values if values is None or callable(values) else checked_table(values)
        self._caution = number("caution", caution, 0, 100)
        self._policy = load_agent(policy)
        self._rollouts = self._policy if rollouts is None else load_agent(rollouts)
        given: Any = beliefs
        is_agent = not (given is None or callable(given)) or hasattr(given, "act")
        self._beliefs: Agent | BeliefFunction | None = load_agent(given) if is_agent else given

    @property
    def chances_assume(self) -> str:
        future = "everyone plays as the adviser would from here on"
        if self._beliefs is None:
            return f"{future}. The rivals' hands are guessed from their voids alone"
        return f"{future}. The rivals' hands are guessed from how they have played this round"

    def prepare(self, rules: Rules) -> None:
        for part in self._agents():
            ready_agent(part, rules)
        super().prepare(rules)

    def close(self) -> None:
        for part in self._agents():
            close(part)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        mask = view.action_mask()
        actions = mask.argmax(axis=1)
        undecided = mask.sum(axis=1) > 1
        if undecided.any():
            actions[undecided] = self._choose(view[undecided], rng)
        return np.asarray(actions)

    def chances(self, view: View, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Two arrays (games, actions): the chance to survive the round, and to win the game."""
        survive, win = np.zeros((2, len(view), view.rules.num_actions))
        values = table_or_function(self._values, view.rules)
        for games in in_groups(view, self._worlds):
            belief = self._believe(view[games], rng)
            moves = view[games].action_mask().view(np.bool_)[belief.game]
            results = try_moves(belief.worlds, moves, self._rollouts, values, rng)
            survive[games] = means(belief, results > 0)
            win[games] = means(belief, results)
        return survive, win

    def preferences(self, view: View, rng: np.random.Generator) -> Floats:
        """(games, actions): the estimated chance to win after each action."""
        return self.chances(view, rng)[1]

    def _agents(self) -> list[Agent]:
        parts = self._policy, self._rollouts, self._beliefs
        return list({id(part): part for part in parts if isinstance(part, Agent)}.values())

    def _believe(self, view: View, rng: np.random.Generator) -> Belief:
        return believed_worlds(view, self._worlds, self._beliefs, rng, KEEP * self._worlds)

    def _choose(self, view: View, rng: np.random.Generator) -> Ints:
        moves = ask(self._policy, view, check_rng(rng)).copy()
        values = table_or_function(self._values, view.rules)
        for games in in_groups(view, self._worlds):
            some = view[games]
            moves[games] = self._race(self._believe(some, rng), some, moves[games], values, rng)
        return moves

    def _race(
        self,
        belief: Belief,
        view: View,
        own: Ints,
        values: Values | ValueFunction,
        rng: np.random.Generator,
    ) -> Ints:
        """The best move in each game. Most worlds go to the moves that are close."""
        racing = view.action_mask().view(np.bool_)
        racing[np.arange(len(view)), own] = False
        place = np.arange(len(belief.game)) - np.searchsorted(belief.game, belief.game)
        heats = np.frexp(place // FIRST_HEAT)[1]
        gains = np.zeros((len(place), racing.shape[1]))
        for heat in range(heats.max() + 1):
            moves = racing[belief.game] & (heats == heat)[:, None]
            tried = np.flatnonzero(moves.any(axis=1))
            usual = tried, own[belief.game[tried]]
            moves[usual] = True
            results = try_moves(belief.worlds, moves, self._rollouts, values, rng)
            gains[tried] = results[tried] - results[usual][:, None]

            so_far = belief._replace(weight=np.where(heats <= heat, belief.weight, 0))
            mean = means(so_far, gains)
            squares = so_far._replace(weight=so_far.weight**2)
            error = np.sqrt(_sums(squares, (gains - mean[belief.game]) ** 2)) / _sums(so_far, 1)
            sure = np.where(racing, mean - self._caution * error, 0)
            racing &= mean + HOPE * error > sure.max(axis=1, keepdims=True) - 1e-12
            racing &= (error > 0) | (mean > 0) | (heat == 0)  # the same as the policy's move
            if not racing.any():
                break
        return np.where(sure.max(axis=1) > 0, sure.argmax(axis=1), own)


def try_moves(
    worlds: Batch,
    moves: Bools,
    policy: Agent,
    values: Values | ValueFunction,
    rng: np.random.Generator,
) -> Floats:
    """(worlds, actions): the mover's chance to win after each of the `moves`, and 0 elsewhere."""
    world, action = np.nonzero(moves)
    trials = worlds[world]
    movers = np.arange(len(world)), trials.current_player
    results = np.zeros(moves.shape)
    results[world, action] = play_rounds(trials, policy, rng, values, action.copy())[movers]
    return results


def means(belief: Belief, results: Floats | Bools) -> Floats:
    """(worlds, columns) -> (games, columns)"""
    return _sums(belief, results) / _sums(belief, 1)


def _sums(belief: Belief, results: Floats | Bools | int) -> Floats:
    firsts = np.flatnonzero(np.diff(belief.game, prepend=-1))
    return np.add.reduceat(belief.weight[:, None] * results, firsts)

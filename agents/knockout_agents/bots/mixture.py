"""A mixed strategy: one member plays a seat for a whole game, or a whole round.

No draw is stored. Before each move a member is drawn afresh, in proportion to its weight times its
chance to have made the seat's moves so far. That gives every line of play the same chance as one
draw at the start would (Kuhn's theorem), and keeps the mixture a function of the view.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from knockout_env import Agent, Batch, Rules, View, load_agent
from knockout_env.agent import (
    agreed_time_limit,
    ask,
    close,
    has_probabilities,
    is_compiled,
    is_quick,
    moves_singly,
    probabilities_of,
    ready_agent,
)
from knockout_env.core import action_of, count, draw
from knockout_env.core import layout as at
from knockout_env.game import Floats, Ints, check_rng
from knockout_env.game.rows import log_of, rows_of
from knockout_env.util import StrPath, is_list, one_of, show, stored

from .built_in import BuiltInAgent

UNUSED = np.random.default_rng(0)  # a fixed bot draws nothing


@stored(opaque="_opaque")
class Mixture(BuiltInAgent):
    """Draws one of the `agents` for each seat, `per` "game" or "round", by their `weights`.

    That needs each member's `probabilities`, which our fixed bots can do without. If one lacks
    them, the draw is a hash of what the seat knew at its first turn. Only the member that is drawn
    is then asked, and the mixture has no `probabilities` either.
    """

    _opaque: bool | None = None  # a pickle of 2.0 may say that it hashes, and then plays on so

    def __init__(
        self, agents: Sequence[StrPath | Agent], weights: ArrayLike | None = None, per: str = "game"
    ) -> None:
        if not is_list(agents) or not len(agents):
            raise ValueError(f"agents must be a list of one or more agents, not {show(agents)}")
        self.weights = _checked_weights(weights, len(agents))
        self.per = one_of("per", per, ("game", "round"))
        self.agents = [load_agent(agent) for agent in agents]

    @property
    def _hashes(self) -> bool:
        if self._opaque is not None:
            return self._opaque
        drawn = compress(self.agents, self.weights)
        return not all(has_probabilities(agent) or is_compiled(agent) for agent in drawn)

    @property
    def speed(self) -> str | None:
        if any(map(moves_singly, self.agents)):
            return "single"
        return "batched" if all(map(is_quick, self.agents)) else None

    @property
    def probabilities(self) -> Callable[[View], Floats]:
        """`probabilities(view)` gives (games, actions): how often `act` makes each move."""
        if self._hashes:
            raise AttributeError("a member has no probabilities(view)")
        return self._probabilities

    def prepare(self, rules: Rules) -> None:
        for agent in self.agents:
            ready_agent(agent, rules)
        games = Batch(2, seed=0, rules=rules)
        rng = np.random.default_rng(0)
        for _ in range(rules.num_players + 1):  # until there is a past, so that recalling compiles
            games.step(games.random_actions(rng))
        games.view().past()

    def limit_time(self, seconds: float | None) -> float:
        """Pass the scorer's limit on to the members, and wait for the slowest."""
        return max(agreed_time_limit(agent, seconds) for agent in self.agents)

    def close(self) -> None:
        for agent in self.agents:
            close(agent)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        actions = view.action_mask().argmax(axis=1)
        games = _undecided(view)
        view = view[games]
        marks = check_rng(rng).random(len(games))
        if self._hashes:
            weights = np.tile(self.weights, (len(view), 1))
            marks = self._hashed(view)
        else:
            weights = self._posterior(view)
        running = weights.cumsum(axis=1)
        members = (running > marks[:, None] * running[:, -1:]).argmax(axis=1)
        for member in np.unique(members):
            its = members == member
            actions[games[its]] = ask(self.agents[member], view[its], rng)
        return np.asarray(actions)

    def _probabilities(self, view: View) -> Floats:
        mixed = view.action_mask().astype(float)
        games = _undecided(view)
        mixed[games] = 0
        for agent, weights in zip(self.agents, self._posterior(view[games]).T, strict=True):
            if len(its := games[weights > 0]):
                mixed[its] += weights[weights > 0, None] * probabilities_of(
                    agent, view[its], UNUSED
                )
        return mixed

    def _posterior(self, view: View) -> Floats:
        """(games, members): the chance that each is the one that has been playing.

        After moves that no member makes, as in a search, those that explain the most are left.
        """
        earlier, game = self._turns_since_the_draw(view)
        chosen = _undecided(earlier)
        earlier = earlier[chosen]
        game = game[chosen]
        made = action_of(log_of(view)[game, rows_of(earlier)[:, at.MOVES]])
        members = np.flatnonzero(self.weights)
        logs, misses = np.zeros((2, len(view), len(members)))
        for n, member in enumerate(members if len(game) and len(members) > 1 else []):
            chances = probabilities_of(self.agents[member], earlier, UNUSED)
            chance = chances[np.arange(len(game)), made]
            logs[:, n] = np.bincount(game, np.log(np.where(chance > 0, chance, 1)), len(view))
            misses[:, n] = np.bincount(game, chance == 0, len(view))
        logs[misses > misses.min(axis=1, keepdims=True)] = -np.inf
        weights = np.tile(self.weights, (len(view), 1))
        weights[:, members] *= np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _turns_since_the_draw(self, view: View) -> tuple[View, Ints]:
        earlier, game = view.past()
        if self.per == "game":
            return earlier, game
        recent = earlier.round == view.round[game]
        return earlier[recent], game[recent]

    def _hashed(self, view: View) -> Floats:
        """(games,): from 0 up to 1, and the same at all of a seat's turns since the draw."""
        earlier, game = self._turns_since_the_draw(view)
        keys = _keys(view)
        games, first = np.unique(game, return_index=True)
        keys[games] = _keys(earlier[first])
        return np.asarray((keys >> 10) / 2.0**53)


def _keys(view: View) -> Ints:
    rows = rows_of(view)
    history = view.history.astype(np.int64)
    public = np.bitwise_xor.reduce(draw(history + 1, np.arange(history.shape[1])), axis=1)
    hand = rows[np.arange(len(view)), at.HAND + view.seat]
    return np.asarray(draw(draw(draw(public, hand), rows[:, at.FIRST_TURNED_UP]), view.seat))


def _undecided(view: View) -> Ints:
    return np.flatnonzero(count(rows_of(view)[:, at.LEGAL]) > 1)


def _checked_weights(given: ArrayLike | None, members: int) -> Floats:
    with suppress(TypeError, ValueError):
        weights = np.ones(members) if given is None else np.array(given, float)
        if weights.shape == (members,) and weights.min() >= 0 and 0 < weights.sum() < np.inf:
            return np.asarray(weights / weights.sum())
    raise ValueError(
        f"weights must be {members} numbers, one for each agent, none negative and not all 0, "
        f"not {show(given)}"
    )

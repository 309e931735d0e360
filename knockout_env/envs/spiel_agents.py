"""Seating OpenSpiel's bots and policies.

They expect a whole state. Each is given one that fits its view, with the hidden cards drawn at
random, so even a bot that looks at them learns nothing.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyspiel  # type: ignore[import-not-found]
from numpy.typing import NDArray

from ..game.explicit import script_behind
from ..game.rules import Rules
from ..game.view import Ints, View
from ..util.checks import show
from ..util.pickling import stored
from .spiel_game import WhistGame, WhistState, parameters_of, state_after

TABULAR = pyspiel.Policy, pyspiel.TabularPolicy, pyspiel.PartialTabularPolicy  # from C++


@stored(bot="_bot", game="_game")
class OpenSpielBot:
    """An agent from an OpenSpiel bot, or from a function `(game, seat, seed)` that makes one.

    Give the function if the bot is tied to a seat or cannot be pickled. The bot is asked about many
    games in turn, by `step` alone, so it must not need to be told of earlier moves. `game` is
    the one that it was made for, which matters if that has `recall="round"`.
    """

    _game: str | None = None

    def __init__(
        self,
        bot: pyspiel.Bot | Callable[[WhistGame, int, int], pyspiel.Bot],
        game: WhistGame | None = None,
    ) -> None:
        if hasattr(bot, "action_probabilities") or not (hasattr(bot, "step") or callable(bot)):
            raise ValueError(
                f"{show(bot)} is not an OpenSpiel bot, nor a function (game, seat, seed) that "
                "makes one; for a policy, use OpenSpielPolicy"
            )
        self._bot = bot
        self._game = _name_of(game)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        game = _game_for(view.rules, self._game, "bot")

        @cache
        def bot_for(seat: int) -> Any:
            if hasattr(self._bot, "step"):
                return self._bot
            return self._bot(game, seat, int(rng.integers(2**31)))

        actions = view.action_mask().argmax(axis=1)
        for index, state in _choices(game, view, rng):
            actions[index] = bot_for(state.current_player()).step(state)
        return np.asarray(actions)


@stored(policy="_policy", game="_game")
class OpenSpielPolicy:
    """An agent from an OpenSpiel policy, which is anything with `action_probabilities(state)`.

    `game` is the one that it was made for. A policy from C++ does not know that itself, so without
    it such a policy must have met every state that it is asked about.
    """

    _game: str | None = None

    def __init__(self, policy: Any, game: WhistGame | None = None) -> None:
        if not hasattr(policy, "action_probabilities"):
            raise ValueError(f"{show(policy)} is not an OpenSpiel policy; a bot needs OpenSpielBot")
        self._policy = policy
        self._game = _name_of(game)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        with np.errstate(divide="ignore"):
            logits = np.log(self.probabilities(view))
        return np.asarray((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))

    def probabilities(self, view: View) -> NDArray[np.float64]:
        """(games, actions): how often `act` makes each move."""
        # A tabular policy plays at random in the states that it has not met, and says nothing.
        own = self._game or getattr(self._policy, "game", None)
        game = _game_for(view.rules, None if own is None else str(own), "policy")
        mask = view.action_mask()
        chances = mask.astype(float)
        for index, state in _choices(game, view, np.random.default_rng(0)):
            if own is None and type(self._policy) in TABULAR and not _has_met(self._policy, state):
                raise ValueError(
                    f"this policy has not met a state of {game}, so it may be for another game; "
                    "say which it is for, as in OpenSpielPolicy(policy, game)"
                )
            given = self._policy.action_probabilities(state)
            row = np.zeros(mask.shape[1])
            row[list(given)] = list(given.values())
            row *= mask[index]
            if not (row.min() >= 0 and 0 < row.sum() < np.inf):
                raise ValueError(f"the policy gives no legal move a probability: {show(given)}")
            chances[index] = row / row.sum()
        return chances


def _has_met(policy: pyspiel.Policy, state: WhistState) -> bool:
    """Asked by the information state alone, a table cannot fall back on the legal actions."""
    try:
        return bool(policy.action_probabilities(state.information_state_string()))
    except pyspiel.SpielError:
        return False


def _name_of(game: WhistGame | None) -> str | None:
    if not isinstance(game, WhistGame | None):
        raise ValueError(f"game must come from pyspiel.load_game(), not be {show(game)}")
    return None if game is None else str(game)


@cache
def _game_for(rules: Rules, own: str | None, owner: str) -> WhistGame:
    """The one named `own`, if there is one, which must have these rules."""
    usual = WhistGame(parameters_of(rules))
    game: WhistGame = usual if own is None else pyspiel.load_game(own)
    if not isinstance(game, WhistGame) or game.rules != rules:
        raise ValueError(f"this {owner} is for {own}, not {usual}")
    return game


def _choices(
    game: WhistGame, view: View, rng: np.random.Generator
) -> Iterator[tuple[int, WhistState]]:
    """A state for each game in which the move is not forced."""
    for index in np.flatnonzero(view.action_mask().sum(axis=1) > 1).tolist():
        yield index, state_after(game, script_behind(view, index, rng.random))

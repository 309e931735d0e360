"""The game, its states and its observers, as OpenSpiel wants them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyspiel  # type: ignore[import-not-found]

from ..core import CALL, DECK, KNOCK, MAX_SEATS, action_of, longest_game, seat_of
from ..encodings.flat import FEATURES, LAYOUT
from ..game.explicit import Due, ExplicitGame
from ..game.hidden import Sampler
from ..game.notation import NAMES
from ..game.rules import Rules, rules_from
from ..util.checks import one_of

USUAL_HAND = -1  # seven cards, or as many as a short deck covers


def parameters_of(rules: Rules) -> dict[str, object]:
    parameters = dict(vars(rules))
    return {"players": parameters.pop("num_players"), **parameters}


GAME_TYPE = pyspiel.GameType(
    short_name="knockout_whist",
    long_name="Knock-Out Whist",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_SEATS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=parameters_of(Rules()) | {"hand_size": USUAL_HAND, "recall": "game"},
)


class WhistGame(pyspiel.Game):  # type: ignore[misc]
    """Its parameters are `players`, the house rules and `recall`. Actions have their usual ids.

    An information state recalls the whole "game", or with `recall="round"` the present round alone.
    """

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        options = {"num_players" if k == "players" else k: v for k, v in parameters.items()}
        if options.get("hand_size") == USUAL_HAND:
            del options["hand_size"]
        recall = one_of("recall", options.pop("recall", "game"), ("game", "round"))
        rules = rules_from(options)
        info = pyspiel.GameInfo(
            num_distinct_actions=rules.num_actions,
            max_chance_outcomes=DECK,
            num_players=rules.num_players,
            min_utility=-1 / (rules.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=longest_game(rules.num_players, rules.hand_size),
        )
        # Solvers save a game by its name, so the default adds nothing to that.
        unusual = {} if recall == "game" else {"recall": recall}
        super().__init__(GAME_TYPE, info, parameters_of(rules) | unusual)
        self.rules = rules
        self.recall = recall

    def __reduce__(self) -> tuple[object, ...]:
        return WhistGame, (self.get_parameters(),)

    def new_initial_state(self) -> "WhistState":
        return WhistState(self)

    def max_chance_nodes_in_history(self) -> int:
        """A dealer or a cut for each round, every card that is played, and one turned up."""
        return longest_game(self.rules.num_players, self.rules.hand_size) + 1

    def make_py_observer(self, kind: Any = None, parameters: object = None) -> "Observer | None":
        """None, as OpenSpiel asks, for any kind but what is public with one player's hand."""
        if not isinstance(kind, pyspiel.IIGObservationType):  # with no kind, parameters come first
            parameters = kind or parameters
            kind = pyspiel.IIGObservationType(perfect_recall=False)
        if parameters:
            raise ValueError(f"observers take no parameters, not {parameters}")
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        return Observer(self.rules, self.recall if kind.perfect_recall else None)


class WhistState(pyspiel.State):  # type: ignore[misc]
    """A chance outcome is a seat, for the first dealer and each caller, or else a card."""

    _explicit: ExplicitGame | None = None

    @property
    def _played(self) -> ExplicitGame:
        """A pickle keeps only OpenSpiel's history, from which the game is played again."""
        if (game := self._explicit) is None:
            game = self._explicit = ExplicitGame(self.get_game().rules)
            for action in self.history():
                game.play(action)
        return game

    def __str__(self) -> str:
        return str(self._played)

    def current_player(self) -> int:
        if self._played.due is Due.MOVE:
            return self._played.turn
        return int(pyspiel.PlayerId.TERMINAL if self.is_terminal() else pyspiel.PlayerId.CHANCE)

    def is_terminal(self) -> bool:
        return self._played.due is Due.NOTHING

    def returns(self) -> list[float]:
        return self._played.returns()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        outcomes = self._played.options()
        return [(outcome, 1 / len(outcomes)) for outcome in outcomes]

    def resample_from_infostate(self, player: int, sampler: Sampler) -> "WhistState":
        """A state that the player cannot tell from this one. Each is as likely."""
        script = self._played.script_for(player, sampler)
        return state_after(self.get_game(), script[: self.move_number()])

    def _legal_actions(self, player: int) -> list[int]:
        return self._played.options()

    def _apply_action(self, action: int) -> None:
        self._played.play(action)

    def _action_to_string(self, player: int, action: int) -> str:
        if player != pyspiel.PlayerId.CHANCE:
            return NAMES[action]
        is_seat = self._played.due in (Due.DEALER, Due.CALLER)
        return f"{self._played.due.value} {action if is_seat else NAMES[action]}"


def state_after(game: WhistGame, script: Iterable[int]) -> WhistState:
    state = WhistState(game)
    for action in script:
        state.apply_action(action)
    return state


class Observer:
    """The flat observation; and with any `recall` also the seat and the past, one-hot."""

    def __init__(self, rules: Rules, recall: str | None) -> None:
        self._recall = recall
        shapes: dict[str, tuple[int, ...]] = {"observation": (FEATURES,)}
        if recall:
            shapes["seat"] = (rules.num_players,)
            moves = 1 + rules.num_players * rules.hand_size
            if recall == "game":
                shapes["first_turned_up"] = (DECK,)
                moves = longest_game(rules.num_players, rules.hand_size)
            shapes["history"] = moves, rules.num_actions
            shapes["history_seats"] = moves, rules.num_players
        stops = np.cumsum([np.prod(shape) for shape in shapes.values()])
        self.tensor = np.zeros(stops[-1], np.float32)
        parts = zip(shapes.items(), np.split(self.tensor, stops[:-1]), strict=True)
        self.dict = {name: part.reshape(shape) for (name, shape), part in parts}

    def set_from(self, state: WhistState, player: int) -> None:
        played = state._played
        self.tensor.fill(0)
        self.dict["observation"][:] = played.observe(player)
        if self._recall == "game":
            self.dict["first_turned_up"][played.first_turned_up] = 1
        if self._recall:
            log = np.array(played.log if self._recall == "game" else _this_round(played), np.int64)
            self.dict["seat"][player] = 1
            self.dict["history"][np.arange(len(log)), action_of(log)] = 1
            self.dict["history_seats"][np.arange(len(log)), seat_of(log)] = 1

    def string_from(self, state: WhistState, player: int) -> str:
        played = state._played
        if self._recall == "game":
            return played.known_to(player)
        if self._recall is None:
            return played.seen_by(player)
        moves = (f"{seat_of(made)}:{NAMES[action_of(made)]}" for made in _this_round(played))
        return " ".join([f"{played.seen_by(player)}\nmoves", *moves])


def _this_round(played: ExplicitGame) -> Sequence[int]:
    """The end of the log, from the call on. Round 1 has no call."""
    if not played.observe(0)[LAYOUT["trump"]].any():
        return []
    calls = (n for n, made in enumerate(played.log) if CALL <= action_of(made) < KNOCK)
    return played.log[max(calls, default=0) :]

"""The PettingZoo environment, in which agents take turns."""

import copy
import itertools
from typing import ClassVar, Self, Unpack

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv

from ..core import DECK, MAX_SEATS, fresh_seed, next_seed
from ..encodings import AnyEncoding, checked_encoding, space_of
from ..encodings.base import Observations
from ..game.actions import POLICIES, IllegalActionError, as_action, warn_of_forfeit
from ..game.batch import BACKENDS, choose_backend
from ..game.codecs import COMPILED
from ..game.events import Reward, checked_reward
from ..game.position import game_at, position_in
from ..game.record import Record, Written, games_at, record_of
from ..game.rules import HouseRules, Rules, rules_from
from ..game.single import GAME, Game, default_names
from ..game.view import View
from ..render.screen import METADATA, SCREEN, Screen
from ..util.checks import one_of, valid_seed
from ..util.pickling import stored
from .spaces import Actions, mask_box, observation_box

Observation = dict[str, Observations]
Info = dict[str, int | bool]

PLAIN_INTEGERS = (np.int64, int)  # these can skip the slower check of an action's type
INFO_KEYS = 2

# A few games are over sooner in plain Python than Numba could be loaded, let alone compile.
GAMES_BEFORE_COMPILING = 100
_resets = itertools.count()  # in this process


@stored(
    game=("_game", GAME),
    screen=("_screen", SCREEN),
    compiled=("_compiled", COMPILED),
    may_compile="_may_compile",
    encoding="_encoding",
    reward="_reward",
    leave_early="_leave_early",
    forfeits="_forfeits",
    warned="_warned",
    started="_started",
    paid="_paid",
    actions="_actions",
    seats="_seats",
)
class WhistEnv(AECEnv):  # type: ignore[misc]
    """Knock-Out Whist for 2 to 7 agents. docs/api.md describes the arguments."""

    metadata: ClassVar = {"name": "KnockoutWhist-v0", "is_parallelizable": False, **METADATA}

    agents: list[str]
    agent_selection: str
    rewards: dict[str, float]
    terminations: dict[str, bool]
    truncations: dict[str, bool]
    infos: dict[str, Info]
    _cumulative_rewards: dict[str, float]
    _paid: bool  # whether `rewards` holds anything but zeros

    def __init__(
        self,
        num_players: int = Rules.num_players,
        *,
        reward: Reward = "win",
        terminate: str = "on_game_end",
        illegal_action: str = "raise",
        backend: str = "auto",
        render_mode: str | None = None,
        render_seat: int | None = None,
        encoding: AnyEncoding = "flat",
        **house_rules: Unpack[HouseRules],
    ) -> None:
        self.rules = rules = rules_from({"num_players": num_players, **house_rules})
        self.render_mode = render_mode
        self._screen = Screen(render_mode, render_seat, rules)
        self._reward = checked_reward(reward)
        one_of("terminate", terminate, ("on_game_end", "on_knockout"))
        self._leave_early = terminate == "on_knockout"
        self._forfeits = one_of("illegal_action", illegal_action, POLICIES) == "forfeit"
        self._warned = False
        self._actions = rules.num_actions

        self.possible_agents = default_names(rules.num_players)
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._encoding = checked_encoding(encoding)
        box = space_of(encoding, rules)
        seen = spaces.Dict(observation=box, action_mask=mask_box(self._actions))
        self.observation_spaces = dict.fromkeys(self.possible_agents, seen)
        self.action_spaces = {agent: Actions(self._actions) for agent in self.possible_agents}
        self.state_space = observation_box(extra_bits=MAX_SEATS * DECK + MAX_SEATS)
        self._may_compile = one_of("backend", backend, BACKENDS) == "auto"
        self._compiled = backend != "auto" and choose_backend(backend).name == "numba"
        self._begin(Game.dealt(rules, fresh_seed(), compiled=self._compiled))
        self._started = False  # until the first reset, so that fresh copies deal their own games

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> Actions:
        return self.action_spaces[self._known(agent)]

    def reset(self, seed: int | None = None, options: dict[str, object] | None = None) -> None:
        """Without a seed, deal the game that follows the last one, as `Batch` does."""
        if seed is None:
            seed = next_seed(self._game.seed) if self._started else fresh_seed()
        if self._may_compile and next(_resets) >= GAMES_BEFORE_COMPILING:
            self._may_compile = False
            self._compiled = choose_backend("auto").name == "numba"
        self._begin(game_at(position_in(options), self.rules, valid_seed(seed), self._compiled))
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> Observation:
        seat = self._seats[agent if agent is self.agent_selection else self._known(agent)]
        if self._encoding != "flat":
            view = self._game.view(seat)
            return {
                "observation": view.encode(self._encoding)[0],
                "action_mask": view.action_mask()[0],
            }
        seen, mask = self._game.observe(seat)
        return {"observation": seen, "action_mask": mask}

    def step(self, action: int | np.integer | None) -> None:
        agent = self.agent_selection
        game = self._game
        if agent not in self.terminations:
            raise IllegalActionError("the game is over; call reset() for another")
        if self.terminations[agent] or self.truncations[agent]:
            self._retire(action)
            return
        move = int(action) if type(action) in PLAIN_INTEGERS else as_action(action, agent)  # type: ignore[arg-type]

        were_in = game.alive
        taken = 0
        if game.allows(move):
            taken = game.play(move)
        else:
            self._refuse(move)
        some_left = (taken or game.forfeited_by is not None) and game.alive != were_in
        reward = self._reward
        pays = some_left if reward in ("win", "rank") else taken or reward != "tricks"
        due = self._due(were_in, taken) if pays else None

        self.agent_selection = self.possible_agents[game.turn]
        self._cumulative_rewards[agent] = 0.0
        if due:
            self.rewards = {name: due[self._seats[name]] for name in self.agents}
            self._paid = True
            self._accumulate_rewards()
        elif self._paid:
            self.rewards = dict.fromkeys(self.agents, 0.0)
            self._paid = False
        if some_left:
            self._settle()
        elif len(self.infos[agent]) > INFO_KEYS or len(game.log) == 1:
            # A wrapper writes in these, or may start to, and its caller may have kept them.
            self.infos = {name: info.copy() for name, info in self.infos.items()}
        if self.render_mode == "human":
            self.render()

    def state(self) -> NDArray[np.float32]:
        """For centralized critics: player_0's observation, every hand, and the seat on turn."""
        return self._game.state()

    def view(self) -> View:
        """What the player on turn knows, as a batch of one."""
        return self._game.view()

    def record(self) -> Record:
        """The game so far, ready for JSON."""
        return record_of(self._game)

    def render(self) -> str | NDArray[np.uint8] | None:
        return self._screen.render(self._game)

    def close(self) -> None:
        """There is nothing to release."""

    def _repr_png_(self) -> bytes:
        return self._screen.png(self._game)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _known(self, agent: str) -> str:
        if isinstance(agent, str) and agent in self._seats:
            return agent
        raise ValueError(f"unknown agent {agent!r}; they are {self.possible_agents}")

    def _begin(self, game: Game) -> None:
        self._game = game
        self._started = True
        self.agents = [
            agent
            for agent, seat in self._seats.items()
            if game.is_in(seat) or not self._leave_early
        ]
        self.agent_selection = self.possible_agents[game.turn]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._paid = False
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, game.over)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: self._info(agent) for agent in self.agents}
        self._skip_agent_selection = None

    def _info(self, agent: str) -> Info:
        game = self._game
        seat = self._seats[agent]
        return {"place": game.place(seat), "forfeit": game.forfeited_by == seat}

    def _refuse(self, action: int) -> None:
        reason = self._game.objection(action)
        if not self._forfeits or not 0 <= action < self._actions:
            raise IllegalActionError(reason)
        if not self._warned:
            warn_of_forfeit(reason)
            self._warned = True
        self._game.forfeit()

    def _due(self, were_in: int, taken: int) -> list[float]:
        game = self._game
        try:
            return game.rewards(self._reward, were_in, taken)
        except BaseException:  # a user's reward has failed, so the move is taken back
            has_moved = game.forfeited_by is None
            self._game = game.after(game.length - 1 if has_moved else game.length)
            raise

    def _settle(self) -> None:
        """Players have been knocked out, and perhaps the game is over."""
        game = self._game
        seats = {agent: self._seats[agent] for agent in self.agents}
        self.infos = {agent: self._info(agent) for agent in seats}
        if (over := game.over) or self._leave_early:
            self.terminations = {a: over or not game.is_in(seat) for a, seat in seats.items()}
            self._deads_step_first()

    def _retire(self, action: object) -> None:
        if action is not None:
            raise IllegalActionError(f"{self.agent_selection} has terminated, and must step None")
        # PettingZoo edits these in place, and the caller may have kept them.
        self.rewards = self.rewards.copy()
        self.infos = self.infos.copy()
        self.terminations = self.terminations.copy()
        self.truncations = self.truncations.copy()
        self.agents = self.agents.copy()
        self._was_dead_step(None)


def env(
    num_players: int = Rules.num_players,
    *,
    reward: Reward = "win",
    terminate: str = "on_game_end",
    illegal_action: str = "raise",
    backend: str = "auto",
    render_mode: str | None = None,
    render_seat: int | None = None,
    encoding: AnyEncoding = "flat",
    **house_rules: Unpack[HouseRules],
) -> WhistEnv:
    """The PettingZoo environment. docs/api.md describes the arguments."""
    return WhistEnv(
        num_players,
        reward=reward,
        terminate=terminate,
        illegal_action=illegal_action,
        backend=backend,
        render_mode=render_mode,
        render_seat=render_seat,
        encoding=encoding,
        **house_rules,
    )


def env_from_record(
    record: Written,
    move: int | None = None,
    *,
    seed: int | None = None,
    reward: Reward = "win",
    terminate: str = "on_game_end",
    illegal_action: str = "raise",
    backend: str = "auto",
    render_mode: str | None = None,
    render_seat: int | None = None,
    encoding: AnyEncoding = "flat",
) -> WhistEnv:
    """The recorded game after `move` actions, trump calls counted, or else as it was left.

    The record sets the rules. `seed` deals the later rounds if it has no seed of its own.
    """
    (game,) = games_at([record], move, seed, {})
    resumed = WhistEnv(
        reward=reward,
        terminate=terminate,
        illegal_action=illegal_action,
        backend=backend,
        render_mode=render_mode,
        render_seat=render_seat,
        encoding=encoding,
        **vars(game.rules),
    )
    game.compiled = resumed._compiled
    resumed._begin(game)
    return resumed

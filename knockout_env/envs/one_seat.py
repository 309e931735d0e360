"""One seat against opponents, at many tables at once.

This is the driver behind the Gymnasium env, its vector env and the Stable-Baselines3 VecEnv.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, Unpack
from zlib import crc32

import numpy as np
from gymnasium.spaces import Space
from numpy.typing import ArrayLike, NDArray

from ..agent.capabilities import is_quick
from ..agent.protocol import Agent
from ..agent.seating import ask, ask_seated
from ..agent.sources import OUR_PACKAGES
from ..core import INT_MAX, fresh_seed, next_seed
from ..encodings import AnyEncoding, checked_encoding, space_of
from ..encodings.base import Observations
from ..game.actions import as_actions
from ..game.batch import Batch, batch_from, game_seeds
from ..game.events import Reward
from ..game.position import game_at
from ..game.rules import HouseRules, Rules
from ..game.single import GAME, Game
from ..game.standing import MoveRule, Standing
from ..game.view import Bools, Games, Ints, View, backend_of, encoded, indices, log_of, rows_of
from ..util.checks import is_list, whole_number
from ..util.global_rng import seeded_globals
from ..util.pickling import Codec, codec_of
from .seats import Opponents, Seating

Rewards = NDArray[np.float32]
Act = TypeVar("Act")

_MOVE_RULES: dict[object, MoveRule] = {}


def plays_by(rule: MoveRule) -> Callable[[Act], Act]:
    """Declares that this `act` makes the rule's moves, so an env need not stop to ask for them.

    The rule is given a game's whole row, and must read no more of it than a view holds.
    """

    def declare(act: Act) -> Act:
        _MOVE_RULES[act] = rule
        return act

    return declare


@dataclass
class Followed:
    game: Game
    moves: int = 0  # how much of the table's history it has been given

    def caught_up(self, view: View) -> Game:
        history = view.history[0]
        for action in history[history >= 0][self.moves :].tolist():
            self.game.play(action)
            self.moves += 1
        if view.done[0] and not self.game.over:
            self.game.forfeit()
        return self.game


class OneSeat:
    """The learner's episode ends when it is knocked out or the game is over.

    Any move can be made by `Batch.step`, after asking an agent. Legal moves with a built-in reward
    are quicker in `Standing.advance`, which also plays for opponents that all have one rule.
    """

    _seat: int | None = 0  # these two are for pickles that lack them
    _team: Sequence[int] = (0,)

    def __init__(
        self,
        games: int,
        num_players: int,
        opponents: Opponents,
        *,
        encoding: AnyEncoding,
        max_episode_steps: int | None,
        seat: int | None,
        team: Sequence[int] | None,
        reward: Reward,
        illegal_action: str,
        backend: str,
        threads: int,
        **house_rules: Unpack[HouseRules],
    ) -> None:
        self.encoding = checked_encoding(encoding)
        self._limit = INT_MAX
        # -1 is how `gymnasium.make` is told "no limit".
        if is_list(max_episode_steps) or max_episode_steps not in (None, -1):
            self._limit = whole_number("max_episode_steps", max_episode_steps, 1, INT_MAX)
        for name in ("seed", "autoreset"):
            if name in house_rules:
                raise ValueError(f"unknown option {name!r}; an environment is seeded by reset()")
        self.batch = Batch(
            games,
            num_players,
            reward=reward,
            illegal_action=illegal_action,
            backend=backend,
            threads=threads,
            **house_rules,
        )
        self.rules: Rules = self.batch.rules
        seating = Seating(self.rules, seat, team)
        self._seat = seating.seat
        self._team = seating.team
        self._rng = np.random.default_rng()
        self._agents: dict[int, Agent] = {}
        self._seated = np.zeros((games, self.rules.num_players), np.int64)  # keys of _agents
        self._lineup = self._seated.copy()  # the same by place, for each table's next episode
        self._steps = np.zeros(games, np.int64)
        self.followed: dict[int, Followed] = {}
        self._started = False
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Opponents, tables: Games | None = None) -> None:
        """These tables, or all, take them on when their next episode starts."""
        chosen = indices(slice(None) if tables is None else tables, len(self.batch))
        agents, lineup = self._seating.lineup(opponents, max(self._agents, default=0) + 1)
        self._lineup[chosen] = lineup
        self._agents = self._agents | agents
        self._drop_idle_agents()

    @cached_property
    def space(self) -> Space[Any]:
        return space_of(self.encoding, self.rules)

    @property
    def learner(self) -> Ints:
        """(games,): its seat at each table."""
        return self._standing.learner.copy()

    @property
    def places(self) -> Ints:
        """(games,): the learner's final place, or 0 while it is playing."""
        return self._standing.place.copy()

    @property
    def ended(self) -> Bools:
        return self._standing.place.astype(np.bool_)

    @property
    def truncated(self) -> Bools:
        """Where the learner has made `max_episode_steps` moves."""
        return self._steps >= self._limit

    @property
    def finished(self) -> Bools:
        """Where the episode has ended or been truncated."""
        return self.ended if self._limit == INT_MAX else self.ended | self.truncated

    def reset(
        self,
        seeds: Sequence[int | None] | None = None,
        position: object = None,
        tables: Bools | None = None,
    ) -> None:
        """Start the next episode at some tables, or all. `seeds` has None where none is given."""
        standing = self._standing
        if not self._started:  # so that copies of a new environment each play their own games
            self.batch.reset(fresh_seed())
            self._rng = np.random.default_rng()
        chosen = np.ones(len(self.batch), np.bool_) if tables is None else tables
        if seeds is None and position is None:
            standing.deal_next(chosen)
            positions = {}
        else:
            positions = self._deal(seeds, position, np.flatnonzero(chosen))
        if self.followed or positions:
            kept = {table: one for table, one in self.followed.items() if not chosen[table]}
            self.followed = kept | positions
        dealt = chosen if self._started else np.ones_like(chosen)
        if self._has_changes_due:
            self._take_seats(dealt)
        self._steps[dealt] = 0
        self._started = True
        if standing.is_compiled:
            standing.reply(dealt, self._rule)
        else:
            standing.update()
        if np.count_nonzero(standing.their_turn):
            self._ask_opponents()

    def step(self, actions: ArrayLike, past_limit: bool = False) -> tuple[Rewards, Bools]:
        """Returns the learner's rewards, and where it forfeited.

        Ended episodes ignore their actions, and so do truncated ones unless they go `past_limit`.
        """
        if not self._started:
            raise RuntimeError("call reset() before step()")
        standing = self._standing
        moves = as_actions(actions, len(self._steps))
        moving = standing.my_turn.copy()
        if self._limit != INT_MAX and not past_limit:
            moving &= ~self.truncated
        if standing.is_compiled and standing.are_legal(moves, moving):
            rewards = standing.advance(moves, moving, self._rule)
            forfeited = np.zeros(len(moves), np.bool_)
        else:
            rewards = self._step_batch(moves, moving)
            forfeited = self.batch.forfeited
        self._steps += moving
        if np.count_nonzero(standing.their_turn):
            rewards += self._ask_opponents()
        return rewards, forfeited

    def game(self, table: int) -> Game:
        """A table's game with its past, brought up to date only when someone looks."""
        if table not in self.followed:
            self.followed[table] = Followed(Game.dealt(self.rules, int(self.batch.seeds[table])))
        return self.followed[table].caught_up(self.batch.view(table))

    def observe(self, tables: Ints | None = None) -> Observations:
        if self._standing.is_compiled and self.encoding == "flat":
            return self._standing.observe(tables)
        chosen = slice(None) if tables is None else tables
        rows = rows_of(self.batch)[chosen]
        log = log_of(self.batch)[chosen]
        seats = self._standing.learner[chosen]
        seen = encoded(self.encoding, self.rules, backend_of(self.batch), rows, log, seats)
        return seen.astype(self.space.dtype, copy=False)

    def view(self, tables: Games | None = None) -> View:
        chosen = indices(slice(None) if tables is None else tables, len(self.batch))
        return self.batch.view(chosen, self._standing.learner[chosen])

    def action_mask(self) -> NDArray[np.int8]:
        if self._standing.is_compiled:
            return self._standing.action_mask()
        mask = self.batch.action_mask()
        mask[~self._standing.my_turn] = 0
        return mask

    @cached_property
    def _seating(self) -> Seating:
        return Seating(self.rules, self._seat, self._team)

    @cached_property
    def _standing(self) -> Standing:
        return Standing(self.batch, self._seating.learner(self.batch.seeds), self._team)

    @cached_property
    def _rule(self) -> MoveRule | None:
        """The one that all the opponents play by, if there is one."""
        acts = (getattr(agent.act, "__func__", None) for agent in self._agents.values())
        rules = {_MOVE_RULES.get(act) for act in acts}
        return rules.pop() if len(rules) == 1 else None

    @cached_property
    def _all_ours(self) -> bool:
        return all(map(_is_ours, self._agents.values()))

    @cached_property
    def _leaving(self) -> set[int]:
        """The keys of the agents who play only until their episodes end."""
        return self._agents.keys() - set(np.unique(self._lineup).tolist())

    @cached_property
    def _has_changes_due(self) -> bool:
        """Whether the next episode at any table may have other agents in any seat."""
        return self._seat is None or not np.array_equal(self._seated, self._next_seated())

    def _drop_idle_agents(self) -> None:
        in_use = set(np.union1d(self._seated, self._lineup).tolist())
        self._agents = {key: agent for key, agent in self._agents.items() if key in in_use}
        for fact in ("_rule", "_all_ours", "_leaving", "_has_changes_due"):
            vars(self).pop(fact, None)

    def _deal(
        self, seeds: Sequence[int | None] | None, position: object, tables: Ints
    ) -> dict[int, Followed]:
        """From seeds or a position, which are checked first. Returns the games from a position."""
        following = next_seed(self.batch.seeds)
        if seeds is not None:
            given = [old if new is None else new for old, new in zip(following, seeds, strict=True)]
            following = game_seeds(given, len(following))
        games = []
        if position is None or not len(tables):
            fresh = self.batch[tables]
            fresh.reset(following[tables])
        else:
            games = [game_at(position, self.rules, int(seed)) for seed in following[tables]]
            fresh = batch_from(games, backend=self.batch.backend)
            if not fresh.alive[0, slice(None) if self._seat is None else self._seat].all():
                seat = "any seat" if self._seat is None else f"seat {self._seat}"
                raise ValueError(f"the learner sits at {seat}, so its hand cannot be empty")
        if seeds is not None and any(seed is not None for seed in seeds):
            self._rng = np.random.default_rng(following[tables])
        self.batch[tables] = fresh
        return dict(zip(tables.tolist(), map(Followed, games), strict=False))

    def _take_seats(self, tables: Bools) -> None:
        self._standing.learner[:] = self._seating.learner(self.batch.seeds)
        self._seated[tables] = self._next_seated()[tables]
        del self._has_changes_due
        if self._leaving:
            self._drop_idle_agents()

    def _next_seated(self) -> Ints:
        """(games, players): the line-ups by seat."""
        places = self._seating.places_by_learner.take(self._standing.learner, 0)
        return self._lineup[np.arange(len(places))[:, None], places]

    def _step_batch(self, actions: Ints, moving: Bools) -> Rewards:
        rewards, _ = self.batch.step(actions, moving)
        self._standing.update()
        return self._seating.for_team(rewards)[np.arange(len(rewards)), self._standing.learner]

    def _ask_opponents(self) -> Rewards:
        """Until the learner is on turn, or its whole team has finished."""
        standing = self._standing
        rewards = np.zeros(len(self._steps), np.float32)
        with nullcontext() if self._all_ours else seeded_globals(self._seed_for_now()):
            while np.count_nonzero(standing.their_turn):
                theirs = standing.their_turn.copy()
                actions = self._their_moves(theirs)
                if standing.is_compiled:
                    rewards += standing.advance(actions, theirs, None)
                else:
                    rewards += self._step_batch(actions, theirs)
        return rewards

    def _their_moves(self, theirs: Bools) -> Ints:
        if len(theirs) == 1:  # sorting one table by agent would take as long as a network's move
            view = self.batch.view()
            return ask(self._agents[self._seated.item(0, view.seat.item())], view, self._rng)
        seats = {key: (agent, self._rng) for key, agent in self._agents.items()}
        return ask_seated(self.batch, seats, self._seated, theirs)

    def _seed_for_now(self) -> int:
        return crc32((self.batch.seeds + self._steps).data)


def _is_ours(agent: Agent) -> bool:
    """Another's may draw from the global generators, however quick, and even in a `Mixture`."""
    is_built_in = type(agent).__module__.partition(".")[0] in OUR_PACKAGES
    return is_built_in and is_quick(agent) and all(map(_is_ours, getattr(agent, "agents", ())))


_FOLLOWED = Codec(
    lambda followed: {table: (GAME.pack(one.game), one.moves) for table, one in followed.items()},
    lambda data: {table: Followed(GAME.unpack(game), n) for table, (game, n) in data.items()},
)
TABLES = codec_of(
    OneSeat,
    batch="batch",
    rules="rules",
    encoding="encoding",
    limit="_limit",
    seat="_seat",
    team="_team",
    rng="_rng",
    agents="_agents",
    seated="_seated",
    lineup="_lineup",
    steps="_steps",
    started="_started",
    followed=("followed", _FOLLOWED),
)

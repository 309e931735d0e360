"""One seat against opponents, at many tables at once.

This is the driver behind the Gymnasium env, its vector env and the Stable-Baselines3 VecEnv.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any
from zlib import crc32

import numpy as np
from gymnasium.spaces import Space
from numpy.typing import ArrayLike, NDArray

from ..agent.capabilities import is_quick
from ..agent.protocol import Agent
from ..agent.seating import ask_seated, one_for_each_seat, ready_opponents
from ..core import INT_MAX, LEARNER, below, fresh_seed, next_seed
from ..encodings import AnyEncoding, checked_encoding, space_of
from ..encodings.base import Observations
from ..game.batch import Batch, batch_from, game_seeds, still_playing
from ..game.position import game_at
from ..game.rules import checked_team
from ..game.single import GAME, Game
from ..game.view import Bools, Games, Ints, View, indices
from ..util.checks import is_list, whole_number
from ..util.files import StrPath
from ..util.global_rng import seeded_globals
from ..util.pickling import Codec, codec_of

Opponents = StrPath | Agent | Sequence[StrPath | Agent]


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

    A line-up is the learner, at place 0, and then its opponents in the order of play.
    """

    _seat: int | None = 0  # None: drawn from each game's seed
    _team: Sequence[int] = (0,)  # places in the line-up

    def __init__(
        self,
        games: int,
        opponents: Opponents,
        encoding: AnyEncoding = "flat",
        max_episode_steps: int | None = None,
        seat: int | None = 0,
        team: Sequence[int] | None = None,
        **batch_options: Any,
    ) -> None:
        self.encoding = checked_encoding(encoding)
        self._limit = INT_MAX
        # -1 is how `gymnasium.make` is told "no limit".
        if is_list(max_episode_steps) or max_episode_steps not in (None, -1):
            self._limit = whole_number("max_episode_steps", max_episode_steps, 1, INT_MAX)
        for name in ("seed", "autoreset"):
            if name in batch_options:
                raise ValueError(f"unknown option {name!r}; an environment is seeded by reset()")
        batch_options.setdefault("illegal_action", "forfeit")
        self.batch = Batch(games, **batch_options)
        self.rules = self.batch.rules
        last = self.rules.num_players - 1
        self._seat = None if seat is None else whole_number("seat", seat, 0, last)
        self._team = (0,) if team is None else checked_team(team, self.rules)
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
        first_key = max(self._agents, default=0) + 1
        agents = dict(enumerate(ready_opponents(opponents, self.rules), first_key))
        self._lineup[chosen, 1:] = one_for_each_seat(list(agents), self.rules)
        in_use = set(np.union1d(self._seated, self._lineup).tolist())
        self._agents = {key: one for key, one in (self._agents | agents).items() if key in in_use}
        vars(self).pop("_all_ours", None)

    @property
    def learner(self) -> Ints:
        """(games,): its seat at each table."""
        if self._seat is None:
            return np.asarray(below(self.rules.num_players, self.batch.seeds, LEARNER))
        return np.full(len(self.batch), self._seat)

    @property
    def ended(self) -> Bools:
        return ~still_playing(self.batch, 1 << self._seats())

    @property
    def truncated(self) -> Bools:
        """Where the learner has made `max_episode_steps` moves."""
        return self._steps >= self._limit

    def reset(
        self,
        seeds: Sequence[int | None] | None = None,
        position: object = None,
        tables: Bools | None = None,
    ) -> None:
        """Start the next episode at some tables, or all. `seeds` has None where none is given."""
        if not self._started:  # so that copies of a new environment each play their own games
            self.batch.reset(fresh_seed())
            self._rng, self._seated = np.random.default_rng(), self._by_seat(self._lineup)
        chosen = np.arange(len(self.batch)) if tables is None else np.flatnonzero(tables)
        following, games = next_seed(self.batch.seeds), []
        if seeds is not None:
            given = [old if new is None else new for old, new in zip(following, seeds, strict=True)]
            following = game_seeds(given, len(following))
        if position is None or not len(chosen):
            fresh = self.batch[chosen]
            fresh.reset(following[chosen])
        else:
            games = [game_at(position, self.rules, int(seed)) for seed in following[chosen]]
            fresh = batch_from(games, backend=self.batch.backend)
            if not fresh.alive[0, slice(None) if self._seat is None else self._seat].all():
                seat = "any seat" if self._seat is None else f"seat {self._seat}"
                raise ValueError(f"the learner sits at {seat}, so its hand cannot be empty")
        if seeds is not None and any(seed is not None for seed in seeds):
            self._rng = np.random.default_rng(following[chosen])
        self.batch[chosen] = fresh
        self._seated[chosen] = self._by_seat(self._lineup[chosen], chosen)
        self._steps[chosen], self._started = 0, True
        for table in self.followed.keys() & chosen.tolist():
            del self.followed[table]
        self.followed.update(zip(chosen.tolist(), map(Followed, games), strict=False))
        self._let_opponents_play()

    def step(
        self, actions: ArrayLike, skip: Bools | None = None
    ) -> tuple[NDArray[np.float32], Bools]:
        """Returns the learner's rewards, and where it forfeited. Ended episodes ignore actions."""
        if not self._started:
            raise RuntimeError("call reset() before step()")
        playing = ~self.ended if skip is None else ~(self.ended | skip)
        rewards, forfeited = self._pay(actions, playing), self.batch.forfeited
        self._steps += playing
        return rewards + self._let_opponents_play(), forfeited

    def game(self, table: int) -> Game:
        """A table's game with its past, brought up to date only when someone looks."""
        if table not in self.followed:
            self.followed[table] = Followed(Game.dealt(self.rules, int(self.batch.seeds[table])))
        return self.followed[table].caught_up(self.batch.view(table))

    def observe(self, tables: Bools | None = None) -> Observations:
        batch = self.batch if tables is None else self.batch[tables]
        return batch.encode(self.encoding, self._seats(tables)).astype(self.space.dtype, copy=False)

    @cached_property
    def space(self) -> Space[Any]:
        return space_of(self.encoding, self.rules)

    def view(self, tables: Games | None = None) -> View:
        return self.batch.view(tables, self._seats(tables))

    def action_mask(self) -> NDArray[np.int8]:
        mask = self.batch.action_mask()
        mask[self.ended] = 0
        return mask

    def places(self) -> Ints:
        """The learner's final place at each table, or 0 while it is playing."""
        places = np.zeros(len(self.batch), np.int64)
        if np.count_nonzero(ended := self.ended):
            places[ended] = self._at(0, self.batch[ended].places, ended)
        return places

    def _seats(self, tables: Games | None = None) -> int | Ints:
        """The learner's at these tables: one number if it can be, which is quicker."""
        if self._seat is not None:
            return self._seat
        return self.learner if tables is None else self.learner[indices(tables, len(self.batch))]

    def _at(self, place: int, by_seat: NDArray[Any], tables: Games | None = None) -> NDArray[Any]:
        """(games, players) -> (games,): the entries of one place in the line-up."""
        if self._seat is not None:
            return np.asarray(by_seat[:, (self._seat + place) % by_seat.shape[1]])
        seats = (self._seats(tables) + place) % by_seat.shape[1]
        return np.asarray(by_seat[np.arange(len(by_seat)), seats])

    def _by_seat(self, lineup: Ints, tables: Games | None = None) -> Ints:
        if self._seat == 0:
            return lineup.copy()
        seats, players = np.broadcast_to(self._seats(tables), len(lineup)), self.rules.num_players
        return np.take_along_axis(lineup, (np.arange(players) - seats[:, None]) % players, axis=1)

    def _pay(self, actions: ArrayLike, where: Bools) -> NDArray[np.float32]:
        rewards = self.batch.step(actions, where)[0]
        return reduce(np.add, [self._at(place, rewards) for place in self._team])

    @cached_property
    def _all_ours(self) -> bool:
        """Another's agent may draw from the global generators."""
        return all(map(is_quick, self._agents.values()))

    def _seed_for_now(self) -> int:
        return crc32((self.batch.seeds + self._steps).data)

    def _let_opponents_play(self) -> NDArray[np.float32]:
        """Until the learner is on turn, or its whole team has finished."""
        batch, rewards = self.batch, np.zeros(len(self.batch), np.float32)
        seats = {key: (agent, self._rng) for key, agent in self._agents.items()}
        learner = self._seats()
        team = sum(1 << (learner + place) % self.rules.num_players for place in self._team)
        with nullcontext() if self._all_ours else seeded_globals(self._seed_for_now()):
            while np.count_nonzero(
                theirs := (batch.current_player != learner) & still_playing(batch, team)
            ):
                rewards += self._pay(ask_seated(batch, seats, self._seated, theirs), theirs)
        return rewards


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

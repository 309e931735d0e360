"""The Gymnasium vector environment, which steps all its tables as one batch."""

import copy
from collections.abc import Sequence
from typing import Any, Self, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ..encodings import AnyEncoding
from ..encodings.base import Observations
from ..game.batch import MAX_GAMES
from ..game.events import Reward
from ..game.position import position_in
from ..game.rules import HouseRules, Rules
from ..game.view import Bools, Games
from ..render.screen import METADATA, SCREEN, Screen
from ..util.checks import flags, is_list, one_of, valid_seed, whole_number
from ..util.pickling import stored
from .one_seat import TABLES, OneSeat
from .seats import Opponents
from .spaces import Actions

Infos = dict[str, Any]  # as Gymnasium has it


@stored(tables=("_tables", TABLES), screen=("_screen", SCREEN), mode="_mode")
class OneSeatVectorEnv(VectorEnv[Observations, ArrayLike, NDArray[np.generic]]):
    """`num_envs` one-seat envs, as from `gymnasium.make_vec`, in any of its autoreset modes."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        num_players: int = Rules.num_players,
        opponents: Opponents = "greedy",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        render_seat: int | None = 0,
        encoding: AnyEncoding = "flat",
        max_episode_steps: int | None = None,
        seat: int | None = 0,
        team: Sequence[int] | None = None,
        reward: Reward = "win",
        illegal_action: str = "forfeit",
        backend: str = "auto",
        threads: int = 1,
        **house_rules: Unpack[HouseRules],
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            one_of("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self._mode = AutoresetMode(autoreset_mode)
        num_envs = whole_number("num_envs", num_envs, 1, MAX_GAMES)
        self._tables = OneSeat(
            num_envs,
            num_players,
            opponents,
            encoding=encoding,
            max_episode_steps=max_episode_steps,
            seat=seat,
            team=team,
            reward=reward,
            illegal_action=illegal_action,
            backend=backend,
            threads=threads,
            **house_rules,
        )
        self.metadata = METADATA | {"autoreset_mode": self._mode}
        self.rules = self._tables.rules
        self.render_mode = render_mode
        self._screen = Screen(render_mode, render_seat, self.rules)
        self.num_envs = num_envs
        self.single_observation_space = self._tables.space
        self.single_action_space = Actions(self.rules.num_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observations, Infos]:
        """One seed gives table i the seed `seed + i`, as is Gymnasium's custom."""
        if seed is not None and not is_list(seed):
            super().reset(seed=valid_seed(seed))
            seed = range(valid_seed(seed), valid_seed(seed) + self.num_envs)
        position = position_in(options)
        tables = (options or {}).get("reset_mask")
        if seed is not None and len(seed) != self.num_envs:
            raise ValueError(f"seed must have an entry for each of {self.num_envs} envs")
        if tables is not None:
            tables = flags("reset_mask", tables, self.num_envs)
        self._tables.reset(seed, position, tables)
        if self.render_mode == "human":
            self.render()
        return self._tables.observe(), self._infos(np.zeros(self.num_envs, np.bool_))

    def step(
        self, actions: ArrayLike
    ) -> tuple[Observations, NDArray[np.float64], Bools, Bools, Infos]:
        tables = self._tables
        were_over = tables.finished
        rewards, forfeited = tables.step(actions)
        if self._mode is AutoresetMode.NEXT_STEP and np.count_nonzero(were_over):
            tables.reset(tables=were_over)
        terminated, truncated = tables.ended, tables.truncated
        final = {}
        if self._mode is AutoresetMode.SAME_STEP and np.count_nonzero(ended := tables.finished):
            final = self._final_infos(forfeited, ended)
            tables.reset(tables=ended)
            forfeited = np.zeros_like(forfeited)
        infos = self._infos(forfeited) | final
        if self.render_mode == "human":
            self.render()
        return self._tables.observe(), rewards.astype(float), terminated, truncated, infos

    def render(self) -> tuple[Any, ...]:
        """A frame for each table."""
        seats = enumerate(self._tables.learner.tolist())
        return tuple(self._screen.render(self._tables.game(n), seat) for n, seat in seats)

    def action_masks(self) -> Bools:
        """(envs, actions). An episode that has ended has no legal action, and ignores its own."""
        return self._tables.action_mask().view(np.bool_)

    def set_opponents(self, opponents: Opponents, indices: Games | None = None) -> None:
        """These tables, or all, play against them from their next episode on."""
        self._tables.set_opponents(opponents, indices)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _infos(self, forfeited: Bools, valid: Bools | None = None) -> Infos:
        mask = self._tables.action_mask()
        if valid is None:
            valid = np.ones(self.num_envs, np.bool_)
        else:
            mask[~valid] = 0
        infos = {"action_mask": mask, "place": self._tables.places, "forfeit": forfeited}
        return _flagged(infos, valid)

    def _final_infos(self, forfeited: Bools, ended: Bools) -> Infos:
        last = np.full(self.num_envs, None)
        tables = np.flatnonzero(ended)
        for table, seen in zip(tables.tolist(), self._tables.observe(tables), strict=True):
            last[table] = seen
        return _flagged({"final_obs": last, "final_info": self._infos(forfeited, ended)}, ended)


def _flagged(infos: Infos, valid: Bools) -> Infos:
    """Beside each key, Gymnasium keeps one that says which envs it is about."""
    return infos | {f"_{key}": valid.copy() for key in infos}

"""The one-seat environment as a Stable-Baselines3 VecEnv."""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self, Unpack

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from knockout_env import Rules
from knockout_env.core import INT_MAX
from knockout_env.encodings import AnyEncoding, Observations
from knockout_env.envs import TABLES, OneSeat, Opponents
from knockout_env.game import MAX_GAMES, Bools, HouseRules, Ints, Reward, position_in, record_of
from knockout_env.render import METADATA, SCREEN, Screen
from knockout_env.util import listed, stored, whole_number


@stored(
    tables=("_tables", TABLES),
    screen=("_screen", SCREEN),
    attributes="_attributes",
    actions="_actions",
)
class WhistVecEnv(VecEnv):
    """`num_envs` tables stepped as one batch. Table i starts from the seed `seed + i`."""

    spec = None

    def __init__(
        self,
        num_envs: int,
        num_players: int = Rules.num_players,
        opponents: Opponents = "greedy",
        seed: int | None = None,
        *,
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
        self.rules = self._tables.rules
        self.render_mode = render_mode
        self.num_envs = num_envs
        self._screen = Screen(render_mode, render_seat, self.rules)
        self._attributes: dict[tuple[int, str], object] = {}  # from set_attr, by table and name
        super().__init__(num_envs, self._tables.space, Discrete(self.rules.num_actions))
        self.metadata = dict(METADATA)
        if seed is not None:
            self.seed(seed)

    @property
    def encoding(self) -> AnyEncoding:
        return self._tables.encoding

    @property
    def _is_plain(self) -> bool:
        """For `TorchAgent`: a subclass may show a model something other than its encoding."""
        return type(self) is WhistVecEnv

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Table i starts from `seed + i` at the next reset."""
        if seed is not None:
            seed = whole_number("seed", _plain(seed), 0, INT_MAX - self.num_envs + 1)
        return super().seed(seed)

    def reset(self) -> Observations:
        positions = [position_in(options) for options in self._options]
        if all(position == positions[0] for position in positions):
            self._tables.reset(self._seeds, positions[0])
        else:
            for table, position in enumerate(positions):
                self._tables.reset(self._seeds, position, np.arange(self.num_envs) == table)
        self._reset_seeds()
        self._reset_options()
        return self._observe()

    def step_async(self, actions: Ints) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Observations, NDArray[np.float32], Bools, list[dict[str, object]]]:
        rewards, forfeited = self._tables.step(self._actions)
        ended = self._tables.finished
        infos: list[dict[str, object]] = [{} for _ in range(self.num_envs)]
        if len(tables := ended.nonzero()[0]):
            places = self._tables.places
            for table, seen in zip(tables.tolist(), self._tables.observe(tables), strict=True):
                place = places.item(table)
                infos[table] = {
                    "terminal_observation": seen,
                    "TimeLimit.truncated": place == 0,
                    "place": place,
                    "forfeit": forfeited.item(table),
                }
            self._tables.reset(tables=ended)
        return self._observe(), rewards, ended, infos

    def action_masks(self) -> Bools:
        """(envs, actions)"""
        return self._tables.action_mask().view(np.bool_)

    def set_opponents(self, opponents: Opponents, indices: VecEnvIndices = None) -> None:
        """These tables, or all, play against them from their next episode on."""
        self._tables.set_opponents(opponents, self._chosen(indices))

    def get_images(self) -> list[NDArray[np.uint8] | None]:
        pictures = self.render_mode == "rgb_array"
        return self.env_method("render") if pictures else [None] * self.num_envs

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """What the single env's method of this name would give, at each table."""
        if method_name == "action_masks":  # MaskablePPO asks this of every table at every step
            masks = self.action_masks()
            return list(masks if indices is None else masks[self._chosen(indices)])
        tables = self._chosen(indices)
        if method_name == "set_opponents":
            partial(self.set_opponents, indices=tables)(*args, **kwargs)
            return [None] * len(tables)
        methods: dict[str, Callable[..., object]] = {
            "view": self._tables.view,
            "record": lambda table: record_of(self._tables.game(table)),
            "render": lambda table: self._screen.render(
                self._tables.game(table), int(self._tables.learner[table])
            ),
            "get_wrapper_attr": lambda table, name: self.get_attr(name, table)[0],
            "has_wrapper_attr": lambda table, name: (
                (table, name) in self._attributes or hasattr(self, name)
            ),
            "set_wrapper_attr": self._set_wrapper_attr,
        }
        if method_name not in methods:
            known = listed(["action_masks", "set_opponents", *methods], "and")
            raise AttributeError(f"a WhistVecEnv's tables have {known}, but no {method_name!r}")
        return [methods[method_name](table, *args, **kwargs) for table in tables]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        own = self._attributes
        keys = [(table, attr_name) for table in self._chosen(indices)]
        return [own[key] if key in own else getattr(self, attr_name) for key in keys]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """As on a wrapped single env, it can be read back and changes nothing in the games."""
        self._attributes |= {(table, attr_name): value for table in self._chosen(indices)}

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return [False for _ in self._chosen(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _set_wrapper_attr(self, table: int, name: str, value: object, force: bool = True) -> bool:
        is_set = force or self.env_method("has_wrapper_attr", name, indices=table)[0]
        if is_set:
            self.set_attr(name, value, table)
        return bool(is_set)

    def _chosen(self, indices: VecEnvIndices) -> list[int]:
        tables = self.num_envs
        if indices is None:
            return list(range(tables))
        given = _plain(indices)
        return [
            whole_number("each of indices", _plain(table), -tables, tables - 1) % tables
            for table in (given if isinstance(given, Iterable) else [given])
        ]

    def _observe(self) -> Observations:
        if self.render_mode == "human":
            self.render()
        return self._tables.observe()


def _plain(value: Any) -> Any:
    """Python's own numbers and lists, from NumPy's, torch's or pandas'."""
    return value.tolist() if hasattr(value, "tolist") else value

"""The Gymnasium environment: one seat, against opponents that are part of the environment."""

import copy
from collections.abc import Sequence
from typing import Any, Self, Unpack

import gymnasium
import numpy as np
from numpy.typing import DTypeLike

from ..encodings import AnyEncoding
from ..encodings.base import Observations
from ..game.actions import as_action
from ..game.events import Reward
from ..game.position import position_in
from ..game.record import Record, record_of
from ..game.rules import HouseRules, Rules
from ..game.view import Bools, View
from ..render.screen import METADATA, SCREEN, Screen
from ..util.checks import number_type, show, valid_seed
from ..util.pickling import stored
from .one_seat import TABLES, OneSeat
from .seats import Opponents
from .spaces import Actions, mask_box

Action = int | np.integer
Info = dict[str, Any]  # as Gymnasium has it


@stored(table=("_table", TABLES), screen=("_screen", SCREEN), forfeited="_forfeited")
class OneSeatEnv(gymnasium.Env[Observations, Action]):
    """One seat, against opponents. docs/api.md describes the arguments."""

    metadata = METADATA

    def __init__(
        self,
        num_players: int = Rules.num_players,
        opponents: Opponents = "greedy",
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
        self._table = OneSeat(
            1,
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
        self._forfeited = False
        self.rules = self._table.rules
        self.render_mode = render_mode
        self._screen = Screen(render_mode, render_seat, self.rules)
        self.observation_space = self._table.space
        self.action_space = Actions(self.rules.num_actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[Observations, Info]:
        seed = None if seed is None else valid_seed(seed)
        self._table.reset(None if seed is None else [seed], position_in(options))
        super().reset(seed=seed)
        self._forfeited = False
        return self._report()

    def step(self, action: Action) -> tuple[Observations, float, bool, bool, Info]:
        rewards, forfeited = self._table.step([as_action(action, "the learner")], past_limit=True)
        self._forfeited |= forfeited.item()
        observation, info = self._report()
        return observation, rewards.item(), info["place"] > 0, self._table.truncated.item(), info

    @property
    def encoding(self) -> AnyEncoding:
        """The name or the object that makes its observations."""
        return self._table.encoding

    @property
    def _is_plain(self) -> bool:
        """For `TorchAgent`: a subclass may show a model something other than its encoding."""
        return type(self) is OneSeatEnv

    def action_masks(self) -> Bools:
        """(actions,), under the name that MaskablePPO looks for."""
        return np.asarray(self._table.action_mask()[0], np.bool_)

    def set_opponents(self, opponents: Opponents) -> None:
        """Play against these from the next episode on."""
        self._table.set_opponents(opponents)

    def view(self) -> View:
        """What the learner knows, as a batch of one."""
        return self._table.view()

    def record(self) -> Record:
        """The game so far, ready for JSON."""
        return record_of(self._table.game(0))

    def render(self) -> Any:
        return self._screen.render(self._table.game(0), int(self._table.learner[0]))

    def _repr_png_(self) -> bytes:
        return self._screen.png(self._table.game(0), int(self._table.learner[0]))

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _report(self) -> tuple[Observations, Info]:
        if self.render_mode == "human":
            self.render()
        return self._table.observe()[0], {
            "action_mask": self._table.action_mask()[0],
            "place": self._table.places.item(),
            "forfeit": self._forfeited,
        }


@stored(keys="_keys", dtype="_dtype")
class MaskInObservation(
    gymnasium.ObservationWrapper[Any, Action, Observations],
    gymnasium.utils.RecordConstructorArgs,
):
    """Makes the one-seat env's observation a dict with the mask in it, under the keys given.

    An ended episode's mask is all ones here, since libraries that evaluate the last observation
    would divide by zero otherwise. The action there is never played.
    """

    def __init__(
        self,
        env: gymnasium.Env[Observations, Action],
        observation_key: str = "observation",
        mask_key: str = "action_mask",
        mask_dtype: DTypeLike = np.int8,
    ) -> None:
        if not (isinstance(env, gymnasium.Env) and env.has_wrapper_attr("action_masks")):
            raise ValueError(f"MaskInObservation wraps a one-seat env, not {show(env)}")
        keys = observation_key, mask_key
        if not all(isinstance(key, str) for key in keys) or observation_key == mask_key:
            raise ValueError(f"the two keys must be different strings, not {show(keys)}")
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            observation_key=observation_key,
            mask_key=mask_key,
            mask_dtype=number_type("mask_dtype", mask_dtype).name,
        )
        gymnasium.ObservationWrapper.__init__(self, env)
        self._keys = keys
        self._dtype = mask_dtype
        masks = mask_box(env.get_wrapper_attr("rules").num_actions, mask_dtype)
        parts = {observation_key: env.observation_space, mask_key: masks}
        self.observation_space = gymnasium.spaces.Dict(parts)

    def observation(self, observation: Observations) -> dict[str, Observations]:
        mask = self.env.get_wrapper_attr("action_masks")()
        mask = (mask if mask.any() else ~mask).astype(self._dtype)
        return dict(zip(self._keys, (observation, mask), strict=True))

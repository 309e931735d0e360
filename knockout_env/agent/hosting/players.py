"""The agents of one run. Each plays in this process or in a host, and is asked in the same way."""

import os
import pickle
import secrets
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cloudpickle

from ...game.rules import Rules
from ...util.files import StrPath
from ...util.global_rng import seeded_globals
from ..copying import Original
from ..descriptions import name_of, parse_spec
from ..loading import data_only, ready_agent
from ..protocol import Agent, guarded
from .clock import Fault, LoadError
from .host import Host
from .inside import main
from .kit import Kit
from .launcher import Launcher
from .player import Player, Traits
from .stand_in import StandIn

MOST_HOSTS = 32  # that live at once
SLOW_TO_LOAD = 0.5  # seconds. Such a host is kept past that number, while there is memory for it
MOST_MEMORY_IN_USE = 75  # per cent


@dataclass(frozen=True, eq=False)
class Entrant:
    """An agent as it was when it was entered. Any `Players` can make it play."""

    name: str
    traits: Traits
    source: Kit | Original | bytes  # for a host; for this process; or pickled, for a worker
    is_users_object: bool
    token: str  # the same in every process

    @property
    def is_hosted(self) -> bool:
        return isinstance(self.source, Kit)

    def packed(self) -> Self:
        """In a form that can travel to another process or machine."""
        if not isinstance(self.source, Original):
            return self
        try:
            return replace(self, source=cloudpickle.dumps(self.source.agent))
        except Exception as error:
            raise ValueError(
                f"{self.name} cannot be sent to workers, because it cannot be pickled ({error}). "
                "Use one worker, or name it as 'file.py:Class' so that each worker makes its own"
            ) from error


class Players:
    """Its hosts end when it is closed, or when this process does."""

    def __init__(self, rules: Rules, time_limit: float | None) -> None:
        self.rules = rules
        self.time_limit = time_limit
        self._players: dict[str, Player | Host] = {}  # by token, the most recently used last

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def enter(
        self, agent: StrPath | Agent, name: str | None = None, itself: bool = False
    ) -> Entrant:
        """Load the agent, so that a mistake shows before any game is played.

        A description that runs code of the user's gets a host. An object is trusted, and stays.
        Copies of it play, unless it is to play `itself`.
        """
        name = name_of(agent) if name is None else name
        is_object = not isinstance(agent, str | os.PathLike)
        source = self._source_of(agent, itself)
        player = self._new_player(source, is_object)
        token = secrets.token_hex()
        self._make_room(1 if isinstance(player, Host) else 0)
        self._players[token] = player
        try:
            with seeded_globals(0):
                traits = player.traits(self.rules)
        except LoadError as error:
            raise ValueError(str(error)) from None
        except Fault as fault:
            raise ValueError(f"cannot load {name}: it {fault}") from None
        source = player.kit if isinstance(player, Host) else source
        return Entrant(name, traits, source, is_object, token)

    def seat(self, entrants: Iterable[Entrant]) -> list[Player | Host]:
        """The players for some entrants, of which at most MOST_HOSTS may be hosted."""
        seated = []
        for entrant in entrants:
            player = self._players.pop(entrant.token, None) or self._arrived(entrant)
            self._players[entrant.token] = player
            seated.append(player)
        self._make_room(sum(isinstance(one, Host) and not one.is_running for one in seated), seated)
        return seated

    def stand_in(self, entrant: Entrant) -> StandIn:
        """A new copy of the entrant, as an ordinary agent."""
        return StandIn(entrant.name, self.seat([entrant])[0], entrant.traits, self.rules)

    def close(self) -> None:
        try:
            _stop(self._running_hosts())
        finally:
            self._players.clear()
            if launcher := vars(self).pop("_launcher", None):
                launcher.close()

    @cached_property
    def _launcher(self) -> Launcher:
        return Launcher(main)

    def _make_room(self, starting: int, keep: Collection[object] = ()) -> None:
        """Stop the hosts that were used longest ago, so that so many more can start."""
        running = self._running_hosts()
        surplus = max(len(running) + starting - MOST_HOSTS, 0)
        idle = [host for host in running if host not in keep][:surplus]
        _stop([host for host in idle if host.seconds_to_load < SLOW_TO_LOAD or _memory_is_short()])

    def _running_hosts(self) -> list[Host]:
        return [one for one in self._players.values() if isinstance(one, Host) and one.is_running]

    def _source_of(self, agent: StrPath | Agent, itself: bool) -> Kit | Original:
        if not isinstance(agent, str | os.PathLike):
            with seeded_globals(0):
                return Original(ready_agent(agent, self.rules), shared=itself)
        with data_only() as refused:
            try:
                return Original(ready_agent(agent, self.rules))
            except ValueError:
                if not refused:
                    raise
        return Kit.of(parse_spec(agent))

    def _arrived(self, entrant: Entrant) -> Player | Host:
        source = entrant.source
        if isinstance(source, bytes):
            with seeded_globals(0):
                agent = guarded(f"a worker cannot unpickle {entrant.name}", pickle.loads, source)
                source = Original(ready_agent(agent, self.rules))
        return self._new_player(source, entrant.is_users_object)

    def _new_player(self, source: Kit | Original, is_users_object: bool) -> Player | Host:
        if isinstance(source, Kit):
            return Host(source, self._launcher, self.rules, self.time_limit)
        return Player(source, self.time_limit, [] if is_users_object else None)


def _stop(hosts: list[Host]) -> None:
    for host in hosts:
        host.hang_up()
    for host in hosts:
        with suppress(ChildProcessError):  # the launcher has died, and the keeper has done the rest
            host.stop()


def _memory_is_short() -> bool:
    import psutil  # type: ignore[import-untyped]

    return bool(psutil.virtual_memory().percent > MOST_MEMORY_IN_USE)

"""A person's game against agents, which can be saved and taken up again."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from knockout_agents.search import Prospect, advise, expert2
from knockout_env import Agent, save_records
from knockout_env.agent import ask, guarded, one_for_each_seat, ready_opponents, runs_code
from knockout_env.formats import read_game
from knockout_env.game import (
    Game,
    Written,
    continued,
    fresh_seed,
    player_names,
    record_of,
    rules_from,
)
from knockout_env.render import tell_deal, tell_move
from knockout_env.util import Output, valid_seed

SEAT = 0
NAMES = ("You", "Ann", "Ben", "Cleo", "Dev", "Eve", "Finn")
USUAL_OPPONENT = "heuristic"
HINT_WORLDS = 1000


class HumanGame:
    def __init__(self, game: Game, record: Written, against: list[str]) -> None:
        """Saving brings `record` up to date, and changes nothing else in it."""
        players = game.rules.num_players
        names = player_names(record, players) if record.get("players") else NAMES[:players]
        self.game = game
        self.names = [NAMES[SEAT], *names[1:]]
        self._record = record
        self._agents = one_for_each_seat(ready_opponents(against, game.rules), game.rules)

    @classmethod
    def new(cls, rules: Mapping[str, object], seed: int | None, against: list[str] | None) -> Self:
        game = Game.dealt(rules_from(rules), fresh_seed() if seed is None else valid_seed(seed))
        against = against or [USUAL_OPPONENT]
        names = list(NAMES[: game.rules.num_players])
        return cls(game, record_of(game) | {"players": names, "opponents": against}, against)

    @classmethod
    def resumed(cls, path: Path, against: list[str] | None) -> Self:
        game, record, others = read_game(path, 1)
        if any(True for _ in others):
            raise ValueError(f"{path} holds more than one game, so it cannot be resumed")
        if game.over:
            raise ValueError(f"{path} is a finished game, so it cannot be resumed")
        if against:
            return cls(game, {**record, "opponents": against}, against)
        saved = record.get("opponents")
        against = list(map(str, saved)) if isinstance(saved, list) else []
        for name in against:
            if runs_code(name):
                raise ValueError(
                    f"a saved game may not run code; to allow it, add --against {name}"
                )
        return cls(game, record, against or [USUAL_OPPONENT])

    def news_of_deal(self) -> list[str]:
        """What there is to say if a round has just been dealt."""
        return [] if self.game.moves[-1] else tell_deal(self.game.row, self.names)

    def play(self, action: int | None) -> list[str]:
        """Make the person's legal move, or with None the agent's. Returns the account of it."""
        game = self.game
        if action is None:
            failure = f"{self.names[game.turn]} failed"
            agent = self._agents[game.turn - 1]
            action = int(guarded(failure, ask, agent, game.view(), self._rng())[0])
        account = tell_move(game.row, action, self.names)
        game.play(action)
        return account

    @cached_property
    def adviser(self) -> Agent:
        """Made for the first hint, since it may have to compile."""
        return expert2(HINT_WORLDS)

    def hint(self) -> list[Prospect]:
        return advise(self.game.view(), self.adviser, self._rng())

    def save(self, path: Output) -> None:
        save_records(path, continued(self._record, self.game))

    def _rng(self) -> np.random.Generator:
        """One for each move, so that a resumed game goes on as it would have."""
        return np.random.default_rng([self.game.seed, self.game.length])

"""Records as arrays to learn from."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..encodings import AnyEncoding, checked_encoding, space_of
from ..encodings.base import Observations
from ..game.events import Reward, checked_reward
from ..game.playback import positions_in
from ..game.record import Written, games_from
from ..game.view import Ints


def record_arrays(
    records: Written | Iterable[Written], reward: Reward = "win", encoding: AnyEncoding = "flat"
) -> tuple[Observations, NDArray[np.int8], Ints, NDArray[np.float32]]:
    """Observations (moves, ...), masks (moves, actions), actions and returns (moves,).

    A return is the undiscounted sum of what the mover is paid from that move to the record's end.
    """
    reward = checked_reward(reward)
    encoding = checked_encoding(encoding)
    games = list(games_from(records))
    if len({game.rules.dogs_life for game in games}) != 1:
        raise ValueError("give at least one record, and either all with dogs_life or all without")
    actions = np.array([a for game in games for moves in game.moves for a in moves], np.int64)
    space, *others = (space_of(encoding, rules) for rules in {game.rules for game in games})
    if any(other.shape != space.shape for other in others):
        raise ValueError("this encoding's shape differs between the rules of these records")
    dtype = np.int8 if encoding == "flat" else space.dtype
    observations = np.empty((len(actions), *space.shape), dtype)
    masks = np.empty((len(actions), games[0].rules.num_actions), np.int8)
    movers = np.empty(len(actions), np.int64)
    rewards = np.zeros((len(actions), max(game.rules.num_players for game in games)), np.float32)

    starts = np.cumsum([0, *(game.length for game in games)])
    alike = defaultdict(list)
    for index, game in enumerate(games):
        alike[game.rules].append(index)
    for indices in alike.values():
        left = np.concatenate([np.arange(starts[index], starts[index + 1]) for index in indices])
        for batch in positions_in([games[index] for index in indices], reward):
            moves, left = np.split(left, [len(batch)])
            observations[moves] = batch.encode(encoding)
            masks[moves] = batch.action_mask()
            movers[moves] = batch.current_player
            rewards[moves, : batch.rules.num_players], _ = batch.step(actions[moves])

    for game, start, stop in zip(games, starts, starts[1:], strict=False):
        if game.forfeited_by is not None and start < stop:
            were_in = game.alive | 1 << game.forfeited_by
            rewards[stop - 1, : game.rules.num_players] += game.rewards(reward, were_in)
        rewards[start:stop] = rewards[start:stop][::-1].cumsum(axis=0)[::-1]
    return observations, masks, actions, rewards[np.arange(len(actions)), movers]

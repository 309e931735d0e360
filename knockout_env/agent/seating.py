"""Seating agents, asking them for their moves, and checking what they answer."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..game.actions import checked_actions
from ..game.batch import Batch
from ..game.rules import Rules
from ..game.view import Bools, Ints, View, rows_of
from ..util.checks import is_list
from ..util.files import StrPath
from .capabilities import has_probabilities, moves_singly
from .descriptions import name_of
from .generators import held_generators, next_numbers, reseed
from .loading import ready_agent
from .protocol import Agent, guarded

T = TypeVar("T")

FULLNESS = 0.75  # the share of a batch that must be playing. Seeded datasets depend on it


def one_for_each_seat(opponents: list[T], rules: Rules) -> list[T]:
    others = rules.num_players - 1
    if len(opponents) not in (1, others):
        raise ValueError(
            f"give one opponent, or {others} for the other seats, not {len(opponents)}"
        )
    return opponents * (others // len(opponents))


def ready_opponents(
    opponents: StrPath | Agent | Sequence[StrPath | Agent], rules: Rules
) -> list[Agent]:
    """One for all the other seats, or one for each in order of play.

    An agent that takes one game at a time could remember the cards, so it plays one seat itself,
    and any further seat gets a copy.
    """
    given: list[Any] = list(opponents) if is_list(opponents) else [opponents]
    by_seat = one_for_each_seat(given, rules)
    seated = [ready_agent(by_seat[0], rules)]
    if len(given) == 1 and not moves_singly(seated[0]):
        return seated
    for seat, agent in enumerate(by_seat[1:], 1):
        ready = ready_agent(agent, rules)
        if moves_singly(ready) and any(ready is other for other in seated):
            ready = _copy_of(ready)
        if moves_singly(ready) and ready is not agent:
            _branch_off(ready, seat)
        seated.append(ready)
    return seated


def _copy_of(agent: Agent) -> Agent:
    remedy = "pass a separate one for each seat, or name it as 'file.py:Class'"
    failure = f"cannot copy {name_of(agent)} for another seat ({remedy})"
    return guarded(failure, lambda: deepcopy(agent))


def _branch_off(agent: Agent, seat: int) -> None:
    """Or else each seat would draw the same numbers from the generators that it holds."""
    generators = held_generators([agent])
    reseed(generators, zlib.crc32(repr([seat, next_numbers(generators)]).encode()))


def ask(agent: Agent, view: View, rng: np.random.Generator) -> Ints:
    """(games,): the agent's actions in games that are not over, or an IllegalActionError."""
    return checked_actions(agent.act(view, rng), rows_of(view))


def ask_seated(
    batch: Batch,
    seats: Mapping[int, tuple[Agent, np.random.Generator]],
    seated: Ints,
    playing: Bools,
) -> Ints:
    """(games,): a move for each game that is `playing`, for `batch.step(actions, playing)`.

    `seated` (games, players) holds keys of `seats`. Each agent is called once, in that order.
    """
    actions = np.zeros(len(batch), np.int64)
    on_turn = seated[np.arange(len(batch)), batch.current_player]
    for key, (agent, rng) in seats.items():
        if len(games := np.flatnonzero(playing & (on_turn == key))):
            actions[games] = ask(agent, batch.view(games), rng)
    return actions


def play_out(
    batch: Batch,
    choose: Callable[[Batch, Bools, Ints], Ints],
    goes_on: Callable[[Batch, Ints], Bools] | None = None,
) -> None:
    """Play each game in place, to its end or for as long as it `goes_on`.

    Games that have stopped would slow the others, so the callbacks get only the `rest` of the
    batch, with the `numbers` (games,) that those games have in it. `goes_on(rest, numbers)` is
    asked before each move, and `choose(rest, playing, numbers)` gives a move for each game.
    """
    rest = batch
    numbers = np.arange(len(batch))
    playing = ~batch.done
    while True:
        if goes_on:
            playing &= goes_on(rest, numbers)
        left = np.count_nonzero(playing)
        if not left or left < FULLNESS * len(rest):
            if rest is not batch:
                batch[numbers] = rest
            if not left:
                return
            rest = rest[playing]
            numbers = numbers[playing]
            playing = playing[playing]
        _, done = rest.step(choose(rest, playing, numbers), playing)
        playing &= ~done


def probabilities_of(agent: Agent, view: View, rng: np.random.Generator) -> NDArray[np.float64]:
    """(games, actions): the agent's own `probabilities`, or else 1 for the move that it makes."""
    shape = len(view), view.rules.num_actions
    if not has_probabilities(agent):
        return np.eye(shape[1])[ask(agent, view, rng)]
    given = np.asarray(agent.probabilities(view), float)
    if given.shape != shape:
        raise ValueError(f"probabilities() must have shape {shape}, not {given.shape}")
    on_legal = np.einsum("ga,ga->g", given, view.action_mask())
    if not (given.min(initial=0) >= 0 and np.allclose([on_legal, given.sum(axis=1)], 1, atol=1e-4)):
        raise ValueError(
            "probabilities() must be 0 for illegal moves, and add up to 1 in each game"
        )
    return given


def preferences_of(agent: Agent, view: View, rng: np.random.Generator) -> NDArray[np.float64]:
    """(actions,), for one game: the agent's own scores, or else how often it makes each move."""
    if preferences := getattr(agent, "preferences", None):
        return np.asarray(guarded("the agent failed", preferences, view, rng)[0], float)
    asked = view[[0] * 100]
    actions = guarded("the agent failed", ask, agent, asked, rng)
    return np.bincount(actions, minlength=view.rules.num_actions) / len(asked)

"""Each seat's exact best response to the others, and what it gains.

The gains add up to NashConv (Lanctot et al., arXiv 1711.00832). Ours are in chances to win, and
are found a round at a time, which is exact if no agent's play depends on earlier rounds.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NotRequired, TypedDict, cast

import numpy as np

from knockout_env import Agent, Rules
from knockout_env.agent import files_of, ready_agent
from knockout_env.core import SUITS, RoundSetting
from knockout_env.game import Floats, Record
from knockout_env.util import (
    StrPath,
    callback,
    check_writable,
    is_list,
    seeded_globals,
    whole_number,
    working_time,
)

from .extraction import OutOfTime, PolicyExtraction, realization_plan
from .limits import check_solvable
from .mistakes import Mistakes
from .positions import Positions
from .realization import best_response, levels_of, regrets, score_chances
from .rounds import (
    Chances,
    final_chances,
    first_round,
    rotations,
    rounds_of,
    sequels,
    stakes,
    turned_up_clubs,
)
from .saved_response import ResponseTable
from .tree import DECISIONS, ROOT, grow

Decision = Literal["call", "lead", "follow"]
Profile = StrPath | Agent | Sequence[StrPath | Agent]


class Loss(TypedDict):
    round: int
    decision: Decision
    gain: float


class Seat(TypedDict):
    value: float  # its chance to win, if everyone plays as given
    gain: float  # how much more its best response wins


class Exploitability(TypedDict):
    gain: float  # the mean of the seats'
    nash_conv: NotRequired[float]  # their sum; a walk that was cut short has neither
    seats: NotRequired[list[Seat]]
    partial: bool
    exact: bool
    caveat: NotRequired[str]  # why it is not exact
    information_states: int  # those with a choice, for every seat and first dealer
    losses: list[Loss]  # where the agents, playing each other, give up that gain
    positions: NotRequired[list[Record]]


def exploitability(
    agent: Profile,
    rules: Rules,
    progress: Callable[[float], object] | None = None,
    *,
    out: StrPath | None = None,
    positions: int = 0,
    seconds: float = math.inf,
) -> Exploitability:
    """What each seat can gain by knowing how the others play. A list has an agent for each seat.

    `progress` is called with the fraction done. The best response is saved as `out`, and up to
    `positions` records show the costliest mistakes.

    After `seconds` it gives what is gained in the deals so far, which is a lower bound, and saves
    no response. On Ctrl-C the exception has the same as `results`.
    """
    check_solvable(rules)
    progress = callback("progress", progress)
    given = _by_name(agent, rules)
    inputs = (file for one in given.values() for file in files_of(one))
    output = None if out is None else check_writable(out, False, inputs)
    mistakes = Mistakes(whole_number("positions", positions, 0, 10_000))
    response = ResponseTable()
    with seeded_globals(0):
        agents = {name: ready_agent(one, rules) for name, one in given.items()}
    deadline = working_time() + seconds
    seats = [PolicyExtraction(one, name, deadline) for name, one in agents.items()]
    seats *= rules.num_players // len(seats)
    walk = _Walk(rules)

    def result_so_far() -> Exploitability:
        result = walk.result(next((seat.caveat for seat in seats if seat.caveat), None))
        if positions:
            result["positions"] = mistakes.records(walk.reach(), seats)
        return result

    with seeded_globals(0):  # again, since loading an agent may have brought in torch
        try:
            for done, share, round in _real_rounds(rules):
                plan = realization_plan(round, seats)
                for seat, values in enumerate(walk.add(round, plan, share)):
                    mistakes.add(round, plan, seat, values, share)
                    if output:
                        response.add(round, seat, values)
                if progress:
                    progress(done)
        except OutOfTime:
            return result_so_far()
        except KeyboardInterrupt as stop:
            stop.results = result_so_far()  # type: ignore[attr-defined]
            raise
        result = result_so_far()
    if output:
        response.save(output, rules, {"gain": result["gain"], "exact": result["exact"]})
    return result


def _by_name(agent: Profile, rules: Rules) -> dict[str, StrPath | Agent]:
    if not is_list(agent):
        return {"the agent": cast(StrPath | Agent, agent)}
    if len(agent) != rules.num_players:
        raise ValueError(
            f"a list needs an agent for each of the {rules.num_players} seats, not {len(agent)}"
        )
    return {f"the agent in seat {seat}": one for seat, one in enumerate(agent)}


def _real_rounds(rules: Rules) -> Iterator[tuple[float, float, Positions]]:
    """From the last round back, each rotation and turned-up card: the fraction done with it, the
    chance of that card, and its positions.
    """
    rounds = rounds_of(rules) if rules.hand_size > 1 else []  # one card leaves nobody a choice
    cards = SUITS * rules.ranks
    players = rules.num_players
    done = 0
    for round in rounds:
        for turned_up in turned_up_clubs(rules, round):
            tree = grow(rules, round, turned_up)
            for rotated in rotations(round, players):
                for suit in range(SUITS if turned_up else 1):
                    done += 1
                    fraction = done / players / (len(rounds) - 1 + cards)
                    share = 1 / cards if turned_up else 1
                    yield fraction, share, Positions(rules, tree, rotated, suit)


class _Walk:
    """What has been found out about each round, for the earlier ones to build on."""

    def __init__(self, rules: Rules) -> None:
        players = rules.num_players
        self._rules = rules
        self._states = 0
        self._share_walked = 0.0 if rules.hand_size > 1 else 1.0  # of the deals of round 1
        self._openings = rotations(first_round(rules), players)
        self._best: Chances = defaultdict(lambda: np.zeros(players), final_chances(players))
        self._scores: dict[RoundSetting, Floats] = {}  # the chance of each
        self._losses: Chances = defaultdict(lambda: np.zeros(len(DECISIONS)))

    def add(self, positions: Positions, plan: Floats, share: float) -> Iterator[Floats]:
        """Yields each seat's `best_response`, from the opener's. Nothing counts until the last."""
        tree = positions.tree
        round = positions.round
        players = self._rules.num_players
        scores = score_chances(tree, plan)
        best = np.zeros(players)
        losses = np.zeros(len(DECISIONS))
        for seat, at_stake in enumerate(stakes(self._rules, round, self._best)):
            values = best_response(tree, plan, seat, at_stake)
            best[(round.opener + seat) % players] = values[ROOT + seat]
            for level in levels_of(tree, seat):
                lost = regrets(level, plan, values).sum(axis=0) / players
                losses += np.bincount(level.decision[level.node], lost, len(DECISIONS))
            yield values

        self._scores[round] = self._scores.get(round, 0) + share * scores
        self._best[round] += share * best
        self._losses[round] += share * losses
        self._states += sum(len(level.node) for level in tree.levels)
        if round in self._openings:
            self._share_walked += share / players

    def reach(self) -> dict[RoundSetting, float]:
        """How often the agents, playing each other, come to each round and to each winner."""
        reach = defaultdict(float, dict.fromkeys(self._openings, 1 / len(self._openings)))
        for round in sorted(self._scores, reverse=True):
            for chance, some in zip(self._scores[round], sequels(self._rules, round), strict=True):
                for sequel in some:
                    reach[sequel] += reach[round] * chance / len(some)
        return reach

    def result(self, caveat: str | None) -> Exploitability:
        """Each deal adds a gain of 0 or more, so part of round 1 gives a lower bound."""
        rules = self._rules
        reach = self.reach()
        values = best = np.full(rules.num_players, 1 / rules.num_players)
        if rules.hand_size > 1:
            values = np.array([reach[won] for won in final_chances(rules.num_players)])
            best = np.mean([self._best[opening] for opening in self._openings], axis=0)
        gains = np.maximum(best - values, 0)
        losses = np.zeros((rules.hand_size, len(DECISIONS)))
        for round, lost in self._losses.items():
            losses[rules.hand_size - round.hand_size] += reach[round] * lost

        partial = not math.isclose(self._share_walked, 1)
        if partial:
            stopped = f"it was stopped after {self._share_walked:.0%} of the deals"
            bound = f"{stopped}, so the true figure is at least this"
            caveat = f"{stopped}, and {caveat}" if caveat else bound
        result: Exploitability = {
            "gain": float(gains.mean()),
            "partial": partial,
            "exact": caveat is None,
            "information_states": self._states,
            "losses": [
                {"round": number, "decision": cast(Decision, decision), "gain": float(gain)}
                for number, lost in enumerate(losses, 1)
                for decision, gain in zip(DECISIONS, lost, strict=True)
                if (number > 1 if decision == "call" else number < rules.hand_size)
            ],
        }
        if not partial:
            result["nash_conv"] = float(gains.sum())
            result["seats"] = [
                {"value": float(value), "gain": float(gain)}
                for value, gain in zip(values, gains, strict=True)
            ]
        if caveat:
            result["caveat"] = caveat
        return result

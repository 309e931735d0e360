"""A recorded game as the steps of a replay: one for each deal, and one for each move."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..agent.capabilities import has_probabilities
from ..agent.protocol import Agent, guarded
from ..agent.seating import preferences_of, probabilities_of
from ..core import end_round, move, round_number
from ..core import layout as at
from ..formats.mistakes import Mistake
from ..game.record import printable
from ..game.single import Game
from ..game.view import View
from .narration import tell_deal, tell_mistake, tell_play, tell_round_end, tell_stop
from .scene import Scene, finished_trick, scene_at, scene_of

SHARES = ("chance", "probability", "share", "how often")  # how the meaning of a percentage begins


@dataclass(frozen=True)
class Advice:
    adviser: str
    meaning: str  # what its figures are
    figures: list[tuple[int, float]]  # each legal move, with its figure
    are_shares: bool


@dataclass(frozen=True)
class Correction:
    plays: int
    better: int
    story: list[str]


@dataclass
class Step:
    moves: int  # made so far
    scene: Scene
    story: list[str]
    ends_round: int | None = None  # that round, if another follows after the same moves
    played_next: int | None = None
    advice: Sequence[Advice] = ()
    mistake: Correction | None = None


def steps_of(
    game: Game, names: Sequence[str], advisers: Mapping[str, Agent], mistake: Mistake | None = None
) -> list[Step]:
    actions = [action for _, action in game.history()]
    rng = np.random.default_rng(0)
    steps = list(_told(game, names))
    for step in steps:
        if not any(seat.on_turn for seat in step.scene.seats):
            continue
        view = game.after(step.moves).view()
        step.advice = [_advice(name, agent, view, rng) for name, agent in advisers.items()]
        if step.moves < len(actions):
            step.played_next = actions[step.moves]
        if mistake and step.moves == mistake.position.length:
            step.mistake = Correction(mistake.plays, mistake.better, tell_mistake(mistake, names))
    if game.forfeited_by is not None:
        steps.append(Step(len(actions), scene_of(game, None, names), []))
    if not steps[-1].mistake:
        steps[-1].story.extend(tell_stop(game, names))
    return steps


def _told(game: Game, names: Sequence[str]) -> Iterator[Step]:
    """A round's last move shows how the round ended, before the next one is dealt."""
    made = 0
    for deal, actions in zip(game.deals, game.moves, strict=True):
        row = deal.copy()
        yield Step(made, scene_at(row, None, None, names), tell_deal(row, names))
        for action in actions:
            story = tell_play(row, action, names)
            last = finished_trick(row, action)
            move(row, 0, action)
            made += 1
            ended = None
            if row[at.TRICKS_LEFT] == 0:
                story += tell_round_end(row, names)
                ended = round_number(row, 0) if end_round(row, 0) else None
            yield Step(made, scene_at(row, last, None, names), story, ended)


def _advice(name: str, agent: Agent, view: View, rng: np.random.Generator) -> Advice:
    if hasattr(agent, "preferences"):
        meaning = str(getattr(agent, "preferences_are", "its own score for the move"))
        figures = preferences_of(agent, view, rng)
    elif has_probabilities(agent):
        meaning = "how often it makes the move"
        figures = guarded("the agent failed", probabilities_of, agent, view, rng)[0]
    else:
        meaning = "how often it makes the move in 100 tries"
        figures = preferences_of(agent, view, rng)
    if figures.ndim != 1 or len(figures) < view.rules.num_actions:
        raise ValueError(f"{name}: preferences() must have shape (games, {view.rules.num_actions})")
    legal = np.flatnonzero(view.action_mask()[0]).tolist()
    rated = [(action, float(figures[action])) for action in legal]
    return Advice(printable(name), printable(meaning), rated, meaning.lower().startswith(SHARES))

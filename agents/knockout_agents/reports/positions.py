"""The costliest positions of an exploit, as the agent saw them."""

from typing import NamedTuple

from knockout_env.formats import Mistake, mistake_in
from knockout_env.game import game_from, pretty
from knockout_env.render import (
    Scene,
    cost_in_words,
    scene_of,
    tell_mistake,
    tricks_so_far,
    trumps_in_words,
)

from .results import Exploit


class Play(NamedTuple):
    player: str
    move: str
    takes: bool  # the trick


class Position(NamedTuple):
    mistake: Mistake
    scene: Scene
    trumps: str
    turned_up: str | None
    tricks: list[list[Play]]  # of this round, in order of play. The last is unfinished, or empty
    hand: list[str]
    plays: str
    better: str
    told: str
    cost: str


def costliest(results: Exploit) -> list[Position]:
    mistakes = (mistake_in(record, game_from(record)) for record in results["positions"])
    return [_position_of(mistake) for mistake in mistakes if mistake]


def _position_of(mistake: Mistake) -> Position:
    game = mistake.position
    names = [f"seat {seat}" for seat in range(game.rules.num_players)]
    names[game.turn] = "agent"
    scene = scene_of(game, game.turn, names)
    tricks = [
        [Play(names[seat], pretty(move), seat == taker) for seat, move in trick.items()]
        for trick, taker in tricks_so_far(game)
    ]
    return Position(
        mistake,
        scene,
        trumps=trumps_in_words(scene.trump),
        turned_up=None if scene.turned_up is None else pretty(scene.turned_up),
        tricks=tricks,
        hand=[pretty(card) for card in scene.seats[game.turn].hand if card is not None],
        plays=pretty(mistake.plays),
        better=pretty(mistake.better),
        told=f"The {tell_mistake(mistake, names)[0]}",
        cost=cost_in_words(mistake),
    )

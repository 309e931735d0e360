"""The chances of each legal move, for a person who is playing."""

from typing import NamedTuple

import numpy as np

from knockout_env import Agent, View
from knockout_env.agent import guarded

from .worlds import is_possible


class Prospect(NamedTuple):
    action: int
    survive: float  # the round
    win: float  # the game


def assumptions_of(agent: Agent) -> str:
    """What the agent's chances take the rivals to do, as a sentence."""
    if assumed := getattr(agent, "chances_assume", None):
        return f"These chances assume that {assumed}."
    return "This agent does not say what its chances assume about the rivals."


def advise(view: View, agent: Agent, rng: np.random.Generator) -> list[Prospect]:
    """The legal moves in a view of one game, best first, by the agent's `chances`."""
    if not hasattr(agent, "chances"):
        raise ValueError(
            "this agent cannot advise: it needs chances(view, rng), as expert2 and montecarlo have"
        )
    if not is_possible(view):
        raise ValueError(
            "no deal fits: too few unseen cards are left in the suits that others hold"
        )
    chances = guarded("the agent failed", lambda: np.array(agent.chances(view, rng), float))
    legal = np.flatnonzero(view.action_mask()[0]).tolist()
    shape = 1, view.rules.num_actions
    if chances.shape != (2, *shape) or not np.isfinite(chances[..., legal]).all():
        raise ValueError(f"chances() must give two arrays of finite numbers, each of shape {shape}")
    (survive,), (win,) = chances
    prospects = [Prospect(action, float(survive[action]), float(win[action])) for action in legal]
    return sorted(prospects, key=lambda prospect: -prospect.win)

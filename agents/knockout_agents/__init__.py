"""Bots for Knock-Out Whist, and the means to score them. docs/api.md lists what is public."""

from .bot import Bot, Turn
from .heuristic import HeuristicAgent
from .ismcts import ISMCTSAgent
from .montecarlo import MonteCarloAgent
from .policy import PolicyAgent
from .scoring import BotError, arena, evaluate, load_results, save_results
from .simple import GreedyAgent, RandomAgent
from .worlds import sample_worlds

__all__ = [
    "Bot",
    "BotError",
    "GreedyAgent",
    "HeuristicAgent",
    "ISMCTSAgent",
    "MonteCarloAgent",
    "PolicyAgent",
    "RandomAgent",
    "Turn",
    "arena",
    "evaluate",
    "load_results",
    "sample_worlds",
    "save_results",
]

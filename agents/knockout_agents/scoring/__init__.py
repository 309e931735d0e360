"""Scoring agents on duplicate deals."""

from .contests import arena, evaluate
from .reports import load_results, save_results
from .supervision import BotError

__all__ = ["BotError", "arena", "evaluate", "load_results", "save_results"]

"""Scoring agents on duplicate deals."""

from .bot_error import BotError
from .comparing import compare
from .evaluating import evaluate
from .ranking import arena

__all__ = ["BotError", "arena", "compare", "evaluate"]

"""The searches over the policies that ship."""

from ..policy import champion2, champion4
from .lookahead import LookaheadAgent


def expert(worlds: int = 400, any_rules: bool = False) -> LookaheadAgent:
    """It takes rivals to play only roughly like `champion2`.

    Sharper beliefs and rollouts would play on that policy's habits, and lose to other rivals.
    """
    policy, rollouts, beliefs = (champion2(temperature, any_rules) for temperature in (0, 2, 6))
    return LookaheadAgent(policy, beliefs, worlds=worlds, rollouts=rollouts, caution=1.5)


def expert2(worlds: int = 400, any_rules: bool = True) -> LookaheadAgent:
    """The same search on `champion4`, under every house rule."""
    policy, rollouts, beliefs = (champion4(temperature, any_rules) for temperature in (0, 1, 2))
    return LookaheadAgent(policy, beliefs, worlds=worlds, rollouts=rollouts, caution=1.5)

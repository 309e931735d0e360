"""What a run says of itself."""

from typing import TypedDict


class Report(TypedDict, total=False):
    """It also has the figures that the learner's last update returned, such as `loss`."""

    updates: int
    steps: int  # the learner's decisions
    moves: int  # all that the engine made for it; a run that began before 3.0 has none
    seconds: float
    fraction: float  # of the budget
    algo: str
    milestone: int  # with `report_steps`, the round number of steps that it reports on
    against: str  # whom it is scored against
    players: int  # at that table
    win_rate: float
    win_rate_low: float
    win_rate_high: float
    exploitability: float  # of its best moves, with `report_exact`
    exploitability_sampled: float  # of moves drawn from its probabilities

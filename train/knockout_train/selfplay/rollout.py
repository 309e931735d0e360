"""Soft policy iteration with rollouts of every move that may be best. It needs no critic.

The policy's logits, times `entropy`, are fitted by least squares to what the moves gain over one
another in the true deal. Over many deals that is each move's advantage given what the seat knows,
so the policy is a softmax of its own advantages. A policy gradient hardly hears of a move that the
policy has given up, but here such a move is still tried, and counts in full.
"""

from collections.abc import Iterable

import numpy as np
import torch

from knockout_env import Batch, View
from knockout_env.game import Ints

from ..playing.forks import ForkedGames, Forks
from ..playing.table import Floats
from ..runs.learner import Figures
from ..runs.settings import RolloutSettings
from .loop import SelfPlay

CLOSE = 0.15  # a move that seems to trail by this many standard deviations is tried half the time
PRIOR_FORKS = 30  # a kind of decision starts with so many forks' worth of the overall deviation


class RolloutIteration(SelfPlay):
    Settings = RolloutSettings

    _cost_exponent = 3  # a larger table has more decisions, each with more forks, and longer ones

    def learn_from(self, batches: Iterable[Batch]) -> Figures:
        played = [self.forked(batch, self.other_moves) for batch in batches]
        return self.improve(standardized(played))

    def other_moves(self, made: Ints, logits: Floats) -> Floats:
        """(games, actions): 1 for each move to try. The further one trails, the rarer that is."""
        games, moves = np.nonzero(logits > -np.inf)
        trails = self.settings.entropy * (logits.max(axis=1)[games] - logits[games, moves])
        chance = np.where(moves == made[games], 0, 1 / (1 + (trails / CLOSE) ** 2))
        tried = np.zeros_like(logits)
        tried[games, moves] = self.rng.random(len(games)) < chance
        return tried

    def improve(self, tables: list[Forks]) -> Figures:
        losses = []
        for batch in self.minibatches(tables):
            logits = self.player.forward(
                batch.observation, action_mask=batch.legal, seat=batch.seat
            )
            tried = (batch.weight > 0).scatter_(1, batch.made, True)
            error = (self.settings.entropy * logits - batch.gain).where(tried, 0)
            # Only differences between moves count, so each position's mean error is taken out.
            squares = error.square().sum() - (error.sum(dim=1).square() / tried.sum(dim=1)).sum()
            loss = squares / max(len(error), 1)
            self.descend(loss)
            losses.append(loss.item())
        forks = sum(int(table.weight.sum()) for table in tables)
        return {"loss": np.mean(losses), "forks": forks}


def standardized(played: list[ForkedGames]) -> list[Forks]:
    """The forks, with gains in standard deviations for their kind of decision.

    A late call swings the game six times as far as an early discard, and its noise would drown
    the rest. This also makes the scale of a user's reward immaterial.
    """
    tables = [one.forks for one in played]
    views = [one.view for one in played]
    kind = np.concatenate([_kind_of_decision(view) for view in views])
    squares = torch.cat([table.gain.square().sum(dim=1) for table in tables]).cpu().numpy()
    forks = torch.cat([table.weight.sum(dim=1) for table in tables]).cpu().numpy()
    overall = (squares.sum() or 1) / max(forks.sum(), 1)
    variance = (np.bincount(kind, squares) + PRIOR_FORKS * overall) / (
        np.bincount(kind, forks) + PRIOR_FORKS
    )
    deviations = torch.from_numpy(np.sqrt(variance)[kind, None]).split(list(map(len, views)))
    return [
        table._replace(gain=table.gain / deviation.to(table.gain))
        for table, deviation in zip(tables, deviations, strict=True)
    ]


def _kind_of_decision(view: View) -> Ints:
    """(games,): a number for the hand size, the players still in, and whether it is a call."""
    parts = view.hand_size, view.alive.sum(axis=1), view.trump < 0
    return np.asarray(np.ravel_multi_index(parts, (14, 8, 2)))

"""Playing games with a policy, and keeping each seat's own decisions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knockout_env import Batch
from knockout_env.encodings import AnyEncoding
from knockout_env.envs import Opponents
from knockout_env.game import Bools, Ints, check_rng
from knockout_env.util import instance_of, number, show, stored

from ..networks.policy import Network, Policy, policy_of
from .table import Floats, Playthrough, TrainingTable

ILLEGAL = -1e9  # a logit; with -inf, the entropy would be NaN


@stored()
@dataclass(frozen=True)
class Trajectories:
    """A row for each decision. A seat's decisions in a game lie together, in order."""

    observation: Tensor  # (decisions, ...)
    action_mask: Tensor  # (decisions, actions), bool
    action: Tensor  # (decisions,), as are the rest
    log_prob: Tensor
    reward: Tensor  # what it was paid until its next decision
    done: Tensor  # the seat's last decision of the episode
    game: Tensor
    seat: Tensor
    positions: Batch  # the whole game at each decision, hidden cards too, for critics and rollouts

    def __len__(self) -> int:
        return len(self.action)

    def advantages(self, values: Tensor, gae_lambda: float = 0.7) -> Tensor:
        """(decisions,): generalized advantage estimates (arXiv 1506.02438), given the critic's."""
        gae_lambda = number("gae_lambda", gae_lambda, 0, 1)
        if not isinstance(values, Tensor | np.ndarray) or values.shape != (len(self),):
            found = tuple(values.shape) if hasattr(values, "shape") else show(values)
            raise ValueError(f"values must be a tensor of shape {(len(self),)}, not {found}")
        values = torch.as_tensor(values).to(self.reward)
        td_errors = self.reward + values.roll(-1).masked_fill(self.done, 0) - values
        advantages = td_errors
        longest = np.diff(np.flatnonzero(self.done.cpu()), prepend=-1).max()
        for _ in range(longest - 1):
            advantages = td_errors + gae_lambda * advantages.roll(-1).masked_fill(self.done, 0)
        return advantages


def collect(
    policy: Network,
    batch: Batch,
    rng: np.random.Generator,
    *,
    encoding: AnyEncoding | None = None,
    against: Opponents | None = None,
    values: NDArray[np.float64] | None = None,
    seat: int | None = 0,
    team: Sequence[int] | None = None,
) -> Trajectories:
    """Play a copy of the batch to its end, sampling each move from the policy's logits.

    The policy is what `TorchAgent` takes, and so is the `encoding`. It has every seat, or only one
    `seat` (None: one that varies by game) if it plays `against` an agent, or a list of one for each
    seat after its own. It is paid for all the places in its `team`, of which its own is 0.

    With the batch's reward "win", an episode is a round, and pays the chance to win that a table of
    `values` from `round_values` gives. With any other, it is a game, and pays what the batch does.
    """
    instance_of("batch", batch, Batch)
    player = policy_of(policy, encoding)
    return play(player, TrainingTable(batch, against, seat, team, values), batch, check_rng(rng))


def play(
    player: Policy, table: TrainingTable, batch: Batch, rng: np.random.Generator
) -> Trajectories:
    if batch.done.all():
        raise ValueError("every game of the batch is over; make a new one, or call its reset()")
    games = Playthrough(table, batch)
    decisions = []
    accounts = []
    positions = []
    while len(games.batch):
        actions = np.empty(len(games.batch), np.int64)
        table.ask_opponents(games.batch, actions, rng)
        ours = table.learner_on_turn(games.batch)
        if len(here := games.batch[ours]):
            seen, legal, action, log_prob = _decide(player, here, rng)
            actions[ours] = action.cpu().numpy()
            decisions.append((seen, legal, action, log_prob))
            account = games.accounts(ours)
            accounts.append((account, games.earned.flat[account]))
            positions.append(here)
        games.step(actions)
    if not decisions:
        raise ValueError("the policy has no move to make in any game of the batch")

    account, so_far = map(np.concatenate, zip(*accounts, strict=True))
    game, _, seat = np.unravel_index(account, games.earned.shape)
    order = np.lexsort((seat, game))
    reward, done = _rewards(account[order], so_far[order], games.earned)
    places = torch.from_numpy(order.argsort()).to(player.device)
    tensors = [_arranged(pieces, places) for pieces in zip(*decisions, strict=True)]
    facts = reward, done, game[order], seat[order]
    tensors += [torch.as_tensor(fact, device=player.device) for fact in facts]
    return Trajectories(*tensors, positions=joined(positions)[order])  # type: ignore[misc, arg-type]


def _decide(
    player: Policy, batch: Batch, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The observations, the masks, the sampled actions and their log-probabilities."""
    view = batch.view()
    if not isinstance(seen := player.observe(view), Tensor):
        raise ValueError("collect cannot keep observations that are dicts")
    legal = torch.as_tensor(batch.action_mask().view(np.bool_), device=player.device)
    log_probs = masked(player.logits(view, seen), legal)
    action = _sample(log_probs, rng)
    return seen, legal, action, log_probs.gather(1, action[:, None])[:, 0]


def _rewards(account: Ints, so_far: Floats, earned: Floats) -> tuple[Floats, Bools]:
    """A decision earns what is paid until the next, and the first also what was paid before it."""
    done = np.diff(account, append=-1) != 0
    is_first = np.roll(done, 1)
    by_next = np.where(done, earned.flat[account], np.roll(so_far, -1))
    return (by_next - np.where(is_first, 0, so_far)).astype(np.float32), done


def masked(logits: Tensor, legal: Tensor) -> Tensor:
    """Log-probabilities (games, actions) of the legal actions."""
    return logits.where(legal, ILLEGAL).log_softmax(dim=1)


def _sample(log_probs: Tensor, rng: np.random.Generator) -> Tensor:
    if log_probs.isnan().any():
        raise FloatingPointError("the policy's logits are NaN or infinite")
    totals = log_probs.softmax(dim=1).cumsum(dim=1)
    draws = torch.as_tensor(1 - rng.random((len(totals), 1), np.float32), device=totals.device)
    return (totals < draws * totals[:, -1:]).sum(dim=1)


def _arranged(pieces: tuple[Tensor, ...], places: Tensor) -> Tensor:
    """The pieces end to end, with each row moved to its place. Observations are copied once."""
    whole = pieces[0].new_empty(len(places), *pieces[0].shape[1:])
    for piece, its in zip(pieces, places.split([len(piece) for piece in pieces]), strict=True):
        whole.index_copy_(0, its, piece)
    return whole


def joined(batches: list[Batch]) -> Batch:
    stops = np.cumsum([len(batch) for batch in batches])
    whole = max(batches, key=len)[np.zeros(stops[-1], int)]
    for batch, stop in zip(batches, stops, strict=True):
        whole[np.arange(stop - len(batch), stop)] = batch
    return whole

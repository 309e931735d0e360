"""One update of a learner, and the checks that it did as a learner must."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from knockout_env import Batch
from knockout_env.agent import guarded
from knockout_env.util import blamed_on, seeded_globals, show

from ..networks.move_scorer import MoveScorer
from ..networks.policy import Policy, eval_mode
from .learner import Learner, parts_of
from .process_group import ProcessGroup
from .report import Report


class Update(NamedTuple):
    """What one process did."""

    steps: int
    moves: int
    figures: Any  # by name


def one_update(learner: Learner, remaining: float, rank: int) -> Update:
    """The learner's counts are left as they were, for the run to add up over its processes."""
    name = f"{type(learner).__name__}.update"
    steps_before = learner.steps
    moves_before = learner.moves
    # Each update is seeded afresh, so a resumed run needs no generator restored.
    learner.rng = np.random.default_rng([learner.settings.seed, learner.updates, rank])
    try:
        # It learns in the mode that it plays in, or else dropout would pass for a change of policy.
        with seeded_globals(int(learner.rng.integers(2**63))), eval_mode(learner.policy):
            returned = guarded(f"{name} failed", learner.update, remaining)
    except ValueError as error:
        if isinstance(error.__cause__, FloatingPointError):
            raise FloatingPointError(*error.args) from error.__cause__
        raise

    steps = int(learner.steps - steps_before)
    moves = int(learner.moves - moves_before)
    learner.steps = steps_before
    learner.moves = moves_before
    figures = _checked_figures(name, returned, learner.updates + 1)
    if not 0 < steps <= moves:
        raise ValueError(
            f"{name} counted {steps:,} steps and {moves:,} moves. Play through self.collect, or "
            "add your decisions to self.steps, and those and all other moves to self.moves"
        )
    _check_weights(learner)
    check_policy(learner)
    return Update(steps, moves, figures)


def _checked_figures(name: str, returned: object, update: int) -> dict[str, float]:
    if not isinstance(returned, Mapping):
        raise ValueError(
            f'{name} must return a dict of figures, as in {{"loss": 0.1}}, not {show(returned)}'
        )
    figures = {}
    for key, value in returned.items():
        if not re.fullmatch(r"\w[\w/. -]*", str(key)) or key in Report.__annotations__:
            raise ValueError(
                f"{name} returned a figure called {show(key)}; give it a plain name that the run "
                "does not use for its own columns"
            )
        is_array = isinstance(value, torch.Tensor | np.ndarray | np.generic)
        if is_array and value.ndim:
            raise ValueError(
                f"{name} must return one number for {key}, not the shape {tuple(value.shape)}"
            )
        number = value.item() if is_array else value
        if not isinstance(number, int | float):
            raise ValueError(f"{name} must return one number for {key}, not {show(value)}")
        if not math.isfinite(number):
            raise FloatingPointError(
                f"{name} returned {key}={number}, which is not finite, in update {update}"
            )
        figures[str(key)] = +number  # True becomes 1
    return figures


def _check_weights(learner: Learner) -> None:
    for name, part in parts_of(learner).items():
        weights = part.parameters() if isinstance(part, nn.Module) else ()
        if not all(weight.isfinite().all() for weight in weights if weight.requires_grad):
            raise FloatingPointError(
                f"{type(learner).__name__}.{name} has weights that are NaN or infinite, "
                f"after update {learner.updates + 1}"
            )


def check_policy(learner: Learner) -> None:
    name = f"{type(learner).__name__}.policy"
    network = learner.policy
    if not isinstance(network, nn.Module):
        raise ValueError(f"{name} must be a torch module, not {show(network)}")
    if isinstance(network, MoveScorer) and network.encoding != learner.encoding:
        raise ValueError(
            f"{name} is for the encoding {network.encoding}, not {learner.settings.encoding}"
        )
    player = Policy(network, learner.encoding)
    if player.is_recurrent:
        raise ValueError(
            "train cannot learn a network with a `state`: see examples/recurrent_learner.py"
        )
    view = Batch(8, seed=0, rules=learner.settings.report_rules).view()
    with blamed_on(name):
        logits = player.logits(view).cpu().numpy()
    if np.isnan(logits).any(where=view.action_mask() == 1):
        raise FloatingPointError(f"{name} gives logits that are NaN")


def check_processes_agree(learner: Learner, group: ProcessGroup) -> None:
    """Otherwise the steps of all would be counted, and the work of all but one thrown away."""
    if group.size == 1:
        return
    weights = [weight for weight in learner.policy.parameters() if weight.requires_grad]
    first, *others = group.gather(nn.utils.parameters_to_vector(weights).detach().cpu())
    if not all(torch.allclose(first, other, atol=1e-6) for other in others):
        raise ValueError(
            f"{type(learner).__name__}.update left the processes with different weights; "
            "call self.average_gradients(network) before each step of the optimizer"
        )

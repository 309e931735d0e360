"""Training an agent."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Unpack

from torch import nn

from knockout_env import Agent
from knockout_env.encodings import AnyEncoding
from knockout_env.envs import Opponents
from knockout_env.game import HOUSE_RULES, HouseRules, Reward, rules_from
from knockout_env.util import StrPath, callback, flag, show

from .networks.agent import NetworkSource
from .runs.checkpoint import check_size
from .runs.folder import claim
from .runs.inputs import inputs_of
from .runs.learner import Learner, parts_of
from .runs.planning import Plan, plan_run
from .runs.process_group import ONE_AT_A_TIME, join_group
from .runs.report import Report
from .runs.resuming import check_resumable
from .runs.run import Progress, Run
from .runs.settings import DECLARED, Given
from .runs.updating import check_policy
from .sb3.maskable_ppo import MaskablePpo
from .selfplay.mirror_descent import MirrorDescent
from .selfplay.ppo import Ppo
from .selfplay.rollout import RolloutIteration
from .selfplay.vine import Vine

LEARNERS: dict[str, type[Learner]] = {
    "rollout": RolloutIteration,
    "selfplay": Ppo,
    "mmd": MirrorDescent,
    "vine": Vine,
    "maskable-ppo": MaskablePpo,
}


class _Default:
    """Stands for what the settings file says, or else for the learner's default."""

    def __repr__(self) -> str:
        return "DEFAULT"


DEFAULT: Any = _Default()


def train(
    out: StrPath,
    *,
    config: StrPath | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    on_update: Progress | None = None,
    algo: str | type[Learner] = DEFAULT,
    minutes: float = DEFAULT,
    steps: int = DEFAULT,
    seed: int = DEFAULT,
    players: int | Sequence[int] = DEFAULT,
    against: Opponents = DEFAULT,
    seat: int | Literal["any"] = DEFAULT,
    team: Sequence[int] = DEFAULT,
    reward: Reward = DEFAULT,
    encoding: AnyEncoding = DEFAULT,
    network: NetworkSource = DEFAULT,
    start: StrPath | Agent = DEFAULT,
    architecture: Literal["gated", "scorer"] = DEFAULT,
    width: int = DEFAULT,
    depth: int = DEFAULT,
    device: str = DEFAULT,
    threads: int = DEFAULT,
    report_seconds: float = DEFAULT,
    report_steps: int = DEFAULT,
    report_against: Opponents = DEFAULT,
    report_games: int = DEFAULT,
    report_exact: bool = DEFAULT,
    mix: Sequence[Mapping[str, object]] = DEFAULT,
    optimizer: Literal["soap", "adam"] = DEFAULT,
    learning_rate: float = DEFAULT,
    entropy: float = DEFAULT,
    games: int = DEFAULT,
    epochs: int = DEFAULT,
    minibatches: int = DEFAULT,
    values: Literal["greedy", "heuristic"] = DEFAULT,
    gae_lambda: float = DEFAULT,
    playouts: int = DEFAULT,
    clip: float = DEFAULT,
    forks: float = DEFAULT,
    **rules: Unpack[HouseRules],
) -> Report:
    """Train into the folder `out`, which then loads as an agent. Returns the last report.

    `progress` is given each report, and `on_update` the counts after each update, with no score.
    The other keywords are the settings of docs/settings.md, and override the TOML file `config`.
    Any that a learner of your own declares are keywords too. Where a setting names an agent or
    code, a keyword may be the thing itself. Ctrl-C saves, and then raises KeyboardInterrupt.
    """
    arguments = dict(locals())
    keywords = {name: arguments[name] for name in DECLARED if arguments[name] is not DEFAULT}
    keywords = _with_rules_spelled_out(keywords | dict(rules))
    for name, path in {"out": out, "config": config or ""}.items():
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"{name} must be a path, not {show(path)}")
    callback("progress", progress)
    callback("on_update", on_update)
    folder = Path(out).expanduser().absolute()
    resume = flag("resume", resume)

    with join_group() as group, ExitStack() as stack:
        with ONE_AT_A_TIME:
            plan = plan_run(folder, config, resume, keywords, LEARNERS, group)
        settings = plan.settings
        group.use_device(settings.device)
        with group.turn(settings):
            inputs = inputs_of(settings, plan.sources, plan.start, stack)
            learner = plan.learner(settings, inputs, group)
            check_size(learner)
            check_policy(learner)
            for part in parts_of(learner).values():
                if isinstance(part, nn.Module):
                    group.broadcast(part)
            checkpoint = group.on_first(lambda: stack.enter_context(claim(folder, resume)))
            if checkpoint:
                group.on_first(lambda: check_resumable(folder, checkpoint, settings, inputs))
            run = Run(folder, learner, inputs, group, checkpoint)
        if group.rank == 0:
            _say_which_learner(plan)
        return run.finish(progress, on_update)


def _with_rules_spelled_out(keywords: Given) -> Given:
    if "rules" not in keywords:
        return keywords
    ruling = {name: keywords[name] for name in ("rules", *HOUSE_RULES) if name in keywords}
    others = {name: value for name, value in keywords.items() if name not in ruling}
    rules = dict(vars(rules_from(ruling)))
    return {"players": rules.pop("num_players")} | rules | others


def _say_which_learner(plan: Plan) -> None:
    """Python shows only warnings unless it is asked for more, and a surprise must be seen."""
    algo = plan.settings.algo
    because = f", since {plan.reason}" if plan.reason else ""
    level = logging.WARNING if plan.reason and algo != "rollout" else logging.INFO
    logging.getLogger("knockout_train").log(level, "Training with %s%s.", algo, because)

"""The settings of a run: those that every learner has, and a model for each of ours.

The command's flags are made from these, so this module must not import torch.
"""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from knockout_env import Rules

Given = dict[str, Any]  # settings by name, the house rules among them

LINE_UPS = "against", "report_against"
NAMED = (*LINE_UPS, "algo", "start", "network", "encoding", "reward")  # these may name code
SHAPE = "architecture", "width", "depth"  # of the built-in network


def _about(meaning: str, low: float | None = None, high: float | None = None) -> Any:
    return Field(description=meaning, ge=low, le=high)


# These have other defaults for some learners.
Agents = Annotated[
    tuple[str, ...], _about("Train in one seat against this agent, or one for each other seat")
]
EncodingName = Annotated[
    str, _about("clues, tells, moves, flat, history, or your own: mine.py:Mine")
]
Architecture = Annotated[
    Literal["gated", "scorer"], _about("The built-in network that scores moves: gated or scorer")
]
Width = Annotated[int, _about("Units in each hidden layer of the built-in network", 1, 2048)]
Depth = Annotated[int, _about("Hidden layers of the built-in network", 1, 8)]
LearningRate = Annotated[float, _about("The step size, which falls to zero by the end", 1e-9, 1)]
Entropy = Annotated[float, _about("The entropy bonus, which makes the policy softer", 0, 10)]


class Settings(BaseModel):
    """What to train and for how long. A learner's subclass adds settings, and changes defaults."""

    model_config = ConfigDict(strict=True, frozen=True)

    algo: Annotated[
        str, _about("rollout, selfplay, mmd, vine, maskable-ppo, or your own: mine.py:Mine")
    ] = ""
    minutes: Annotated[float, _about("Stop after this long; 2 if steps is not set", 0, 1e6)] = 0
    steps: Annotated[int, _about("Stop after this many of the learner's decisions", 0, 2**62)] = 0
    seed: Annotated[int, _about("With steps, one seed gives the same weights", 0, 2**63 - 1)] = 0

    players: Annotated[
        tuple[int, ...], _about("Table sizes, as in 2,4,7: all, or 4 against an opponent")
    ] = ()
    against: Agents = ()
    seat: Annotated[int | Literal["any"], _about("The learner's seat among them, or any")] = 0
    team: Annotated[
        tuple[int, ...], _about("Pay it for these places, counted on from its own, as in 0,2")
    ] = ()
    reward: Annotated[str, _about("win, rank, tricks, or your own: mine.py:shaped")] = "win"

    encoding: EncodingName = ""
    network: Annotated[str, _about("A torch module of your own, up to 80 MiB: mine.py:Net")] = ""
    start: Annotated[str, _about("Begin from this policy's weights, and take its shape")] = ""
    architecture: Architecture = "gated"
    width: Width = 64
    depth: Depth = 4

    device: Annotated[str, _about("A torch device; the games always run on the CPU")] = "cpu"
    threads: Annotated[int, _about("Torch threads in each process", 1, 1024)] = 1

    report_seconds: Annotated[float, _about("Time between scores and checkpoints", 0, 1e6)] = 10
    report_steps: Annotated[int, _about("Space them by steps, so that curves repeat", 0, 2**62)] = 0
    report_against: Annotated[tuple[str, ...], _about("The opponents for each score")] = ("greedy",)
    report_games: Annotated[int, _about("Games for each score", 1, 10**7)] = 4000
    report_exact: Annotated[bool, _about("Log exact exploitability too, on a short deck")] = False

    mix: tuple[Given, ...] = ()  # more rules to train on: see mix.py
    house_rules: Given = Field(default={}, exclude=True)  # each is given under its own name

    def rules(self, players: int) -> Rules:
        return Rules(players, **self.house_rules)

    @property
    def report_rules(self) -> Rules:
        return self.rules(4 if 4 in self.players else self.players[0])

    @property
    def seating(self) -> Given:
        """As `collect` and the one-seat envs take it."""
        return {"seat": None if self.seat == "any" else self.seat, "team": self.team or None}

    def as_given(self) -> Given:
        values = self.model_dump(mode="json", exclude=None if self.mix else {"mix"})
        alone = {name: "".join(values[name]) for name in LINE_UPS if len(values[name]) < 2}
        return values | alone | self.house_rules

    def spent(self, steps: int, seconds: float) -> float:
        """How much of the budget that is, from 0 to 1."""
        by_time = seconds / (60 * self.minutes or math.inf)
        by_steps = steps / (self.steps or math.inf)
        return min(max(by_time, by_steps), 1.0)


class SelfPlaySettings(Settings):
    optimizer: Annotated[Literal["soap", "adam"], _about("soap or adam")] = "soap"
    learning_rate: LearningRate = 4e-3
    entropy: Entropy = 0.03
    games: Annotated[int, _about("Games played for each update, in each process", 1, 2**16)] = 1024
    epochs: Annotated[int, _about("Passes over those games", 1, 100)] = 1
    minibatches: Annotated[int, _about("Gradient steps in each pass", 1, 4096)] = 24
    values: Annotated[
        Literal["greedy", "heuristic"],
        _about("Whose play gives the round values: greedy or heuristic"),
    ] = "greedy"


class RolloutSettings(SelfPlaySettings):
    @model_validator(mode="after")
    def _has_entropy(self) -> Self:
        if not self.entropy:
            raise ValueError(
                "entropy must be above 0 for rollout, whose logits are advantages over it"
            )
        return self


class PolicyGradientSettings(SelfPlaySettings):
    architecture: Architecture = "scorer"
    width: Width = 128
    depth: Depth = 2
    learning_rate: LearningRate = 1e-2
    entropy: Entropy = 0.05


class ActorCriticSettings(PolicyGradientSettings):
    gae_lambda: Annotated[float, _about("0 trusts the critic, and 1 the result", 0, 1)] = 0.7
    playouts: Annotated[int, _about("Play-outs of the true deal for the critic", 0, 100)] = 6


class PpoSettings(ActorCriticSettings):
    clip: Annotated[float, _about("PPO's clipping range", 0.001, 10)] = 0.2


class VineSettings(PolicyGradientSettings):
    forks: Annotated[
        float, _about("A move not made is also tried, with this times its probability", 0.1, 1000)
    ] = 3.0


class MaskablePpoSettings(Settings):
    against: Agents = ("greedy",)
    encoding: EncodingName = "moves"
    architecture: Architecture = "scorer"
    width: Width = 128
    depth: Depth = 2
    optimizer: Literal["adam"] = "adam"
    learning_rate: LearningRate = 3e-3
    entropy: Entropy = 0.05

    @model_validator(mode="after")
    def _has_its_own_network(self) -> Self:
        if self.network or self.start or self.architecture != "scorer":
            raise ValueError("maskable-ppo takes no network, start or architecture")
        return self


# Where no learner is named, the first that suits is taken.
MODELS: dict[str, type[Settings]] = {
    "rollout": RolloutSettings,
    "selfplay": PpoSettings,
    "mmd": ActorCriticSettings,
    "vine": VineSettings,
    "maskable-ppo": MaskablePpoSettings,
}


def declared(*models: type[Settings]) -> dict[str, Any]:
    """Each setting's pydantic field, from the first of the models that has it."""
    found: dict[str, Any] = {}
    for model in models:
        for name, field in model.model_fields.items():
            if not field.exclude:
                found.setdefault(name, field)
    return found


DECLARED = declared(*MODELS.values())

"""Training for Knock-Out Whist. This is the only package that needs torch.

Torch takes seconds to import, so the names below are loaded when the first of them is used. The
settings and the plots do without it, and so `knockout train --help` and `knockout plot` are quick.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from knockout_env.util import publish

__all__ = [
    "Learner",
    "MovePolicy",
    "MoveScorer",
    "TorchAgent",
    "Trajectories",
    "WhistVecEnv",
    "collect",
    "load_network",
    "train",
]

_MODULES = {
    "Learner": ".runs.learner",
    "MovePolicy": ".sb3.move_policy",
    "MoveScorer": ".networks.move_scorer",
    "TorchAgent": ".networks.agent",
    "Trajectories": ".playing.collector",
    "WhistVecEnv": ".sb3.vec_env",
    "collect": ".playing.collector",
    "load_network": ".networks.loading",
    "train": ".training",
}
_EXTRA = "torch", "stable_baselines3", "sb3_contrib", "tensorboard", "matplotlib", "tomlkit"


def check_extra() -> None:
    for needed in _EXTRA:
        if find_spec(needed) is None:
            raise ModuleNotFoundError(
                f"training needs {needed}, which comes with the extra knockout-env[train]: "
                'run pip install ".[train]" in the clone',
                name=needed,
            )


if TYPE_CHECKING:
    from .networks.agent import TorchAgent
    from .networks.loading import load_network
    from .networks.move_scorer import MoveScorer
    from .playing.collector import Trajectories, collect
    from .runs.learner import Learner
    from .sb3.move_policy import MovePolicy
    from .sb3.vec_env import WhistVecEnv
    from .training import train
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        check_extra()
        for public, module in _MODULES.items():
            globals()[public] = getattr(import_module(module, __name__), public)
        publish(__name__)
        globals()["MovePolicy"].Extractor.__module__ = __name__
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

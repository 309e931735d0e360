"""Knock-Out Whist as a reinforcement-learning environment. docs/api.md lists what is public."""

from importlib.metadata import version
from types import MappingProxyType

import gymnasium
import pettingzoo

from .agent.loading import load_agent
from .agent.protocol import Agent
from .encodings import ENCODINGS
from .encodings.flat import LAYOUT
from .envs.aec import WhistEnv, env, env_from_record
from .envs.gym_env import MaskInObservation, OneSeatEnv
from .envs.vector_env import OneSeatVectorEnv
from .formats.dataset import Dataset
from .formats.making_datasets import record
from .formats.record_arrays import record_arrays
from .formats.record_files import load_records, save_records
from .game.actions import IllegalActionError
from .game.batch import Batch
from .game.events import Events
from .game.notation import Move
from .game.rules import Rules
from .game.view import View
from .util.legacy import serve_old_names
from .util.pickling import publish

__all__ = [
    "ENCODINGS",
    "OBSERVATION_LAYOUT",
    "Agent",
    "Batch",
    "Dataset",
    "Events",
    "IllegalActionError",
    "MaskInObservation",
    "Move",
    "OneSeatEnv",
    "OneSeatVectorEnv",
    "Rules",
    "View",
    "WhistEnv",
    "env",
    "env_from_record",
    "load_agent",
    "load_records",
    "record",
    "record_arrays",
    "save_records",
]
__version__ = version("knockout-env")

OBSERVATION_LAYOUT = MappingProxyType(LAYOUT)

publish(__name__)
serve_old_names()
pettingzoo.register("aec", "KnockoutWhist-v0", entry_point="knockout_env:WhistEnv")
gymnasium.register(
    "KnockoutWhist-v0",
    entry_point="knockout_env:OneSeatEnv",
    vector_entry_point="knockout_env:OneSeatVectorEnv",
)

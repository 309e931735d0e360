"""Knock-Out Whist as a reinforcement-learning environment. docs/api.md lists what is public."""

from importlib.metadata import version
from types import MappingProxyType

import gymnasium
import pettingzoo

from .aec import WhistEnv, env, env_from_record
from .agent import Agent, load_agent
from .batch import Batch
from .cards import Move
from .core.encoding import LAYOUT
from .gym_env import MaskInObservation, OneSeatEnv
from .illegal import IllegalActionError
from .imitation import record_arrays
from .records import load_records, save_records
from .rules import Rules
from .vector_env import OneSeatVectorEnv
from .view import View

__all__ = [
    "OBSERVATION_LAYOUT",
    "Agent",
    "Batch",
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
    "record_arrays",
    "save_records",
]
__version__ = version("knockout-env")

OBSERVATION_LAYOUT = MappingProxyType(LAYOUT)

pettingzoo.register("aec", "KnockoutWhist-v0", entry_point="knockout_env:WhistEnv")
gymnasium.register(
    "KnockoutWhist-v0",
    entry_point="knockout_env:OneSeatEnv",
    vector_entry_point="knockout_env:OneSeatVectorEnv",
)

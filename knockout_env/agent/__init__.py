"""What an agent is, finding one by its name, keeping it apart, and asking it for moves."""

from .capabilities import (
    TIME_LIMIT,
    agreed_time_limit,
    close,
    has_probabilities,
    is_compiled,
    is_quick,
    moves_singly,
    valid_time_limit,
)
from .descriptions import WEIGHTS_FILE, files_named_in, files_of, name_of, parse_spec
from .generators import is_generator
from .hosting.clock import NO_GAME, Fault, noticing_pauses
from .hosting.player import Player, Stream
from .hosting.players import MOST_HOSTS, Entrant, Players
from .hosting.process import GLANCE, SECONDS_TO_EXIT, Ended, Process, spawn
from .hosting.remote import Remote, python_command, serve
from .hosting.stand_in import AgentError, StandIn
from .loading import data_only, imported, load_agent, ready_agent, runs_code
from .protocol import guarded
from .seating import ask, ask_seated, one_for_each_seat, play_out, probabilities_of, ready_opponents
from .sources import make_importable

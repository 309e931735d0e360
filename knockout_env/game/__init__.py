"""Games as objects: the rules in force, a batch, a view, and one game with its past."""

from ..core import CALL, KNOCK, RANKS, draw, family_seed, fresh_seed
from .actions import as_actions
from .batch import MAX_GAMES, check_rng, moves_made, still_playing
from .events import Reward, checked_reward
from .notation import NAMES, SUIT_LETTERS, SUIT_NAMES, look_alike, members, parse_move, pretty
from .position import position_in
from .record import Record, Written, continued, game_from, player_names, printable, record_of
from .rules import (
    HOUSE_RULES,
    Default,
    HouseRules,
    brief,
    checked_team,
    largest_hand,
    rules_from,
)
from .single import Game
from .view import Bools, Floats, Ints

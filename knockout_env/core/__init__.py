"""The engine: a game's state, its rules and its chance. Internal; see docs/architecture.md.

Other folders import the names below, and nothing from the modules. None of this loads Numba.
"""

# isort: off

# Cards, seats and actions, and sets of them as bits.
from .bits import CALL, DECK, KNOCK, MAX_SEATS, NO_SUIT, NOBODY, RANKS, SUITS
from .bits import ALL_CARDS, ONE_SUIT, TWOS, deck_cards, higher_cards, ranks_in, suit_cards, suit_of
from .bits import byte_of, first_from, has, nth
from .ops import count, highest, lowest

# A game's row, whose columns `layout` names, and the log of its moves.
from . import layout
from .backends import Rows, unpack
from .history import Log, action_of, entry, longest_game, note_move, round_begins_at, seat_of

# The rules of a trick, a round and a game, and what they pay.
from .play import cards_that_beat, legal_cards, move, offer_turn
from .play import RoundSetting, round_number, set_up_round, setting_of, start_round, suppose_tricks
from .play import end_round, possible_callers, round_result, safe_seats, seats_with
from .play import deal_round, give_call, next_opener, next_round, open_round
from .play import forfeit, is_over, play_on, prepare_game, start_game
from .rewards import PER_TRICK, REWARDS, WIN, pay, worth

# Chance, as a hash of a seed.
from .chance import LEARNER, WORLD, below, draw, family_seed, fresh_seed, next_seed

# Card counting.
from .counting import cards_held, cards_not_shown, is_void, pool_of, rivals_of, unseen_cards
from .counting import chance_of_exactly, chance_of_none
from .counting import chance_to_hold_up, chance_to_take, chance_unbeaten

# Writing a kernel.
from .ops import INT_MAX, Bool, Buffer, Cards, Float, Int, Seats, only_if, select, some, those
from .ops import copy_into, float_scratch, onward, prefetch, scratch, split, spread
from .ops import LANES
from .layers import add_to, aligned, linear, relu

# Running one. Those that a batch runs are in `kernels`.
from . import kernels
from .kernels import WAIT
from .backends import Backend, NumbaBackend, NumpyBackend, numba_problem
from .backends import CHUNK, chunks, compile_function, compile_rule, run_per_game, run_shared

# The time that is not spent compiling.
from .stopwatch import compile_watchers, working_time

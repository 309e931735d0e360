"""Showing a game: as text, as a picture, in sentences and as a web page."""

from .narration import cost_in_words, tell_deal, tell_game, tell_mistake, tell_move
from .page import fill_template, replay_page
from .phrases import counted, rules_in_words, told_apart, trumps_in_words
from .scene import Scene, scene_of, tricks_so_far
from .screen import METADATA, SCREEN, Screen

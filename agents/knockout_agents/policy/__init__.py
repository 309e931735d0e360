"""Playing trained weights, in NumPy alone."""

from .agent import PolicyAgent, champion, champion2, champion3, champion4, encoding_of, weights_of
from .behaviour import Answers, Sketch, behaves_as, fixed_rewards, fixed_view, sketch_of
from .compiled import CompiledScorer
from .networks import ARCHITECTURES, best_moves
from .own_encoding import OWN, encoding_for, encoding_from, version_of
from .scores import ScoringAgent
from .weights import (
    MOVE_ENCODINGS,
    Arrays,
    EncodingSketch,
    Header,
    Weights,
    architecture_for,
    check_trained_for,
    load_arrays,
    load_weights,
    save_arrays,
    save_weights,
)

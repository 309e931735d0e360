"""What the two search bots have in common."""

import numpy as np
from numpy.typing import NDArray

from knockout_env import View
from knockout_env.game import Ints

from ..bots.built_in import BuiltInAgent


class SearchAgent(BuiltInAgent):
    """Plays the legal move that its search scores highest. Forced moves cost no search."""

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        mask = view.action_mask()
        actions = mask.argmax(axis=1)
        undecided = mask.sum(axis=1) > 1
        scores = self.preferences(view[undecided], rng)
        actions[undecided] = np.where(mask[undecided], scores, -1).argmax(axis=1)
        return np.asarray(actions)

    def preferences(self, view: View, rng: np.random.Generator) -> NDArray[np.float64]:
        raise NotImplementedError

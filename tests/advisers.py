"""Agents that give the same scores at every move."""

import numpy as np

from knockout_agents import RandomAgent


class Scores(RandomAgent):
    def __init__(self, scores):
        self.scores = np.array([scores])

    def preferences(self, view, rng):
        return self.scores


class Explained(Scores):
    preferences_are = "chance to win the game"

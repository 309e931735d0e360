from strategy import Taste

from knockout_agents import Bot


class Picky(Bot):
    def __init__(self):
        self.taste = Taste("H")

    def choose(self, turn):
        return max(turn.legal, key=self.taste.rate)

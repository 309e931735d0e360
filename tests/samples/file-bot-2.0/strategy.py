class Taste:
    def __init__(self, suit):
        self.suit = suit

    def rate(self, move):
        return move.suit == self.suit, move.id

"""A bot in ten lines. Score it with: knockout eval examples/my_bot.py:MyBot"""

from knockout_agents import Bot


class MyBot(Bot):
    def choose(self, turn):
        if turn.trump is None:  # name the suit that we hold most of
            return max(turn.legal, key=[card.suit for card in turn.hand].count)
        if not turn.trick:  # lead our highest card
            return max(turn.legal)
        return min(turn.winners or turn.legal, key=lambda card: (card.suit == turn.trump, card))

"""The conversation with a person at the table."""

import sys
import time

from knockout_agents.search import assumptions_of
from knockout_env import Rules, View
from knockout_env.game import CALL, KNOCK, RANKS, SUIT_NAMES, look_alike, parse_move, pretty
from knockout_env.render import scene_of
from knockout_env.render.text import as_text, console
from knockout_env.util import Output, listed

from .human_game import SEAT, HumanGame
from .output import print_table, say

RULES = """\
How to play
  Everyone plays one card, and those cards are a trick. Try to take tricks!
  If you have a card of the suit that was led, you must play that suit.
  If you have none, play any card. One suit is trumps, and beats all the others.
  The highest trump takes the trick, or else the highest card of the suit led.
  Aces are high. If you take no trick in a round, you are knocked out.
  Each round has one card fewer, and whoever took most tricks names its trumps.
  The last player left wins. On the table, a * marks the card that is winning."""
DOGS_LIFE = """\
The dog's life
  The first players of the game to take no trick are not out yet: they are dogs.
  A dog is dealt one card. In each trick it may play that card, whatever was led,
  or type knock to keep it for a later trick. In the last trick it must play.
  If the card takes a trick, the dog gets a full hand again. If not, it is out."""
TYPING = """\
Type a card, like QS or 10h (C clubs, D diamonds, H hearts, S spades).
You can also type hint, help or quit."""


def _help(rules: Rules) -> str:
    return "\n".join([RULES, DOGS_LIFE, TYPING] if rules.dogs_life else [RULES, TYPING])


def play_at_terminal(human: HumanGame, path: Output, pause: float) -> None:
    game = human.game
    say(_help(game.rules))
    say(f"\nYou play against {listed(human.names[1:], 'and')}.")
    try:
        while not game.over:
            if news := human.news_of_deal():
                say("\n" + "\n".join(news), "bold")
            yours = game.turn == SEAT
            if yours:
                human.save(path)
            deed, *outcome = human.play(_ask(human) if yours else None)
            say(deed)
            if outcome:
                say("\n".join(outcome), "bold")
            if sys.stdout.isatty() and game.is_in(SEAT):
                if outcome:
                    time.sleep(2 * pause)
                elif not yours:
                    time.sleep(pause)
    except (EOFError, KeyboardInterrupt):
        say()
    finally:
        human.save(path)
    follow_up = (
        f"See it again with: knockout replay {path}"
        if game.over
        else f"Carry on with: knockout play --resume {path}"
    )
    say(f"\nThe game is saved. {follow_up}")


def _ask(human: HumanGame) -> int:
    view = human.game.view()
    legal = view.action_mask()[0].nonzero()[0].tolist()
    hand = view.hand[0].nonzero()[0].tolist()
    say()
    console().print(as_text(scene_of(human.game, SEAT, human.names)))
    say(_guidance(view, legal))
    say(
        "Your hand: " + " ".join(f"[{pretty(c)}]" if c in legal else pretty(c) for c in hand),
        "bold",
    )
    choices = listed(map(pretty, legal))
    if len(legal) == 1:
        choices += " (just press Enter)"
    while True:
        say(f"Choose {choices}.")
        typed = input("> ").strip()
        if typed.lower() in ("quit", "q", "exit"):
            raise EOFError
        if typed.lower() in ("hint", "?"):
            _hint(human)
        elif typed.lower() in ("help", "rules"):
            say(_help(view.rules))
        elif not typed and len(legal) == 1:
            return int(legal[0])
        elif typed and (action := _understand(typed, view, legal)) is not None:
            return action


def _guidance(view: View, legal: list[int]) -> str:
    if view.trump[0] < 0:
        return "Name the trump suit. The one you hold most of is usually best."
    if view.dogs[0, SEAT]:
        wait = "Play it now, or knock to wait." if KNOCK in legal else "This is the last."
        return f"You are a dog: your one card has to take a trick. {wait}"
    if view.led[0] < 0:
        return "You start this trick, so you may play any card."
    suit = SUIT_NAMES[view.led[0]]
    if any(card // RANKS == view.led[0] for card in legal):
        return f"{suit.capitalize()} were led, so you must play one of the cards in [brackets]."
    return f"You have no {suit}, so you may play any card."


def _understand(typed: str, view: View, legal: list[int]) -> int | None:
    try:
        action = parse_move(typed)
    except ValueError:
        say(
            f"Sorry, I did not understand{look_alike(typed)}. "
            "Type a card like QS or 10h, or hint, help or quit."
        )
        return None
    if action in legal:
        return action
    if view.trump[0] < 0:
        say("First name the trump suit.")
    elif action < CALL and view.hand[0, action]:
        say(f"Not {pretty(action)}: you have {SUIT_NAMES[view.led[0]]}, so you must play one.")
    else:
        say("That is not one of your cards.")
    return None


def _hint(human: HumanGame) -> None:
    prospects = human.hint()
    rows = ([pretty(p.action), f"{p.survive:.0%}", f"{p.win:.0%}"] for p in prospects)
    title = f"I would choose {pretty(prospects[0].action)}."
    print_table(title, ["Move", "Chance to stay in", "Chance to win"], rows)
    say(assumptions_of(human.adviser))

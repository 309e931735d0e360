"""What a contest raises when an agent is at fault."""

from knockout_env import Batch
from knockout_env.agent import NO_GAME, Fault
from knockout_env.game import Game, Record, brief, record_of

from ..reports.results import Results


class BotError(RuntimeError):
    """An agent raised, crashed, made an illegal move or ran out of time.

    `env_from_record(error.record)` is the position, and `results` has the shards that finished.
    """

    agent: str
    record: Record | None  # None if it failed outside any game
    results: Results


def bot_error(name: str, what: Fault | str, asked: Batch | None = None) -> BotError:
    """`what` follows the name in a sentence, and `asked` has the games that it was asked about."""
    parts = [f"{name} {what}"]
    record = None
    if asked is not None:
        game = what.game if isinstance(what, Fault) else NO_GAME
        if game == NO_GAME and len(asked) > 1:
            parts.append(f"It was given {len(asked)} games at once, of which this is the first.")
        record, shown = _position(asked[max(game, 0)])
        parts.append(shown)
    error = BotError("\n\n".join(parts))
    error.agent = name
    error.record = record
    return error


def _position(game: Batch) -> tuple[Record, str]:
    """Its record, and its picture with the code that reaches it."""
    from knockout_env.render import scene_of
    from knockout_env.render.text import as_text

    seed = int(game.seeds[0])
    history = game.view().history[0]
    actions = history[history >= 0].tolist()
    position = Game.dealt(game.rules, seed, actions)
    table = as_text(scene_of(position, int(game.current_player[0]))).plain
    arguments = ", ".join(f"{key}={value!r}" for key, value in brief(game.rules).items())
    return record_of(position), (
        f"{table}\n\n"
        f"To reproduce it:\n"
        f"  env = knockout_env.env({arguments})\n"
        f"  env.reset(seed={seed})\n"
        f"  for action in {actions}: env.step(action)\n"
        f"  agent.act(env.view(), numpy.random.default_rng())"
    )

"""knockout replay, knockout advise"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import Json, Overwrite, Seed
from .output import print_table, say

WORLDS = 3000


def replay(
    file: Annotated[Path, Argument(help="Records as JSON or JSON Lines, or a dataset.")],
    game: Annotated[int, Option(help="Which game of the file, from 1.")] = 1,
    html: Annotated[Path | None, Option(help="Write a page that steps through the game.")] = None,
    agent: Annotated[list[str] | None, Option(help="Show its preferences in the page.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Check a recorded game, and print it or write it as a web page.

    A record from `exploit --records` also shows its mistake, and its page opens there.
    """
    from knockout_env.agent import files_of, ready_agent
    from knockout_env.formats import Dataset, is_dataset, mistake_in, read_game
    from knockout_env.game import Written, game_from, player_names
    from knockout_env.render import replay_page, scene_of, tell_game, tell_mistake, told_apart
    from knockout_env.render.text import as_text, console
    from knockout_env.util import check_writable, whole_number, write_atomically

    if agent and not html:
        raise ValueError("--agent is for the page, so it needs --html")
    inputs = [file, *(one for name in agent or () for one in files_of(name))]
    target = check_writable(html, overwrite, inputs) if html else None
    if dataset := Dataset(file) if is_dataset(file) else None:
        number = whole_number(f"the game to take from {file}", game, 1, len(dataset))
        record: Written = dataset[number - 1]
        played = game_from(record)
    else:
        played, record, later = read_game(file, game)
    names = player_names(record, played.rules.num_players)
    mistake = mistake_in(record, played)
    if target:
        advisers = {name: ready_agent(name, played.rules) for name in agent or ()}
        write_atomically(target, replay_page(played, names, advisers, mistake))
        say(f"Wrote {target}")
        return
    for line in tell_game(played, names):
        say(line)
    if mistake:
        position = mistake.position
        names = told_apart(names)
        say("\nThe mistake", "bold")
        console().print(as_text(scene_of(position, position.turn, names)))
        say("\n".join(["", *tell_mistake(mistake, names)]))
    if (games := len(dataset) if dataset else game + sum(1 for _ in later)) > 1:
        say(f"\nThis was game {game} of {games:,}. Choose another with --game.")


def advise(
    file: Annotated[Path, Argument(help="What you know: see docs/formats.md.")],
    worlds: Annotated[
        int | None, Option(help=f"How many deals to sample; {WORLDS:,} by default.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    agent: Annotated[
        str | None, Option(help="Ask this agent in place of expert2. It needs chances(view, rng).")
    ] = None,
) -> None:
    """Estimate each legal move's chances, from what one player knows.

    \b
    The file has lines such as these, with the cards in the order they were played:
      players: 3
      trumps: hearts
      hand: QS 10h 4D
      played: AC 7C 2H, KD 9D
    """
    import numpy as np

    from knockout_agents.search import advise, assumptions_of, expert2
    from knockout_env.agent import ready_agent
    from knockout_env.formats import read_notes
    from knockout_env.game import NAMES, pretty, printable
    from knockout_env.util import valid_seed

    if agent and worlds is not None:
        raise ValueError("--worlds is for the usual adviser; give an --agent its own options")
    view = read_notes(file)
    rng = np.random.default_rng(valid_seed(seed))
    worlds = WORLDS if worlds is None else worlds
    with redirect_stdout(sys.stderr):  # for whatever a user's agent prints
        adviser = ready_agent(agent, view.rules) if agent else expert2(worlds)
        prospects = advise(view, adviser, rng)
        assumes = assumptions_of(adviser)
    if as_json:
        moves = [{"move": NAMES[p.action], "survive": p.survive, "win": p.win} for p in prospects]
        source = {"worlds": None if agent else worlds, "agent": agent or "expert2"}
        print(json.dumps({"moves": moves, **source, "assumes": assumes, "seed": seed}))
        return
    print_table(
        "Your chances after each move, best first",
        ["Move", "Survive the round", "Win the game"],
        ([pretty(p.action), f"{p.survive:.1%}", f"{p.win:.1%}"] for p in prospects),
    )
    say(f"\nAs estimated by {agent or f'expert2, from up to {worlds:,} deals that fit'}.")
    say(printable(assumes))
    say("Against rivals who play otherwise, the true chances can be far from these.")

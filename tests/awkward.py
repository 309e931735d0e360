"""Bots that are unlike ours, written as files."""

from pathlib import Path

BOT = """
import asyncio, ctypes, os, random, signal, sqlite3, subprocess, sys, time
import numpy as np
from knockout_agents import Bot
HERE = os.path.dirname(__file__)
{head}
class B(Bot):
    def __init__(self, **options):
        {made}

    def choose(self, turn):
        return {move}

    def close(self):
        {closed}

    def limit_time(self, seconds):
        return {limit}
"""


def write(name, move="turn.legal[0]", head="", made="pass", closed="pass", limit=3600):
    """Unless it is to hang, it has all the time that a slow machine needs."""
    Path(name).parent.mkdir(exist_ok=True)
    source = BOT.format(move=move, head=head, made=made, closed=closed, limit=limit)
    Path(f"{name}.py").write_text(source)
    return f"{name}.py:B"


def figures(results):
    """All but what tells how the games came to be played."""
    about_the_run = "ms_per_move", "games_reused", "reused", "changed", "damaged_rows"
    return {k: v for k, v in results.items() if k not in (*about_the_run, "disqualified")}

"""Results go to stdout, and progress to stderr. Rich is imported late, to keep `--help` quick."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

PLAIN_INTERVAL = 10  # seconds between progress lines, where there is no terminal to draw a bar in


def say(line: str = "", style: str = "", stderr: bool = False) -> None:
    from knockout_env.render.text import coloured, console

    console(stderr).print(coloured(line, style))


def print_table(title: str, headings: list[str], rows: Iterable[list[str]], names: int = 1) -> None:
    say(f"\n{title}", "bold")
    print_columns(headings, rows, names)


def print_columns(headings: list[str], rows: Iterable[list[str]], names: int) -> None:
    """The first `names` columns are text, which may wrap, and the rest are figures."""
    from rich import box
    from rich.table import Table

    from knockout_env.game import printable
    from knockout_env.render.text import coloured, console

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings[:names]:
        table.add_column(heading, overflow="fold")
    for heading in headings[names:]:
        table.add_column(heading, justify="right", overflow="fold", no_wrap=True)
    for row in rows:
        table.add_row(*(coloured(printable(cell)) for cell in row))
    console().print(table, soft_wrap=False)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float, str], None]]:
    """Gives `update(fraction, note)`. Meanwhile, whatever bots print goes to stderr."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = label, BarColumn(20), TimeRemainingColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("", total=1)
    last_printed = time.monotonic()

    def update(fraction: float, note: str) -> None:
        nonlocal last_printed
        bar.update(task, completed=fraction, description=note)
        if bar.disable and time.monotonic() - last_printed > PLAIN_INTERVAL:
            last_printed = time.monotonic()
            print(f"{label} {fraction:4.0%}  {note}", file=sys.stderr)

    with redirect_stdout(sys.stderr), bar:
        yield update

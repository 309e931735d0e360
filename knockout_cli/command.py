"""A command whose flags can be derived from the library, and which takes each of them once."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from inspect import Parameter, Signature
from typing import Annotated, Any, NewType, get_type_hints

from typer import CallbackParam, Context, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

from .output import say

Flags = Mapping[str, tuple[Any, str]]  # each one's type and help, by the name of its keyword

Switch = NewType("Switch", bool)  # the type of a flag that can also turn its setting off


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left to itself, the parser would keep a repeated flag's last value and say nothing."""
        for flag, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if times > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                ctx.fail(f"{flag.opts[0]} takes one value, and was given {times} times")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from knockout_env.util import interruptible, secure_streams

        secure_streams()
        try:
            with interruptible():
                return super().invoke(ctx)
        except BaseException as stop:
            for note in getattr(stop, "__notes__", ()):  # what was saved, and what could not be
                say(note, stderr=True)
            raise


def with_flags(panels: Mapping[str, Callable[[], Flags]]) -> type[Command]:
    """A command with more flags, by their heading in the help. `derived` gives their values.

    They are made on first need, so that `knockout --help` does not wait for the library to load.
    """

    class WithFlags(Command):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self._declared = vars(self).pop("params")

        @cached_property
        def params(self) -> list[Any]:  # type: ignore[override]
            made = (options_for(heading, flags()) for heading, flags in panels.items())
            return sum(made, self._declared)

    return WithFlags


def derived(context: Context) -> dict[str, Any]:
    """The flags from `with_flags` that the user set, as keywords."""
    return dict(context.meta.get("derived", {}))


def rule_flags() -> Flags:
    from dataclasses import fields

    from knockout_env import Rules

    kinds = get_type_hints(Rules)
    return {rule.name: (kinds[rule.name], rule.metadata["help"]) for rule in fields(Rules)[1:]}


Dealing = with_flags({"House rules": rule_flags})


def options_for(heading: str, flags: Flags) -> list[Any]:
    """Typer's options for these flags, whose values `derived` will give."""

    def keep(context: Context, flag: CallbackParam, value: object) -> None:
        if value is not None:
            context.meta.setdefault("derived", {})[flag.name] = value

    def parameter(name: str, kind: Any, text: str) -> Parameter:
        flag = flag_for(name)
        if kind is Switch:
            flag = f"{flag}/--no-{flag[2:]}"
            kind = bool
        option = Option(flag, help=text, rich_help_panel=heading, callback=keep, expose_value=False)
        annotation = Annotated[kind | None, option]
        return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def stub() -> None:
        """Typer reads options from a signature."""

    stub.__signature__ = Signature([parameter(name, *flag) for name, flag in flags.items()])  # type: ignore[attr-defined]
    app = Typer(add_completion=False)
    app.command()(stub)
    return get_command(app).params


def flag_for(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def command_line(words: Iterable[str]) -> str:
    """A command for the user to paste, quoted for this system's shells."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(map(_quoted_for_windows, words))


def _quoted_for_windows(word: str) -> str:
    """Both cmd and PowerShell take double quotes, before which backslashes must be doubled."""
    if re.fullmatch(r"[\w:./\\=+-]+", word):
        return word
    escaped = re.sub(r'(\\*)("|$)', r"\1\1\2\2", word)
    return f'"{escaped}"'

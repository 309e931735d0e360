"""knockout train and knockout plot"""

import json
import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

from typer import Argument, Context, Option, Typer

from .command import (
    Command,
    Flags,
    Switch,
    command_line,
    derived,
    flag_for,
    options_for,
    rule_flags,
    with_flags,
)
from .options import Json, Overwrite, numbers_in
from .output import progress_bar, say

if TYPE_CHECKING:
    from knockout_train.runs.report import Report

commands = Typer()

LISTS_OF_NUMBERS = "players", "team"  # typed as 2,4,7


def _flags_for(names: Iterable[str], models: Mapping[str, Any]) -> Flags:
    """For these fields of the settings models, which are given by their learners' names."""
    flags: dict[str, tuple[Any, str]] = {}
    for name in names:
        fields = {
            algo: model.model_fields[name]
            for algo, model in models.items()
            if name in model.model_fields
        }
        field = next(iter(fields.values()))
        meaning = field.description or name.replace("_", " ").capitalize()
        kind = Switch if field.default is True else _flags_type(name, field.annotation)
        flags[name] = kind, meaning + _defaults(fields, len(models))
    return flags


def _flags_type(name: str, kind: Any) -> Any:
    """What is not a number, a switch or a list of them is taken as text."""
    if get_origin(kind) in (tuple, list) and name not in LISTS_OF_NUMBERS:
        return list[_flags_type(name, get_args(kind)[0])]  # type: ignore[misc]
    if get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,):
        return _flags_type(name, get_args(kind)[0])
    return kind if kind in (int, float, bool) else str


def _defaults(fields: Mapping[str, Any], learners: int) -> str:
    takers: dict[str, list[str]] = {}
    for algo, field in fields.items():
        if field.default and not field.is_required():
            values = field.default if isinstance(field.default, tuple | list) else [field.default]
            takers.setdefault(",".join(map(str, values)), []).append(algo)
    notes = [
        f"{value} by default" if len(some) == learners else f"{value} for {', '.join(some)}"
        for value, some in takers.items()
    ]
    return f" ({'; '.join(notes)})." if notes else "."


def _common_flags() -> Flags:
    from knockout_train.runs.settings import MODELS, Settings, declared

    return _flags_for([name for name in declared(Settings) if name != "mix"], MODELS)


def _learners_flags() -> Flags:
    from knockout_train.runs.settings import DECLARED, MODELS, Settings

    return _flags_for([name for name in DECLARED if name not in Settings.model_fields], MODELS)


PANELS = {
    "Settings (see docs/settings.md)": _common_flags,
    "Settings of some learners": _learners_flags,
    "House rules": rule_flags,
}


class Training(with_flags(PANELS)):  # type: ignore[misc]
    params: list[Any]

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        """A learner of the user's own brings flags of its own."""
        parser = self.make_parser(ctx)
        parser.ignore_unknown_options = True
        algo = parser.parse_args(list(args))[0].get("algo", "")
        if ":" in algo:
            from knockout_train import Learner  # noqa: F401 (it explains a missing extra)
            from knockout_train.runs.planning import own_learner
            from knockout_train.runs.settings import Settings, declared

            learner = own_learner(algo)
            common = Settings.model_fields
            own = [
                name
                for name, field in declared(learner.Settings).items()
                if name not in common or (name != "mix" and field.default != common[name].default)
            ]
            flags = _flags_for(own, {algo: learner.Settings})
            self.params = [flag for flag in self.params if flag.name not in own]
            self.params += options_for(f"Settings of {learner.__name__}", flags)
        return super().parse_args(ctx, args)


@commands.command(cls=Training)
def train(
    context: Context,
    out: Annotated[
        Path | None, Option(help="The run's folder; a new one in runs/ by default.")
    ] = None,
    config: Annotated[
        Path | None, Option(help="A TOML file of settings. Flags override it.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Carry on the run in --out.")] = False,
    as_json: Json = False,
) -> None:
    """Train an agent. Its folder then works wherever an agent is named."""
    settings = {name: value for name, value in derived(context).items() if value not in ([], ())}
    for name in settings.keys() & {*LISTS_OF_NUMBERS, "seat"}:
        numbers = numbers_in(settings[name])
        settings[name] = numbers[0] if name == "seat" and len(numbers) == 1 else numbers
    if out is None and resume:
        raise ValueError("--resume needs --out, the folder of the run to carry on")
    out = out or Path("runs", time.strftime("%Y%m%d-%H%M%S"))
    import knockout_train

    is_first_process = os.environ.get("RANK", "0") == "0"
    latest: Report = {}
    try:
        with progress_bar("Training") as show, _saying_what_is_logged():
            report = knockout_train.train(
                out,
                config=config,
                resume=resume,
                progress=latest.update,
                on_update=lambda now: show(now["fraction"], _note(latest | now)),
                **settings,
            )
    except KeyboardInterrupt as stop:
        if stop.args and is_first_process:
            say(f"Saved. Carry on with: {_command_to_resume(out, settings)}", stderr=True)
        raise
    if is_first_process and as_json:
        print(json.dumps({**report, "out": str(out)}))
    elif is_first_process:
        updates = "1 update" if report["updates"] == 1 else f"{report['updates']:,} updates"
        say(f"Trained for {report['seconds']:.0f} s: {updates}, {_note(report)}.")
        say(f"Saved in {out}. Score it with: {_command_to_score(out, settings, report)}")


@commands.command(cls=Command)
def plot(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="The folders of training runs.")],
    out: Annotated[Path, Option(help="The picture to write: .png, .svg or .pdf.")],
    x: Annotated[str, Option(help="What to draw them against: moves, steps or seconds.")] = "moves",
    y: Annotated[
        list[str] | None,
        Option(help="A column of progress.csv; win_rate by default. Repeat it for more panels."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw learning curves. Runs that differ only in their seed become one band."""
    from knockout_train import check_extra

    check_extra()
    from knockout_train.runs.plotting import plot

    plot(runs, out, x, y or ["win_rate"], overwrite)
    say(f"Wrote {out}.")


@contextmanager
def _saying_what_is_logged() -> Iterator[None]:
    class Saying(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage(), stderr=True)

    logger = logging.getLogger("knockout_train")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler := Saying())
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _note(report: "Report") -> str:
    note = f"{report['steps']:,} steps"
    if "win_rate" in report:
        note += f", wins {report['win_rate']:.1%} against {report['against']}"
        note += f" ({report['players']} players)"
    return note


def _command_to_resume(out: Path, settings: dict[str, Any]) -> str:
    """A saved file never runs code, so whatever may be code is named again."""
    from knockout_train.runs.settings import LINE_UPS, NAMED

    words = ["knockout", "train", "--resume", "--out", str(out)]
    for name in NAMED:
        if name in LINE_UPS:
            for agent in settings.get(name, ()):
                words += [flag_for(name), agent]
        elif ":" in settings.get(name, ""):
            words += [flag_for(name), settings[name]]
    return command_line(words)


def _command_to_score(out: Path, settings: dict[str, Any], report: "Report") -> str:
    from knockout_agents.policy import OWN, load_weights
    from knockout_env.game import brief

    weights = load_weights(out)
    options = []
    if weights.network:
        options.append(f"network={settings.get('network', 'FILE.py:CLASS')}")
    if weights.encoding == OWN and ("encoding" in settings or not weights.network):
        options.append(f"encoding={settings.get('encoding', 'FILE.py:CLASS')}")
    words = ["knockout", "eval", f"{out}:{','.join(options)}" if options else str(out)]

    rules = brief(weights.rules)
    del rules["num_players"]
    if report["players"] != 4:
        rules["players"] = report["players"]
    for name, value in rules.items():
        words += [flag_for(name)] if value is True else [flag_for(name), str(value)]
    return command_line(words)

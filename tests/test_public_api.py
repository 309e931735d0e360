"""samples/api.txt is what users are promised. To rewrite it, run this file as a script."""

import dataclasses
import inspect

from helpers import SAMPLES
from typer.main import get_command

import knockout_agents
import knockout_env
import knockout_env.openspiel
import knockout_train
from knockout_cli import app
from knockout_train.runs.settings import DECLARED


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def describe(name, thing):
    if inspect.isroutine(thing):
        yield name + signature(thing)
    elif inspect.isclass(thing):
        ours = [kind for kind in reversed(thing.__mro__) if kind.__module__.startswith("knockout")]
        members = {key: value for kind in ours for key, value in vars(kind).items()}
        made_by_us = thing in (
            knockout_env.View,
            knockout_env.Agent,
            knockout_agents.Turn,
            knockout_train.Trajectories,
        )
        yield name + (
            "" if made_by_us or not {"__init__", "__new__"} & set(members) else signature(thing)
        )
        for key, value in sorted(members.items()):
            value = getattr(thing, key) if isinstance(value, classmethod) else value
            if not key.startswith("_") and (
                inspect.isroutine(value) or isinstance(value, property)
            ):
                yield from describe(f"{name}.{key}", value)
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
    else:
        yield name


def public_surface():
    for package in (knockout_env, knockout_env.openspiel, knockout_agents, knockout_train):
        for name in package.__all__:
            yield from describe(f"{package.__name__}.{name}", getattr(package, name))
    for name, command in get_command(app).commands.items():
        yield from (f"knockout {name} {flag.opts[0]}={flag.default}" for flag in command.params)
    yield from (f"encoding {name} {one.version}" for name, one in knockout_env.ENCODINGS.items())
    yield from (f"setting {name}={setting.default!r}" for name, setting in DECLARED.items())


def test_the_public_names_and_signatures_change_only_on_purpose():
    assert list(public_surface()) == (SAMPLES / "api.txt").read_text().splitlines()


if __name__ == "__main__":
    (SAMPLES / "api.txt").write_text("\n".join(public_surface()) + "\n")

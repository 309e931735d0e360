"""Calling the methods of an object that lives in a child process."""

import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from ...util.streams import lenient_stream
from .process import Child, Process

LENGTH_BYTES = 8  # each message begins with its length


def python_command(function: Callable[[], object]) -> list[str]:
    """A Python that imports from where this one does, and calls one of our functions."""
    name = function.__name__
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {function.__module__} import {name}"
    return [sys.executable, "-c", f"{code}; {name}()", *(str(Path(p).absolute()) for p in sys.path)]


def nothing() -> None:
    pass


class Remote:
    """The caller's side of `serve`."""

    def __init__(self, child: Child) -> None:
        self.process = Process(child, _messages)

    def call(
        self,
        method: str,
        *arguments: object,
        meanwhile: Callable[[], object] = nothing,
        waiting: Callable[[], object] = nothing,
    ) -> Any:
        """Return or raise what the method does.

        `meanwhile` is called once while it works, and then `waiting` after each vain glance.
        """
        self.process.send(_framed((method, arguments)))
        meanwhile()
        while not (answer := self.process.glance()):
            waiting()
        result, error = pickle.loads(answer)
        if error:
            raise error
        return result


def serve(respond: Callable[..., object]) -> None:
    """Answer each call by `respond(method, *arguments)`, until the input ends."""
    # Whatever is printed goes to standard error, and whatever is read is empty.
    calls = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = lenient_stream(2, sys.stderr)
    logging.getLogger("knockout_env").setLevel(logging.ERROR)  # the caller says when it compiles
    sys.argv[1:] = []

    for message in _messages(calls):
        method, arguments = pickle.loads(message)
        answer: tuple[object, Exception | None]
        try:
            answer = respond(method, *arguments), None
        except Exception as error:
            answer = None, error
        try:
            answers.write(_framed(answer))
            answers.flush()
        except BrokenPipeError:
            os._exit(1)  # the caller has gone


def _framed(value: object) -> bytes:
    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return len(pickled).to_bytes(LENGTH_BYTES) + pickled


def _messages(stream: IO[bytes]) -> Iterator[bytes]:
    while length := int.from_bytes(stream.read(LENGTH_BYTES)):
        if len(message := stream.read(length)) < length:
            return
        yield message

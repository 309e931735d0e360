"""A child process that answers questions, and cannot outlive this one."""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

GLANCE = 0.1  # seconds between looks at whether it still runs: its child may hold its output open
SECONDS_TO_EXIT = 1.0  # once its input has ended


class Child(Protocol):
    """The part of a `Popen` that is needed."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...


class Ended(ChildProcessError):
    """How a process stopped answering, as the rest of a sentence about it."""


def spawn(
    command: list[str], folder: Path | None = None, variables: Mapping[str, str] = {}
) -> Child:
    """In a session of its own, which the terminal's Ctrl-C and Ctrl-Z do not reach."""
    pipe = subprocess.PIPE
    env = {**os.environ, **variables}
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, cwd=folder, env=env, start_new_session=True
    )


class Process:
    """`messages` cuts the child's output into answers."""

    def __init__(self, child: Child, messages: Callable[[IO[bytes]], Iterable[bytes]]) -> None:
        assert child.stdin
        self._child = child
        self._input = child.stdin
        self._answers = queue.SimpleQueue[bytes]()
        self._keeper = None if sys.platform == "win32" else _keeper_of(child.pid)
        threading.Thread(target=self._read, args=[messages], daemon=True).start()

    def send(self, message: bytes) -> None:
        with suppress(OSError):  # it has ended, which the next glance will show
            self._input.write(message)
            self._input.flush()

    def glance(self, seconds: float = GLANCE) -> bytes | None:
        """The next answer, if it comes within so short a time.

        Whoever waits counts glances, and reads no clock. Then a pause is not the child's fault.
        """
        with suppress(queue.Empty):
            return self._answers.get(timeout=seconds) or self._silence()
        if not seconds or self._child.poll() is None:
            return None
        with suppress(queue.Empty):
            return self._answers.get(timeout=GLANCE) or self._silence()
        return self._silence()

    def hang_up(self) -> None:
        """End its input, which tells it to exit."""
        with suppress(OSError):
            self._input.close()

    def stop(self, patience: float = SECONDS_TO_EXIT) -> None:
        """Let it exit by itself for so long. Then kill it, with all that it has started."""
        try:
            if patience:
                self.hang_up()
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(patience)
        finally:
            if self._child.poll() is None:
                kill_descendants(self._child.pid)
                with suppress(OSError):
                    os.kill(self._child.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            if self._keeper and self._keeper.returncode is None:
                self._keeper.communicate()
            self._child.wait()
            self.hang_up()

    def _read(self, messages: Callable[[IO[bytes]], Iterable[bytes]]) -> None:
        assert self._child.stdout
        with self._child.stdout as output:
            for message in messages(output):
                self._answers.put(message)
        self._answers.put(b"")

    def _silence(self) -> bytes:
        try:
            status = self._child.wait(SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            raise Ended("closed its standard output") from None
        how = f"by signal {-status}" if status < 0 else f"with exit status {status}"
        raise Ended(f"ended {how}")


def _keeper_of(group: int) -> "subprocess.Popen[bytes]":
    """A shell that kills the group when its input ends, as that does even if we get `kill -9`."""
    command = ["/bin/sh", "-c", f"read line; kill -{signal.SIGKILL.value} -{group}"]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )


def kill_descendants(pid: int) -> None:
    """Even those that have left its group."""
    import psutil  # type: ignore[import-untyped]

    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                process.kill()

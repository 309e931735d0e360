"""Starting hosts quickly, as forks of a process that has imported our packages and nothing else.

A new Python takes about fifty times as long, and a large league starts thousands of hosts. The
standard library's fork server would run the user's script again, and refuses to start inside a
process pool.
"""

import ctypes
import gc
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from typing import IO

from .process import Child, kill_descendants, spawn
from .remote import python_command

CAN_FORK = sys.platform == "linux"  # on macOS the system's libraries do not survive a fork
SAME_HASHES = {"PYTHONHASHSEED": "0"}  # so that a bot's sets have one order in every process
MESSAGE_BYTES = 64
PR_SET_CHILD_SUBREAPER = 36


class Launcher:
    """Starts children that run `main`, which must begin by calling `fork_on_request`."""

    def __init__(self, main: Callable[[], object]) -> None:
        self._command = python_command(main)
        self._lock = threading.Lock()
        if CAN_FORK:
            self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self._server = subprocess.Popen(
                    self._command,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=SAME_HASHES | os.environ,
                    start_new_session=True,
                )

    def start(self) -> Child:
        return _Fork(self) if CAN_FORK else spawn(self._command, variables=SAME_HASHES)

    def ask(self, question: str, descriptors: Sequence[int] = ()) -> str:
        with self._lock:
            # By its tag, the answer to a question that Ctrl-C cut short is passed over.
            tag = str(time.monotonic_ns())
            with suppress(OSError):
                socket.send_fds(self._line, [f"{tag} {question}".encode()], descriptors)
                while answer := self._line.recv(MESSAGE_BYTES).decode():
                    if answer.startswith(tag):
                        return answer.split()[1]
            raise ChildProcessError("the process that starts the agents has ended")

    def close(self) -> None:
        if CAN_FORK:
            with self._line:
                self._line.shutdown(socket.SHUT_RDWR)  # even if a fork of ours has it open too
            self._server.wait()


class _Fork:
    """A child of the launcher, which alone can learn how it ended."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._status: int | None = None
        its_input, ours_to_write = os.pipe()
        ours_to_read, its_output = os.pipe()
        self.stdin: IO[bytes] | None = os.fdopen(ours_to_write, "wb")
        self.stdout: IO[bytes] | None = os.fdopen(ours_to_read, "rb")
        try:
            self.pid = int(launcher.ask("fork", [its_input, its_output]))
        finally:
            os.close(its_input)
            os.close(its_output)

    def poll(self) -> int | None:
        if self._status is None and (answer := self._launcher.ask(str(self.pid))) != "running":
            self._status = int(answer)
        return self._status

    def wait(self, timeout: float | None = None) -> int:
        began = time.monotonic()
        while (status := self.poll()) is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired("a host", timeout)
            time.sleep(0.001)
        return status


def fork_on_request() -> None:
    """Serve the `Launcher`. This returns in each new child, and never in the server."""
    if not CAN_FORK:
        return
    import_module("knockout_agents")  # nearly every bot does
    gc.freeze()  # so that the children go on sharing its pages
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # whatever a host orphans becomes ours
    with socket.socket(fileno=os.dup(0)) as line, suppress(ConnectionError):
        while True:
            message, descriptors, *_ = socket.recv_fds(line, MESSAGE_BYTES, 2)
            if not message:
                break
            tag, question = message.decode().split()
            if question == "fork":
                if not (child := os.fork()):
                    _become_a_child(descriptors)
                    return
                answer = str(child)
            else:
                answer = _status_of(int(question))
            for descriptor in descriptors:
                os.close(descriptor)
            line.send(f"{tag} {answer}".encode())
    with suppress(ChildProcessError):  # none is left
        while True:
            os.waitpid(-1, os.WNOHANG)
            kill_descendants(os.getpid())
    os._exit(0)


def _become_a_child(descriptors: list[int]) -> None:
    os.setsid()
    for standard, descriptor in enumerate(descriptors):
        os.dup2(descriptor, standard)
        os.close(descriptor)


def _status_of(child: int) -> str:
    ended, status = os.waitpid(child, os.WNOHANG)
    return str(os.waitstatus_to_exitcode(status)) if ended else "running"

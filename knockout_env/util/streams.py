"""Standard streams that cannot cost a run its work, whatever has become of them."""

import errno
import io
import os
import sys
from typing import Any, TextIO

NOBODY_READS = errno.EPIPE, errno.EIO, errno.EBADF  # a closed pipe, terminal or descriptor


class _Lenient(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in NOBODY_READS:
                raise
            return len(data)


def lenient_stream(descriptor: int, like: TextIO) -> TextIO:
    buffer = io.BufferedWriter(_Lenient(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, like.encoding, "backslashreplace", line_buffering=True)


def secure_streams() -> None:
    """For a command, which has the process to itself."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the next file to be opened would take its number
            stream = os.fdopen(os.open(os.devnull, os.O_RDWR), mode)
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)
    if sys.stdout is vars(sys)["__stdout__"] and not sys.stdout.isatty():
        # Results that are piped get a descriptor of their own, and what native code prints goes
        # aside. That lasts until the process ends, which is when C writes out its buffer.
        sys.stdout = lenient_stream(os.dup(1), sys.stdout)
        os.dup2(2, 1)
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        if sys.platform != "win32" and (stream := getattr(sys, name)) is vars(sys)[f"__{name}__"]:
            setattr(sys, name, lenient_stream(descriptor, stream))

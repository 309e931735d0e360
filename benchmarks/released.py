"""Runs one of `loops` on release 2.0.0, in a process that takes turns with ours.

The release comes from the clone's history, and is kept so that it compiles only once.
"""

import os
import subprocess
import sys
import time
import zipfile
from io import BytesIO
from pathlib import Path

import loops

COMMIT = "4a2c83e"
ROOT = Path(__file__).resolve().parent.parent
TREE = ROOT / ".venv-bench" / "release-2.0.0"


class Released:
    """It is called as the loop is, and has a clock of its own for the CPU time that it took."""

    def __init__(self, loop):
        if not TREE.exists():
            archive = subprocess.check_output(["git", "archive", "--format=zip", COMMIT], cwd=ROOT)
            zipfile.ZipFile(BytesIO(archive)).extractall(TREE)
        path = os.pathsep.join(str(TREE / folder) for folder in (".", "agents", "train"))
        self._process = subprocess.Popen(
            [sys.executable, __file__, loop.__name__],
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._seconds = 0.0

    def __call__(self):
        print(file=self._process.stdin, flush=True)
        done, seconds = map(float, self._process.stdout.readline().split())
        self._seconds += seconds
        return done

    def clock(self):
        return self._seconds


if __name__ == "__main__":
    assert Path(loops.ko.__file__).is_relative_to(TREE)
    run = getattr(loops, sys.argv[1])()
    for _ in sys.stdin:  # until the benchmark ends
        start = time.process_time()
        print(run(), time.process_time() - start, flush=True)

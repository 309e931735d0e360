"""Taking a run's folder, without harm to what is in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from knockout_env.agent import WEIGHTS_FILE

from .checkpoint import Checkpoint, load_checkpoint
from .files import CHECKPOINT_FILE, RUN_FILES


@contextmanager
def claim(out: Path, resume: bool) -> Iterator[Checkpoint | None]:
    """Hold the folder against other processes, and give its checkpoint if it has one."""
    lock = filelock.FileLock(out / ".lock", timeout=0)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(f"another process is training in {out}") from None
    except OSError as error:
        raise ValueError(f"cannot train in {out}: {error.strerror}") from None
    try:
        if not resume:
            refuse_another_run(out)
        checkpoint = None
        if (out / CHECKPOINT_FILE).exists():
            checkpoint = load_checkpoint(out / CHECKPOINT_FILE)
        elif (out / WEIGHTS_FILE).exists():
            raise ValueError(f"{out} has weights but no {CHECKPOINT_FILE}, so it cannot resume")
        for name in RUN_FILES:
            for draft in out.glob(f".*{name}.*.tmp"):  # left by a process that was killed
                draft.unlink()
        yield checkpoint
    finally:
        lock.release()


def refuse_another_run(out: Path) -> None:
    for name in RUN_FILES:
        if (out / name).exists():
            raise ValueError(
                f"{out} already holds a run ({name}); resume it, or use another folder"
            )

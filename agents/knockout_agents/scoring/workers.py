"""Playing shards here, in worker processes or on a Dask cluster."""

import signal
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice

from .shards import Outcome, Shard, play_shard

CLUSTER_TIMEOUT = 15  # seconds to wait for the scheduler, and again for its first worker
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def play_all(
    shards: Iterable[Shard], workers: int, cluster: str | None
) -> Iterator[tuple[int, Shard, Outcome]]:
    """Each shard, numbered, as it finishes. Only a few are under way at once, so memory is flat."""
    numbered = enumerate(shards)
    if workers == 1 and cluster is None:
        yield from ((number, shard, play_shard(shard)) for number, shard in numbered)
        return

    with _processes(workers) if cluster is None else _cluster(cluster) as (executor, slots):
        running: dict[Future[Outcome], tuple[int, Shard]] = {}
        while True:
            for number, shard in islice(numbered, 3 * slots - len(running)):
                running[executor.submit(play_shard, shard)] = number, shard
            if not running:
                return
            finished = wait(running, return_when=FIRST_COMPLETED).done
            for future in sorted(finished, key=lambda future: future.exception() is not None):
                number, shard = running.pop(future)
                yield number, shard, _result(future, shard)


def _result(future: Future[Outcome], shard: Shard) -> Outcome:
    try:
        return future.result()
    except Exception as error:
        if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
            raise
        names = ", ".join(entrant.name for entrant in shard.entrants.values())
        raise ChildProcessError(
            f"a worker died while {names} were playing, with seed {shard.seed}; "
            "a bot may have crashed it, or memory ran out"
        ) from error


def _quieten() -> None:
    """Ctrl-C is for the parent to handle, and stdout is for its results."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr


@contextmanager
def _processes(workers: int) -> Iterator[tuple[Executor, int]]:
    import loky

    executor = loky.ProcessPoolExecutor(workers, initializer=_quieten, env=ONE_THREAD)
    try:
        yield executor, workers
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        import distributed
    except ImportError:
        raise ValueError(
            'a cluster needs Dask: run pip install ".[cluster]" in the clone'
        ) from None
    try:
        client = distributed.Client(address, timeout=CLUSTER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT)
        except TimeoutError:
            raise ValueError(f"the Dask scheduler at {address} has no workers") from None
        yield client.get_executor(pure=False), sum(client.nthreads().values())

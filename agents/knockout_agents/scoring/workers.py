"""Playing shards here, in worker processes or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue

from knockout_env import __version__
from knockout_env.agent import (
    Ended,
    Entrant,
    Players,
    Remote,
    make_importable,
    python_command,
    serve,
    spawn,
)
from knockout_env.util import show, whole_number

from .referee import play_shard
from .shards import Outcome, Shard

CLUSTER_TIMEOUT = 15  # seconds to wait for the scheduler, and for its first worker
AHEAD = 8  # shards that are sent out for each worker
SECONDS_TO_EXIT = 5.0
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Submit = Callable[[Shard], Future[Outcome]]
Keep = Callable[[Shard, Outcome], None]


class Workers:
    def __init__(self, processes: int, cluster: str | None) -> None:
        self._processes = whole_number("workers", processes, 1, 256)
        self._cluster = cluster
        if not isinstance(cluster, str | None):
            raise ValueError(f"cluster must be a scheduler's address, not {show(cluster)}")
        if cluster is not None and processes > 1:
            raise ValueError("give either workers or a cluster, not both")

    def play(
        self, shards: Iterable[Shard], players: Players, keep: Keep
    ) -> Generator[tuple[Shard, Outcome], None, None]:
        """Each shard with its outcome, in order. `keep` gets each as soon as it is finished."""
        if self._processes == 1 and self._cluster is None:
            for shard in shards:
                keep(shard, outcome := play_shard(shard, players))
                yield shard, outcome
            return
        packed = cache(Entrant.packed)
        with _cluster(self._cluster) if self._cluster else _pool(self._processes) as (submit, size):

            def send(shard: Shard) -> Future[Outcome]:
                entrants = {number: packed(one) for number, one in shard.entrants.items()}
                return submit(replace(shard, entrants=entrants))

            yield from _in_order(iter(shards), send, keep, AHEAD * size)


def _in_order(
    shards: Iterator[Shard], submit: Submit, keep: Keep, most_at_once: int
) -> Iterator[tuple[Shard, Outcome]]:
    """So that it cannot matter who finished first."""
    queue = deque[tuple[Shard, Future[Outcome]]]()
    running: dict[Future[Outcome], Shard] = {}
    while True:
        while len(queue) < most_at_once and (shard := next(shards, None)):
            running[future := submit(shard)] = shard
            queue.append((shard, future))
        if not queue:
            return
        shard, first = queue.popleft()
        while first in running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                finished = running.pop(future)
                if not future.exception():
                    keep(finished, future.result())
        yield shard, first.result()


@contextmanager
def _worker() -> Iterator[Callable[[Shard], Outcome]]:
    """A process that plays shards."""
    remote = Remote(spawn(python_command(_work), variables=ONE_THREAD))

    def play(shard: Shard) -> Outcome:
        try:
            outcome: Outcome = remote.call("play", shard)
        except Ended as how:
            names = ", ".join(entrant.name for entrant in shard.entrants.values())
            raise ChildProcessError(
                f"a worker {how} while {names} were playing; an agent that was passed as an "
                "object may have crashed it, or memory ran out"
            ) from None
        return outcome

    try:
        yield play
    except BaseException:
        remote.process.stop(patience=0)
        raise
    remote.process.stop(SECONDS_TO_EXIT)


def _work() -> None:
    make_importable(Path.cwd())
    with ExitStack() as stack:
        players_for = cache(lambda *options: stack.enter_context(Players(*options)))
        serve(lambda _, shard: play_shard(shard, players_for(shard.rules, shard.time_limit)))


@contextmanager
def _pool(size: int) -> Iterator[tuple[Submit, int]]:
    idle = SimpleQueue[Callable[[Shard], Outcome]]()

    def play(shard: Shard) -> Outcome:
        worker = idle.get()
        try:
            return worker(shard)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        threads = ThreadPoolExecutor(size)
        stack.callback(threads.shutdown, cancel_futures=True)  # last, once the workers have gone
        for _ in range(size):
            idle.put(stack.enter_context(_worker()))
        yield lambda shard: threads.submit(play, shard), size


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Submit, int]]:
    try:
        import distributed
        from distributed.comm.core import CommClosedError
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
        for found in client.run(version, "knockout-env", on_error="return").values():
            _check_release(found, __version__)
        submit = partial(client.get_executor(pure=False).submit, _play_on_dask, __version__)
        try:
            yield submit, max(sum(client.nthreads().values()), 8)  # more workers may join
        except (CancelledError, CommClosedError, distributed.KilledWorker) as error:
            raise ConnectionError(
                f"the Dask scheduler at {address} cancelled the games, or has stopped: {error}"
            ) from error


def _play_on_dask(release: str, shard: Shard) -> Outcome:
    """A user's object gets a new process: Dask's shares its generators, and keeps old modules."""
    _check_release(__version__, release)
    if any(entrant.is_users_object for entrant in shard.entrants.values()):
        with _worker() as play:
            return play(shard)
    with Players(shard.rules, shard.time_limit) as players:
        return play_shard(shard, players)


def _check_release(found: object, needed: str) -> None:
    if found != needed:
        has = f"knockout-env {found}" if isinstance(found, str) else "no knockout-env"
        raise ValueError(f"a Dask worker has {has}, and needs {needed}")

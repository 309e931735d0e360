"""The processes that train together under torchrun, or the one that trains alone."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import nn

from knockout_env.util import seeded_globals

from .settings import Settings

T = TypeVar("T")

# Torch has one generator and one count of threads for the whole process. So runs on several
# threads take turns, and each gives the weights that it would alone.
ONE_AT_A_TIME = threading.RLock()

_GROUPS = count()


@dataclass
class ProcessGroup:
    """Every process must make the same calls, in the same order."""

    rank: int = 0
    size: int = 1
    gloo: dist.ProcessGroup | None = None
    device: torch.device = torch.device("cpu")  # noqa: RUF009 (it is immutable)

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.gloo)
        return values

    def on_first(self, task: Callable[[], T]) -> T:
        """The first process does the task and shares the result, so only it needs the folder."""
        result: Any = None
        if self.rank == 0:
            try:
                result = task()
            except ValueError as error:
                result = error
        if isinstance(result := self.gather(result)[0], ValueError):
            raise result
        return result  # type: ignore[no-any-return]

    def broadcast(self, networks: nn.Module) -> None:
        """A user's network may have been made differently in each process."""
        if self.size > 1:
            state = {name: tensor.cpu() for name, tensor in networks.state_dict().items()}
            networks.load_state_dict(self.on_first(lambda: state))

    def average_gradients(self, networks: nn.Module) -> None:
        if self.size > 1:
            gradients = [one.grad for one in networks.parameters() if one.grad is not None]
            flat = nn.utils.parameters_to_vector(gradients).cpu() / self.size
            dist.all_reduce(flat, group=self.gloo)
            nn.utils.vector_to_parameters(flat.to(self.device), gradients)

    def use_device(self, device: str) -> None:
        if device == "cuda" and self.size > 1:
            device = f"cuda:{os.environ['LOCAL_RANK']}"
        try:
            self.device = torch.device(device)
            torch.zeros(1, device=self.device).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).splitlines()[0][:120]
            raise ValueError(f"device {device!r} cannot be used: {reason}") from None

    @contextmanager
    def turn(self, settings: Settings) -> Iterator[None]:
        """Set torch up for a stretch of this run's work, and afterwards put it back."""
        with ONE_AT_A_TIME, seeded_globals(settings.seed), torch.enable_grad():
            threads_before = torch.get_num_threads()
            torch.set_num_threads(settings.threads)
            try:
                yield
            finally:
                torch.set_num_threads(threads_before)


@cache
def _rendezvous() -> tuple[Any, int, int]:
    return next(dist.rendezvous("env://"))  # type: ignore[attr-defined, no-any-return]


@contextmanager
def join_group() -> Iterator[ProcessGroup]:
    """The networks are small, so gradients go by way of the CPU and Gloo on any device."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ProcessGroup()
        return
    theirs = dist.is_initialized()  # the caller's own group is left as it is
    if not theirs:
        store, rank, size = _rendezvous()
        # torchrun's store outlives a group, and still holds the last group's addresses.
        prefix = f"knockout/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_GROUPS)}"
        store = dist.PrefixStore(prefix, store)  # type: ignore[attr-defined]
        dist.init_process_group("gloo", store=store, rank=rank, world_size=size)
    group = dist.new_group(backend="gloo") if theirs else None
    try:
        yield ProcessGroup(dist.get_rank(), dist.get_world_size(), group)
    finally:
        dist.destroy_process_group(group)

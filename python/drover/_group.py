"""The collectives that Drover itself makes among the trainers."""

import ctypes
import datetime
import json
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from . import _native

Result = TypeVar("Result")

# The launcher holds the deadlines. This is about the most that fits in Gloo's clock.
TIMEOUT = datetime.timedelta(days=24)
_SUM, _SIGNAL, _AWAIT_SIGNAL = range(3)


def _tensor(memory: bytearray | memoryview) -> torch.Tensor:
    return torch.frombuffer(memory, dtype=torch.uint8)


class Group:
    """A Gloo group of Drover's own, so that the user's collectives and these never interleave.

    Gloo is not encrypted, so `gather` is only for flags, sizes and summed metrics. `broadcast` and
    `collect` go through the servers.
    """

    def __init__(self, rank: int, size: int) -> None:
        self.rank = rank
        self.size = size
        self.callback = _native.GroupCallback(self._serve)
        """For the library, which makes a checkpoint's collectives."""
        self.job = ctypes.c_void_p()
        """The library's handle, in a job."""
        self._gloo: Any = None
        self._failure: BaseException | None = None

    def connect(self) -> None:
        """Call once the default process group exists. This one outlives it."""
        store = dist.PrefixStore("drover", dist.distributed_c10d._get_default_store())
        self._gloo = dist.ProcessGroupGloo(store, self.rank, self.size, TIMEOUT)

    def close(self) -> None:
        """Ends Gloo's threads. One that frees a tensor while Python exits aborts the process."""
        self._gloo = None

    def start_gather(self, own: torch.Tensor) -> Callable[[], torch.Tensor]:
        """Returns what waits for all ranks' tensors, which have one shape."""
        every = own.new_empty((self.size, *own.shape))
        if self.size == 1:
            return lambda: own[None]
        work = self._gloo.allgather([list(every)], [own])

        def finish() -> torch.Tensor:
            work.wait()
            return every

        return finish

    def gather(self, own: object) -> list[Any]:
        """All ranks' values, by way of JSON."""
        text = json.dumps(own).encode()
        sizes = self.start_gather(torch.tensor([len(text)]))().flatten().tolist()
        every = self.start_gather(_tensor(bytearray(text.ljust(max(sizes)))))()
        return [json.loads(bytes(_native.bytes_of(padded))) for padded in every]

    def broadcast(self, own: bytes) -> bytes:
        """Gives every rank the bytes of rank 0."""
        return self._ask("job_broadcast", own, len(own))

    def collect(self, own: bytes) -> list[bytes]:
        """Gives rank 0 the other ranks' bytes."""
        sizes = self.gather(len(own))
        if self.rank > 0:
            self._ask("job_send_to", own, len(own), 0)
            return []
        others = [bytearray(size) for size in sizes[1:]]
        for rank, memory in enumerate(others, 1):
            self._ask("job_receive_from", _tensor(memory), len(memory), rank)
        return list(map(bytes, others))

    def _ask(self, name: str, *arguments: object) -> bytes:
        return self.through_library(lambda: _native.ask(name, self.job, *arguments))

    def through_library(self, call: Callable[[], Result]) -> Result:
        """Makes a call that uses `callback`, and raises what that could not."""
        try:
            return call()
        except _native.DroverError:
            if self._failure is None:
                raise
            failure, self._failure = self._failure, None
            raise failure from None

    def _serve(self, kind: int, address: int, count: int, rank: int) -> int:
        try:
            if kind == _SUM:
                values = _tensor(_native.view(address, 8 * count)).view(torch.int64)
                self._gloo.allreduce([values]).wait()
            else:
                pass_on = self._gloo.send if kind == _SIGNAL else self._gloo.recv
                pass_on([torch.ones(1)], rank, 0).wait()
        except BaseException as failure:
            self._failure = failure
            return 1
        return 0

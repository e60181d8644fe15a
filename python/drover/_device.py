"""Copies batches to a GPU while the one before is computed on."""

import functools
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from ._stream import Arrays, Field

_READ_BY_PYTHON = (Field.NODE_COUNTS, Field.EDGE_COUNTS)


def pin(address: int, size: int) -> Callable[[], object]:
    runtime: Any = torch.cuda.cudart()
    torch.cuda.check_error(runtime.cudaHostRegister(address, size, 0))
    return lambda: runtime.cudaHostUnregister(address)


@functools.cache
def _copy_stream(cuda: Any, device: torch.device) -> Any:
    """One for all passes, since PyTorch's allocator keeps freed memory for each stream apart."""
    return cuda.Stream(device)


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """For a small tensor. A copy from memory that is not pinned would wait for the GPU's work."""
    if device.type != "cuda" or tensor.is_cuda:
        return tensor
    return tensor.pin_memory().to(device, non_blocking=True)


class DeviceCopier:
    """Copies on a stream of its own, by three rules:

    1. Compute waits for a batch's copy.
    2. Host memory goes back to the sampler only once the copy from it is done.
    3. Device memory is reused only once the compute that was queued on it is done.
    """

    def __init__(self, device: torch.device, cuda: Any = torch.cuda) -> None:
        self._device = device
        self._cuda = cuda
        self._stream = _copy_stream(cuda, device)
        self._in_flight: deque[tuple[Any, Arrays]] = deque()

    def __del__(self) -> None:
        for copied, _ in self._in_flight:
            copied.synchronize()

    def start(self, arrays: Arrays) -> tuple[Arrays, Any]:
        # Without a limit the host, which only queues work, could run any distance ahead.
        while self._in_flight and (len(self._in_flight) > 1 or self._in_flight[0][0].query()):
            self._in_flight[0][0].synchronize()
            self._in_flight.popleft()
        copied = self._cuda.Event()
        self._in_flight.append((copied, arrays))
        with self._cuda.stream(self._stream):
            moved = {
                key: array
                if key[0] in _READ_BY_PYTHON
                else array.to(self._device, non_blocking=True, copy=True)
                for key, array in arrays.items()
            }
            copied.record(self._stream)
        return moved, copied

    def finish(self, moved: Arrays, copied: Any) -> Arrays:
        compute = self._cuda.current_stream(self._device)
        compute.wait_event(copied)
        for array in moved.values():
            if array.is_cuda:
                array.record_stream(compute)
        return moved

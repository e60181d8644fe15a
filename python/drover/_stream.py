"""A connection to a sampler, and the shared memory that its batches arrive in."""

import ctypes
import enum
import json
import struct
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from . import _native
from .graph import Graph


class Seeds(NamedTuple):
    """What a batch is sampled around, by node type."""

    nodes: dict[str, torch.Tensor]
    limits: dict[str, torch.Tensor] | None = None
    """For each seed, the time that its edges must be earlier than."""


class Field(enum.IntEnum):
    """SubgraphField in dist-runtime/data/loaders/messages.hpp."""

    NODE_IDS = 0
    COMPONENTS = 1
    NODE_COUNTS = 2
    NODE_COLUMN = 3
    EDGE_INDEX = 4
    EDGE_IDS = 5
    EDGE_COUNTS = 6
    EDGE_COLUMN = 7


# A batch: by field, node type or relation, and column, its bytes.
Arrays = dict[tuple[int, int, int], torch.Tensor]
# Pins memory at an address, and returns what undoes that.
Pin = Callable[[int, int], Callable[[], object]]

_HEAD = struct.Struct("=2Q")
_NEW_BUFFER = struct.Struct("=4Q")
_ARRAY = struct.Struct("=4I2Q")


class _Buffer:
    """Memory that a sampler writes to. It is unmapped when the stream and all tensors let go."""

    def __init__(self, number: int, mapping: int, start: int, size: int, pin: Pin | None) -> None:
        self.number = number
        self.memory = _native.view(start, size)
        self.discard = ctypes.c_int(0)
        unpin = pin(start, size) if pin else lambda: None
        _native.on_release(self, self._close, mapping, self.discard, unpin)

    @staticmethod
    def _close(mapping: int, discard: ctypes.c_int, unpin: Callable[[], object]) -> None:
        unpin()
        _native.call("buffer_close", mapping, discard)


class _Buffers:
    """A stream's buffers. Any thread may give one back, when its last tensor is collected."""

    def __init__(self) -> None:
        self.mapped: dict[int, _Buffer] = {}
        self.released: deque[int] = deque()
        self.discarded: deque[int] = deque()
        self.most_spare = 0

    def give_back(self, buffer: _Buffer) -> None:
        if len(self.released) < self.most_spare:
            self.released.append(buffer.number)
            return
        # As after `del list(loader)`: no batch to come needs so many.
        buffer.discard.value = 1
        self.mapped.pop(buffer.number, None)
        self.discarded.append(buffer.number)


def _drain(numbers: deque[int]) -> list[int]:
    return [numbers.popleft() for _ in range(len(numbers))]


class Stream:
    """Batches come in the order in which they were asked for."""

    def __init__(self, graph: Graph, spec: dict[str, Any], number: int, pin: Pin | None) -> None:
        self._graph = graph
        self._handle = ctypes.c_void_p()
        self._buffers = _Buffers()
        self._pin = pin
        self._awaited = 0
        self._unwanted = 0
        text = json.dumps(spec).encode()
        _native.call("stream_open", graph._handle, text, number, ctypes.byref(self._handle))
        _native.on_release(self, self._close, self._handle, self._buffers, graph)

    @staticmethod
    def _close(handle: ctypes.c_void_p, buffers: _Buffers, _graph: Graph) -> None:
        _native.call("stream_close", handle)
        buffers.mapped.clear()

    def order(self, key: int, seeds: Seeds) -> None:
        while self._unwanted > 0:
            self.receive()
            self._unwanted -= 1
        types = self._graph.node_types
        nodes, limits = seeds
        sizes = [len(nodes[name]) if name in nodes else 0 for name in types]
        numbers = torch.cat([nodes[name] for name in types if name in nodes])
        times = torch.cat([limits[n] for n in types if n in limits]) if limits else numbers[:0]
        released, discarded = _drain(self._buffers.released), _drain(self._buffers.discarded)
        sizes += [len(released), len(discarded), len(times)]
        _native.call(
            "stream_order",
            self._handle,
            key,
            struct.pack(f"={len(sizes)}Q", *sizes),
            numbers,
            struct.pack(f"={len(released) + len(discarded)}I", *released, *discarded),
            times,
        )
        self._awaited += 1

    def abandon(self) -> None:
        """What has been ordered so far is no longer wanted."""
        self._unwanted = self._awaited

    def receive(self) -> Arrays:
        while _native.call("stream_receive", self._handle) == _native.NOT_YET:
            pass
        reply = _native.text()
        self._awaited -= 1
        buffers = self._buffers
        common, fresh = _HEAD.unpack_from(reply)
        arrays_at = _HEAD.size + fresh * _NEW_BUFFER.size
        for number, mapping, start, size in _NEW_BUFFER.iter_unpack(reply[_HEAD.size : arrays_at]):
            buffers.mapped[number] = _Buffer(number, mapping, start, size, self._pin)

        arrays: Arrays = {}
        lent = 0
        for field, index, column, number, offset, size in _ARRAY.iter_unpack(reply[arrays_at:]):
            buffer = buffers.mapped[number]
            memory = buffer.memory[offset : offset + size]
            if size == 0:
                tensor = torch.empty(0, dtype=torch.uint8)
            elif number == common:
                tensor = torch.frombuffer(bytearray(memory), dtype=torch.uint8)
            else:
                # The tensor's storage holds `memory`, and so do all its views.
                _native.on_release(memory, buffers.give_back, buffer)
                tensor = torch.frombuffer(memory, dtype=torch.uint8)
                lent += 1
            arrays[field, index, column] = tensor
        buffers.released.append(common)
        buffers.most_spare = max(buffers.most_spare, 4 * (lent + 1))
        return arrays

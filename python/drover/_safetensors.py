"""The .safetensors format, which holds tensors and text and can run no code."""

import json
import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import torch

from . import _native

NAMES = {dtype: name.upper() for name, dtype in _native.DTYPES.items()} | {
    torch.bool: "BOOL",
    torch.complex64: "C64",
    torch.float8_e4m3fn: "F8_E4M3",
    torch.float8_e5m2: "F8_E5M2",
}
_DTYPES = {name: dtype for dtype, name in NAMES.items()}


@dataclass
class Entry:
    """A tensor that may be too large to hold: `pieces` are its rows, in order."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    pieces: Iterable[torch.Tensor]

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Entry":
        return cls(tensor.dtype, tuple(tensor.shape), [tensor])


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """With its values side by side in the CPU's memory."""
    return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()


def encode(entries: Mapping[str, Entry], metadata: Mapping[str, str]) -> Iterator[bytes]:
    """The file, piece by piece."""
    # The widest types come first, which aligns each tensor.
    ordered = sorted(entries.items(), key=lambda item: -item[1].dtype.itemsize)
    header: dict[str, object] = {"__metadata__": dict(metadata)}
    end = 0
    for name, entry in ordered:
        if entry.dtype not in NAMES:
            raise TypeError(f"{name} holds {entry.dtype}, which .safetensors cannot")
        begin, end = end, end + math.prod(entry.shape) * entry.dtype.itemsize
        header[name] = {
            "dtype": NAMES[entry.dtype],
            "shape": entry.shape,
            "data_offsets": [begin, end],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    yield struct.pack("<Q", len(text)) + text
    for _, entry in ordered:
        for piece in map(plain, entry.pieces):
            yield bytes(_native.bytes_of(piece))


class File:
    """A file that is in memory."""

    def __init__(self, contents: bytes) -> None:
        (size,) = struct.unpack_from("<Q", contents)
        self._header = json.loads(contents[8 : 8 + size])
        self._values = memoryview(contents)[8 + size :]
        self.metadata: dict[str, str] = self._header.pop("__metadata__", {})
        self.names: set[str] = set(self._header)

    def tensor(self, name: str) -> torch.Tensor:
        """A copy of its own each time."""
        entry = self._header[name]
        tensor = torch.empty(entry["shape"], dtype=_DTYPES[entry["dtype"]])
        if tensor.numel() > 0:
            _native.bytes_of(tensor)[:] = self._values[slice(*entry["data_offsets"])]
        return tensor

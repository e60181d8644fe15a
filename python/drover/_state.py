"""Stores any state_dict without pickle: its tensors in .safetensors, and the rest as JSON."""

import hashlib
import json
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from . import _native, _safetensors
from ._group import Group

VERSION = 1
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, list, dict, set)}
_MAPPINGS: dict[str, Callable[[Any], Any]] = {
    "Counter": Counter,
    "OrderedDict": OrderedDict,
    **{f"default {name}": partial(defaultdict, kind) for name, kind in _FACTORIES.items()},
}


class Encoder:
    """Turns a value into plain JSON, in which a list is always [kind, contents...]."""

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}

    def encode(self, value: Any, path: str) -> Any:
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind != "O":
            kind = "ndarray" if isinstance(value, numpy.ndarray) else "numpy scalar"
            return [kind, value.dtype.str, value.shape, self.encode(value.tobytes(), path)]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, torch.Tensor):
            return self._tensor(value, path)
        if isinstance(value, bytes):
            raw = torch.empty(len(value), dtype=torch.uint8)
            if value:
                _native.bytes_of(raw)[:] = value
            return ["bytes", self._tensor(raw, path)]
        if isinstance(value, torch.dtype | torch.device):
            return [type(value).__name__, str(value).removeprefix("torch.")]
        if isinstance(value, Mapping):
            if isinstance(value, defaultdict) and value.default_factory not in _FACTORIES.values():
                raise TypeError(f"a checkpoint cannot hold the default of {path}; use a dict")
            items = [
                [self.encode(key, path), self.encode(item, f"{path}.{key}")]
                for key, item in value.items()
            ]
            versions = self.encode(getattr(value, "_metadata", None), path)
            kind = getattr(getattr(value, "default_factory", None), "__name__", "")
            return ["dict", f"default {kind}" if kind else type(value).__name__, items, versions]
        if isinstance(value, deque):
            return ["deque", self.encode(list(value), path), value.maxlen]
        for kind, sequence in _SEQUENCES.items():
            if isinstance(value, sequence):
                return [kind, [self.encode(v, f"{path}.{i}") for i, v in enumerate(value)]]
        raise TypeError(
            f"a checkpoint cannot hold {path}, which is a {type(value).__name__}; it takes "
            "tensors, arrays, numbers, text, and lists and dicts of those"
        )

    def _tensor(self, tensor: torch.Tensor, path: str) -> Any:
        if torch.nn.parameter.is_lazy(tensor):
            raise ValueError(
                f"{path} is lazy, and has no shape yet; run the model on a batch first"
            )
        if tensor.layout != torch.strided:
            coo = tensor.to_sparse_coo()
            parts = self.encode([coo._indices(), coo._values(), list(coo.shape)], path)
            return ["sparse", str(tensor.layout).removeprefix("torch."), parts]
        if tensor.dtype not in _safetensors.NAMES:
            raw = _safetensors.plain(tensor).flatten().view(torch.uint8)
            return ["raw", self.encode([raw, tensor.dtype, list(tensor.shape)], path)]
        name = path if path not in self.tensors else f"{path}#{len(self.tensors)}"
        self.tensors[name] = tensor
        return ["tensor", name, tensor.is_cuda]


def _decode(tree: Any, tensor: Callable[[str], torch.Tensor]) -> Any:
    if not isinstance(tree, list):
        return tree

    def decode(inner: Any) -> Any:
        return _decode(inner, tensor)

    match tree:
        case ["tensor", name, on_gpu]:
            return tensor(name).cuda() if on_gpu and torch.cuda.is_available() else tensor(name)
        case ["dict", kind, items, versions]:
            mapping = _MAPPINGS.get(kind, dict)({decode(k): decode(item) for k, item in items})
            if versions is not None:
                mapping._metadata = decode(versions)
            return mapping
        case ["deque", items, most]:
            return deque(decode(items), most)
        case ["bytes", raw]:
            values = decode(raw)
            return bytes(_native.bytes_of(values))
        case ["dtype", name]:
            return getattr(torch, name)
        case ["device", name]:
            return torch.device(name)
        case ["raw", parts]:
            values, dtype, shape = decode(parts)
            return values.view(dtype).view(shape)
        case ["sparse", layout, parts]:
            coo = torch.sparse_coo_tensor(*decode(parts))
            return coo if layout == "sparse_coo" else coo.to_sparse(layout=getattr(torch, layout))
        case ["ndarray" | "numpy scalar" as kind, dtype, shape, raw]:
            import numpy

            array = numpy.frombuffer(decode(raw), dtype).reshape(shape).copy()
            return array if kind == "ndarray" else array[()]
        case [kind, items]:
            return _SEQUENCES[kind](map(decode, items))
    raise ValueError("the checkpoint has a value of an unknown kind")


def copy(value: Any, path: str) -> Any:
    encoder = Encoder()
    tree = encoder.encode(value, path)
    return _decode(tree, lambda name: encoder.tensors[name].detach().clone())


def _digest(tensor: torch.Tensor) -> str:
    plain = _safetensors.plain(tensor)
    return f"{tensor.dtype} {tensor.shape} {hashlib.blake2b(_native.bytes_of(plain)).hexdigest()}"


def _to_bytes(tensors: Mapping[str, torch.Tensor], metadata: Mapping[str, str]) -> bytes:
    entries = {name: _safetensors.Entry.of(tensor) for name, tensor in tensors.items()}
    return b"".join(_safetensors.encode(entries, metadata))


def pack(state: Mapping[str, Any], group: Group) -> bytes:
    """Gives rank 0 one file with all ranks' states. Of the others it has only what differs."""
    encoder = Encoder()
    tree = json.dumps({key: encoder.encode(value, key) for key, value in state.items()})
    tensors, metadata = encoder.tensors, {"version": str(VERSION), "rank 0": tree}
    if group.size > 1:
        own = {name: _digest(tensor) for name, tensor in tensors.items()}
        first = json.loads(group.broadcast(json.dumps(own).encode()))
        differing = {name: t for name, t in tensors.items() if own[name] != first.get(name)}
        for rank, contents in enumerate(group.collect(_to_bytes(differing, {"tree": tree})), 1):
            other = _safetensors.File(contents)
            metadata[f"rank {rank}"] = other.metadata["tree"]
            tensors |= {f"rank {rank}/{name}": other.tensor(name) for name in sorted(other.names)}
    return _to_bytes(tensors, metadata) if group.rank == 0 else b""


class Packed:
    """One rank's view of what pack() made. A rank that the job did not have gets rank 0's."""

    def __init__(self, contents: bytes, rank: int) -> None:
        self._file = _safetensors.File(contents)
        if int(self._file.metadata["version"]) > VERSION:
            raise _native.DroverError("the checkpoint is from a later release of Drover")
        self.has_own = f"rank {rank}" in self._file.metadata
        self._own = f"rank {rank if self.has_own else 0}"
        self._trees: dict[str, Any] = json.loads(self._file.metadata[self._own])
        self.keys = list(self._trees)

    def __getitem__(self, key: str) -> Any:
        """A copy of its own each time."""
        return _decode(self._trees[key], self._tensor)

    def _tensor(self, name: str) -> torch.Tensor:
        own = f"{self._own}/{name}"
        return self._file.tensor(own if own in self._file.names else name)

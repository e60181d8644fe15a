"""What all loaders share: dividing the seeds, ordering batches ahead, and the position."""

import hashlib
import inspect
import sys
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import torch

from . import _device, _native, _schedule
from ._stream import Arrays, Field, Seeds, Stream
from .graph import Column, Graph

Batch = TypeVar("Batch")
Columns = Sequence[str] | Mapping[Any, Sequence[str]] | None

# They tune PyG's workers, or say what Drover does anyway.
_IGNORED = {
    "filter_per_worker",
    "in_order",
    "is_sorted",
    "multiprocessing_context",
    "persistent_workers",
    "pin_memory",
    "pin_memory_device",
    "timeout",
    "worker_init_fn",
}
# PyG's and PyTorch's arguments that are refused unless they are None.
_UNSUPPORTED = {
    "batch_sampler",
    "collate_fn",
    "custom_cls",
    "neighbor_sampler",
    "sampler",
    "transform_sampler_output",
}


class Host(Protocol):
    """What a loader needs of the job."""

    rank: int
    world_size: int
    device: torch.device
    samplers: int

    def begin_pass(self, begun: "Pass[Any]") -> None: ...
    def before_batch(self, asking: "Pass[Any]") -> None: ...
    def after_batch(self, giving: "Pass[Any]", seeds: int) -> None: ...


host: Host | None = None
"""Set by drover.init."""
_loaders: list["weakref.ref[Loader[Any]]"] = []


def live_loaders() -> list["Loader[Any]"]:
    """Oldest first."""
    loaders = [loader for loader in (made() for made in _loaders) if loader is not None]
    _loaders[:] = map(weakref.ref, loaders)
    return loaders


def digest(*items: object) -> str:
    hasher = hashlib.blake2b(digest_size=8)
    for item in items:
        plain = item.contiguous() if isinstance(item, torch.Tensor) else None
        hasher.update(repr(item).encode() if plain is None else _native.bytes_of(plain))
    return hasher.hexdigest()


def _key(*counters: object) -> int:
    return int(digest(counters), 16) >> 1


@dataclass
class Sampling:
    """What is sampled around the seeds. `fanout` is by relation, and then by hop from the seeds."""

    fanout: list[list[int]]
    replace: bool = False
    disjoint: bool = False
    induced: bool = False
    layered: bool = False
    weights: list[int | None] = field(default_factory=list, repr=False)
    time: dict[str, Any] | None = field(default=None, repr=False)
    """TimeSpec in dist-runtime/data/loaders/messages.hpp."""

    def identity(self) -> list[object]:
        """Checkpoints have a hash of this, so what is unused is left out."""
        return [self, *filter(None, (self.weights, self.time))]


def _choose_columns(graph: Graph, wanted: Columns) -> list[list[Column]]:
    """For each node type, and then for each relation."""
    stored = [graph[name].columns for name in graph.node_types] + graph._edge_columns
    if wanted is None:
        return [list(columns.values()) for columns in stored]
    if isinstance(wanted, Mapping):
        chosen: list[list[Column]] = [[] for _ in stored]
        for key, names in wanted.items():
            is_node_type = key in graph.node_types
            at = (
                graph[key]._number if is_node_type else len(graph.node_types) + graph._relation(key)
            )
            for name in [names] if isinstance(names, str) else names:
                if name not in stored[at]:
                    raise KeyError(f"{key!r} has no column {name!r}; it has {list(stored[at])}")
                chosen[at].append(stored[at][name])
        return chosen
    names = [wanted] if isinstance(wanted, str) else list(wanted)
    known = sorted({name for columns in stored for name in columns})
    for name in names:
        if name not in known:
            raise KeyError(f"the graph has no column {name!r}; it has {known}")
    return [[columns[name] for name in names if name in columns] for columns in stored]


def _refuse_visible_labels(graph: Graph, chosen: list[list[Column]]) -> None:
    for relation, columns in enumerate(chosen):
        if graph._has_label_features(relation) and any(c.name == "edge_attr" for c in columns):
            raise ValueError(
                f"the edge_attr of {graph.edge_types[relation]} is made from its label, which only "
                "time hides from its own example; pass time_attr='time', or leave it out of "
                "columns="
            )


def check_graph(graph: object) -> None:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"Drover's loaders take what drover.open returns, not {type(graph).__name__}; "
            "drover.partition stores a Data or HeteroData for that"
        )


class Loader(Generic[Batch]):
    """A batch depends on the seed, the pass, the step and the rank, and on nothing else."""

    def __init__(
        self,
        graph: Graph,
        sampling: Sampling,
        locations: torch.Tensor,
        identity: str,
        *,
        batch_size: int = 1,
        shuffle: bool | None = False,
        drop_last: bool = False,
        shard: bool = True,
        seed: int | None = None,
        columns: Columns = None,
        device: torch.device | str | None = None,
        generator: torch.Generator | None = None,
        num_workers: int = 0,
        prefetch_factor: int | None = None,
        **others: object,
    ) -> None:
        """`locations` says where each seed is stored, and `identity` is a hash of the seeds."""
        for name, value in others.items():
            if name not in _IGNORED and (name not in _UNSUPPORTED or value is not None):
                raise TypeError(f"drover.{type(self).__name__} does not support {name}")
        if not isinstance(batch_size, int) or batch_size < 1:
            raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}")
        self.data = graph
        self.batch_size = batch_size
        self.shuffle = bool(shuffle)
        self.drop_last = drop_last
        self.device = torch.device(device or (host.device if host else "cpu"))
        self._rank = host.rank if host else 0
        self._ranks = host.world_size if host and shard else 1
        rank = self._rank % self._ranks
        self._share = _schedule.own_share(locations, rank, self._ranks)
        ends = _schedule.batch_ends(len(locations), rank, self._ranks, batch_size, drop_last)
        self._bounds = [0, *ends]
        self._identity = digest(graph._id, identity, *sampling.identity(), self.shuffle)
        self._layout = digest(batch_size, drop_last, self._ranks)

        chosen = _choose_columns(graph, columns)
        self._node_columns = chosen[: len(graph.node_types)]
        self._edge_columns = chosen[len(graph.node_types) :]
        if sampling.time is None:
            _refuse_visible_labels(graph, self._edge_columns)
        stored = [graph[name].columns for name in graph.node_types] + graph._edge_columns
        places = [
            [list(all_).index(column.name) for column in some]
            for some, all_ in zip(chosen, stored, strict=True)
        ]
        self._spec = vars(sampling) | {
            "node_columns": places[: len(graph.node_types)],
            "edge_columns": places[len(graph.node_types) :],
        }
        self._stream_count = (host.samplers if host else 0) or max(num_workers, 1)
        self._ahead = self._stream_count * max(prefetch_factor or 2, 1)
        self._idle_streams: list[Stream] = []

        self._seed = int(torch.randint(2**62, (), generator=generator)) if seed is None else seed
        self._passes = 0
        self._resume_at = 0  # If not 0, the next iteration goes on with the last pass from here.
        self._open_passes: weakref.WeakSet[Pass[Batch]] = weakref.WeakSet()
        self._has_finished = True  # Whether the last pass ran to its end.
        self._is_cycled = False
        live_loaders()
        _loaders.append(weakref.ref(self))

    def __len__(self) -> int:
        """The batches of one pass, which are as many on every rank."""
        return len(self._bounds) - 1

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __iter__(self) -> "Pass[Batch]":
        position, self._resume_at = self._resume_at, 0
        self._passes += 0 if position else 1
        begun = Pass(self, self._passes, position)
        self._open_passes.add(begun)
        in_generator = sys._getframe(1).f_code.co_flags & inspect.CO_GENERATOR
        self._is_cycled, self._has_finished = bool(in_generator) and self._has_finished, False
        if host:
            host.begin_pass(begun)
        return begun

    def __call__(self, index: torch.Tensor | Sequence[int]) -> Batch:
        """The batch of the seeds at these places among all of the loader's."""
        places = torch.as_tensor(index, dtype=torch.int64)
        single = Pass(self, 0, 0)
        single._order_batch(places, _key(self._seed, digest(places)))
        return single._take_batch()

    def state_dict(self) -> dict[str, Any]:
        """The position. Checkpoints have it whether or not `job.restore` names the loader."""
        current = self._open_pass()
        return {
            "identity": self._identity,
            "layout": self._layout,
            "seed": self._seed,
            "passes": self._passes,
            "number": current.number if current else self._passes,
            "is_cycled": self._is_cycled,
            "position": current.position if current else self._resume_at,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """An unfinished pass goes on where it was, unless it was cut into other batches."""
        self._seed, self._passes, self._resume_at = state["seed"], state["passes"], 0
        position = state["position"] if self._has_same_batches(state) else 0
        if current := self._open_pass():
            current._seek(state["number"], position)
        elif position < len(self):
            self._resume_at = position

    def _open_pass(self) -> "Pass[Batch] | None":
        """The newest."""
        return max(self._open_passes, key=lambda each: each.number, default=None)

    def _has_same_batches(self, state: Mapping[str, Any]) -> bool:
        return (state["identity"], state["layout"]) == (self._identity, self._layout)

    def _plan(self, places: torch.Tensor, key: int) -> tuple[Seeds, Any]:
        """The seeds of the batch of these examples, and whatever `_assemble` needs besides."""
        raise NotImplementedError

    def _assemble(self, arrays: Arrays, plan: Any) -> Batch:
        raise NotImplementedError

    def _assembles_on_cpu(self) -> bool:
        return False

    def _nodes_in(self, arrays: Arrays, number: int) -> dict[str, torch.Tensor]:
        return {
            column.name: column._rows(arrays[Field.NODE_COLUMN, number, at])
            for at, column in enumerate(self._node_columns[number])
        }

    def _edges_in(self, arrays: Arrays, number: int) -> dict[str, torch.Tensor]:
        return {
            column.name: column._rows(arrays[Field.EDGE_COLUMN, number, at])
            for at, column in enumerate(self._edge_columns[number])
        }


def integers(arrays: Arrays, which: Field, index: int) -> torch.Tensor:
    return arrays[which, index, 0].view(torch.int64)


class Pass(Generic[Batch]):
    """One iteration over a loader. It may be dropped at any point."""

    def __init__(self, loader: Loader[Batch], number: int, position: int) -> None:
        self.loader = loader
        self.is_over = False
        self._streams: list[Stream] = []
        self._ordered: deque[tuple[Stream, Any]] = deque()
        self._copying: deque[tuple[tuple[Arrays, Any], Any]] = deque()
        self._on_gpu = loader.device.type == "cuda"
        copies_ahead = self._on_gpu and not loader._assembles_on_cpu()
        self._copier = _device.DeviceCopier(loader.device) if copies_ahead else None
        self._seek(number, position)

    def __del__(self) -> None:
        self._give_back_streams()

    def __iter__(self) -> "Pass[Batch]":
        return self

    def __len__(self) -> int:
        return len(self.loader)

    def __bool__(self) -> bool:
        return True

    def __next__(self) -> Batch:
        if host:
            host.before_batch(self)
        if self.position >= len(self.loader):
            self.is_over = self.loader._has_finished = True
            self.loader._open_passes.discard(self)
            self._give_back_streams()
            raise StopIteration
        try:
            self._order_ahead()
            batch = self._take_batch()
            self.position += 1
            self._order_ahead()
        except BaseException:
            # Ctrl-C may have cut a message in two. Another call begins with new streams.
            self._streams = []
            self._seek(self.number, self.position)
            raise
        if host:
            bounds = self.loader._bounds
            host.after_batch(self, bounds[self.position] - bounds[self.position - 1])
        return batch

    def _seek(self, number: int, position: int) -> None:
        self.number = number
        self.position = position
        self._order: torch.Tensor | None = None
        self._give_back_streams()

    def _give_back_streams(self) -> None:
        self._ordered.clear()
        self._copying.clear()
        for stream in self._streams:
            stream.abandon()
        if self._streams:
            self.loader._idle_streams, self._streams = self._streams, []

    def _order_ahead(self) -> None:
        loader = self.loader
        if self._order is None:
            self._order = loader._share
            if loader.shuffle:
                random = torch.Generator().manual_seed(
                    _key(loader._seed, self.number, loader._rank)
                )
                self._order = self._order[torch.randperm(len(self._order), generator=random)]
        first = self.position + len(self._copying) + len(self._ordered)
        for step in range(first, min(self.position + loader._ahead, len(loader))):
            places = self._order[loader._bounds[step] : loader._bounds[step + 1]]
            self._order_batch(places, _key(loader._seed, self.number, step, loader._rank), step)

    def _order_batch(self, places: torch.Tensor, key: int, step: int = 0) -> None:
        loader = self.loader
        loader.data._handle  # noqa: B018 - It refuses a forked process.
        if not self._streams:
            self._streams, loader._idle_streams = loader._idle_streams, []
        while len(self._streams) < loader._stream_count:
            pin = _device.pin if self._on_gpu else None
            self._streams.append(Stream(loader.data, loader._spec, len(self._streams), pin))
        seeds, plan = loader._plan(places, key)
        stream = self._streams[step % len(self._streams)]
        stream.order(key, seeds)
        self._ordered.append((stream, plan))

    def _take_batch(self) -> Batch:
        if self._copier is None:
            stream, plan = self._ordered.popleft()
            batch: Any = self.loader._assemble(stream.receive(), plan)
            moves = self.loader.device.type != "cpu" and hasattr(batch, "to")
            return batch.to(self.loader.device) if moves else batch  # type: ignore[no-any-return]
        while self._ordered and len(self._copying) < 2:
            stream, plan = self._ordered.popleft()
            self._copying.append((self._copier.start(stream.receive()), plan))
        started, plan = self._copying.popleft()
        return self.loader._assemble(self._copier.finish(*started), plan)

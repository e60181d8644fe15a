"""A partitioned graph: its types, its columns, and reading them."""

import json
import math
import os
import struct
from collections.abc import Sequence
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any

import torch

from . import _native

EdgeType = tuple[str, str, str]
Ids = torch.Tensor | Sequence[int]

MASKS_OF_SPLITS = {
    "train": ("train_mask",),
    "valid": ("val_mask", "valid_mask"),
    "test": ("test_mask",),
}
_GROUPS = (*MASKS_OF_SPLITS, "other")  # Of an edge type's examples.
_NUMBER_TO_NODE, _NODE_TO_NUMBER, _PLACE_TO_NUMBER = range(3)
# Files' classes and features may be stored in fewer bits than PyTorch's losses and layers want.
_WIDENED = {torch.int32: torch.int64, torch.float16: torch.float32, torch.bfloat16: torch.float32}


@dataclass(frozen=True)
class Column:
    """A tensor with a row for each node or edge of one type."""

    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    """Of one row."""
    _array: str
    _stored: torch.dtype

    def _rows(self, flat: torch.Tensor) -> torch.Tensor:
        return flat.view(self._stored).view(-1, *self.shape).to(self.dtype)


@dataclass(frozen=True)
class EdgeExamples:
    """Some edges of one type, in the order of their file's rows. What they lack is None."""

    edge_index: torch.Tensor
    time: torch.Tensor | None = None
    label: torch.Tensor | None = None
    """Classes, with -1 for none; or a row of values, with NaN for none."""
    edge_attr: torch.Tensor | None = None
    """Without the features that are made from the label."""
    class_names: Sequence[str] = ()


def _read_columns(described: dict[str, Any]) -> dict[str, Column]:
    columns = {}
    for column in described["columns"]:
        stored = _native.DTYPES[column["type"]]
        dtype = _WIDENED.get(stored, stored) if described.get("from_files") else stored
        name = column["name"]
        columns[name] = Column(name, dtype, tuple(column["shape"]), column["array"], stored)
    return columns


def as_ids(ids: Ids, what: str = "ids") -> torch.Tensor:
    """A contiguous int64 tensor on the CPU."""
    if isinstance(ids, Sequence) and any(isinstance(one, str) for one in ids[:1]):
        raise TypeError(f"{what} must be numbers, as n_id is; graph.numbers(texts) gives them")
    tensor = torch.as_tensor(ids)
    if tensor.numel() > 0 and (tensor.is_floating_point() or tensor.dtype == torch.bool):
        raise TypeError(f"{what} must be integers, not {tensor.dtype}")
    return tensor.as_subclass(torch.Tensor).to("cpu", torch.int64).contiguous()


class NodeType:
    """What `graph[name]` gives: the facts of one type's nodes."""

    def __init__(self, number: int, described: dict[str, Any], counts: list[int]) -> None:
        self.name: str = described["name"]
        self.num_nodes = sum(counts)
        self.columns = _read_columns(described)
        self.class_names: list[str] = described["class_names"]
        self._number = number
        self._counts = counts  # By part.
        self._classes: int = described["classes"]
        self._has_text_ids: bool = described["text_ids"]

    @property
    def num_features(self) -> int:
        """The width of `x`, or 0."""
        return (1, *self.columns["x"].shape)[-1] if "x" in self.columns else 0

    num_node_features = num_features

    @property
    def num_classes(self) -> int:
        """The classes in `y`; its width if it holds no classes; or 0."""
        return self._classes or ((1, *self.columns["y"].shape)[-1] if "y" in self.columns else 0)

    def _column(self, name: str) -> Column:
        if name not in self.columns:
            raise KeyError(f"{self.name!r} has no column {name!r}; it has {list(self.columns)}")
        return self.columns[name]


class Graph:
    """A graph that `drover.open` has opened. Nodes are named by their original numbers."""

    def __init__(self, handle: c_void_p, path: str) -> None:
        self.path = path
        self._opened = handle
        self._pid = os.getpid()
        _native.on_release(self, _native.call, "graph_close", handle)
        described = json.loads(_native.ask("graph_describe", handle))
        self._id: str = described["id"]
        self._parts: list[dict[str, Any]] = described["parts"]
        self._edge_prefix = "two_way." if described["inverses"] else ""
        self.is_typed: bool = described["typed"]
        """Whether batches are HeteroData."""
        self._nodes = {
            nodes["name"]: NodeType(at, nodes, [part["nodes"][at] for part in self._parts])
            for at, nodes in enumerate(described["node_types"])
        }
        self.node_types = list(self._nodes)
        self.edge_types: list[EdgeType] = [
            (self.node_types[edges["source"]], edges["name"], self.node_types[edges["target"]])
            for edges in described["relations"]
        ]
        self._edge_columns = [_read_columns(edges) for edges in described["relations"]]
        self._edge_facts: list[dict[str, Any]] = [edges["type"] for edges in described["relations"]]
        self._timeline: dict[str, Any] = described.get("timeline", {})

    def __repr__(self) -> str:
        return f"Graph({self.path!r}, num_nodes={self.num_nodes}, num_edges={self.num_edges})"

    def __getitem__(self, node_type: str) -> NodeType:
        if node_type not in self._nodes:
            raise KeyError(f"the graph has no node type {node_type!r}; it has {self.node_types}")
        return self._nodes[node_type]

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """The node types and the edge types, as `to_hetero` takes them."""
        return list(self.node_types), list(self.edge_types)

    @property
    def num_nodes(self) -> int:
        """Of all types together."""
        return sum(nodes.num_nodes for nodes in self._nodes.values())

    @property
    def num_edges(self) -> int:
        """Of all types together, without those that are held out."""
        return sum(part["rows"][self._edge_prefix + "sources"] for part in self._parts)

    @property
    def num_features(self) -> Any:
        """The width of `x`; for a typed graph a dict of them, as in PyG."""
        widths = {name: nodes.num_features for name, nodes in self._nodes.items()}
        return widths if self.is_typed else widths[self.node_types[0]]

    num_node_features = num_features

    @property
    def num_classes(self) -> int:
        """Of the node type that has `y`."""
        labelled = [nodes for nodes in self._nodes.values() if "y" in nodes.columns]
        if len(labelled) > 1:
            raise ValueError("several node types have labels; use graph[node_type].num_classes")
        return labelled[0].num_classes if labelled else 0

    def fetch(
        self, column: str | tuple[str, str], ids: Ids, node_type: str | None = None
    ) -> torch.Tensor:
        """Reads the nodes' rows of a column, which may be given as (node type, name)."""
        node_type, name = (node_type, column) if isinstance(column, str) else column
        nodes = self._type(node_type)
        found, numbers = nodes._column(name), as_ids(ids)
        rows = torch.empty(numbers.numel() * math.prod(found.shape), dtype=found._stored)
        place = list(nodes.columns).index(name)
        _native.ask_patiently(
            "graph_fetch", self._handle, nodes._number, place, numbers, numbers.numel(), rows
        )
        return found._rows(rows).view((*numbers.shape, *found.shape))

    def ids(self, n_id: Ids, node_type: str | None = None) -> list[str] | list[int]:
        """The ids that the graph's files gave these nodes."""
        nodes, numbers = self._type(node_type), as_ids(n_id).flatten()
        if not nodes._has_text_ids:
            self._locate(nodes, numbers)
            return list(map(int, numbers.tolist()))
        packed = _native.ask_patiently(
            "graph_ids", self._handle, nodes._number, numbers, len(numbers)
        )
        texts, at = [], 0
        while at < len(packed):
            (size,) = struct.unpack_from("=I", packed, at)
            texts.append(packed[at + 4 : at + 4 + size].decode())
            at += 4 + size
        return texts

    def numbers(self, ids: Sequence[str], node_type: str | None = None) -> torch.Tensor:
        """The reverse of `ids`. It reads all of the type's ids, so look up many at once."""
        everyone = self.nodes(None, node_type)
        known = dict(zip(map(str, self.ids(everyone, node_type)), everyone.tolist(), strict=True))
        return torch.tensor([known[str(text)] for text in ids], dtype=torch.int64)

    def nodes(self, subset: str | None = None, node_type: str | None = None) -> torch.Tensor:
        """In ascending order, all of a type's nodes, or those of a split or of a mask column."""
        nodes = self._type(node_type)
        if subset is None:
            return self._at_places(nodes, torch.arange(nodes.num_nodes))
        split = "valid" if subset == "val" else subset
        names = [n for n in (subset, *MASKS_OF_SPLITS.get(split, ())) if n in nodes.columns]
        if names:
            members = self._masked(nodes, nodes.columns[names[0]])
        elif split in MASKS_OF_SPLITS:
            members = self._read_all(f"n{nodes._number}.{split}", torch.int32)
            if len(members) == 0:
                raise ValueError(f"no {nodes.name!r} node is in the {split} split")
        else:
            raise KeyError(
                f"{subset!r} is neither a split (train, valid or test) nor one of the columns "
                f"{list(nodes.columns)}"
            )
        return self._translate(_NODE_TO_NUMBER, nodes, members).sort().values

    def edges(self, subset: str | None = None, edge_type: EdgeType | None = None) -> torch.Tensor:
        """The `edge_index` of a type's edges, or of those in a split."""
        relation = self._relation(edge_type)
        if subset is not None and self._has_examples(relation):
            return self.edge_examples(subset, edge_type).edge_index
        if subset in (None, "train"):
            sources, targets = self._stored_edges(relation)
        elif subset in ("valid", "test"):
            triples = self._read_all(f"edges.{subset}", torch.int32, 3).view(-1, 3)
            sources, _, targets = triples[triples[:, 1] == relation].t()
            if len(sources) == 0:
                raise ValueError(f"the graph holds out no such edges for {subset!r}")
        else:
            raise KeyError(f"{subset!r} is not a split: train, valid or test")
        ends = torch.stack([sources, targets])
        return self._translate(_NODE_TO_NUMBER, self[self.node_types[0]], ends)

    def edge_examples(
        self, subset: str | None = None, edge_type: EdgeType | None = None
    ) -> EdgeExamples:
        """The rows of a table of edges that has labels or times: all, or those of a split."""
        relation = self._relation(edge_type)
        if not self._has_examples(relation):
            raise ValueError(
                f"the graph's files gave {self.edge_types[relation]} no labels or times"
            )
        if subset not in (None, *MASKS_OF_SPLITS):
            raise KeyError(f"{subset!r} is not a split: train, valid or test")

        def read(field: str, dtype: torch.dtype, width: int = 1) -> torch.Tensor:
            names = [f"e{relation}.{split}.{field}" for split in ([subset] if subset else _GROUPS)]
            pieces = [
                self._read_stored(part, name, dtype, width)
                for name in names
                for part in range(len(self._parts))
            ]
            return torch.cat(pieces).view(-1, width)

        order = (read("ids", torch.int32).flatten().long() & 0xFFFFFFFF).argsort()
        if len(order) == 0:
            raise ValueError(f"no edge of {self.edge_types[relation]} is in the {subset} split")
        facts, label = self._edge_facts[relation], None
        if facts["label_kind"] == "class":
            label = read("labels", torch.int32)[order, 0].long()
        elif facts["label_kind"]:
            label = read("labels", torch.float32, facts["classes"])[order].squeeze(1)
        ends = read("ends", torch.int32, 2)[order].t().long() & 0xFFFFFFFF
        own = facts["own_features"]
        return EdgeExamples(
            self._translate(_NODE_TO_NUMBER, self[self.node_types[0]], ends),
            read("times", torch.int64)[order, 0] if facts["timed"] else None,
            label,
            read("features", torch.float32, facts["features"])[order][:, own] if own else None,
            facts["class_names"],
        )

    def _has_examples(self, relation: int) -> bool:
        names = [f"e{relation}.{group}.ends" for group in _GROUPS]
        return any(part["rows"].get(name) for part in self._parts for name in names)

    def _has_label_features(self, relation: int) -> bool:
        facts = self._edge_facts[relation]
        return bool(len(facts["own_features"]) < facts["features"])

    @property
    def _handle(self) -> c_void_p:
        if os.getpid() != self._pid:
            raise _native.DroverError("a graph cannot be used in a process that was forked from it")
        return self._opened

    def _type(self, node_type: str | None) -> NodeType:
        if node_type is None and len(self.node_types) > 1:
            raise ValueError(f"name a node type; the graph has {self.node_types}")
        return self[self.node_types[0] if node_type is None else node_type]

    def _relation(self, wanted: Sequence[str] | str | None) -> int:
        """Takes PyG's short forms too: the relation's name, or the two node types."""
        if wanted is not None and not isinstance(wanted, str):
            wanted = tuple(wanted)
        matches = [
            at
            for at, full in enumerate(self.edge_types)
            if wanted in (None, full, full[1], full[::2], "__".join(full))
        ]
        if len(matches) != 1:
            raise KeyError(f"{wanted!r} does not name one of the edge types {self.edge_types}")
        return matches[0]

    def _translate(self, how: int, nodes: NodeType, values: torch.Tensor) -> torch.Tensor:
        values = as_ids(values)
        out = torch.empty_like(values)
        _native.call("graph_translate", self._handle, how, nodes._number, values, out.numel(), out)
        return out

    def _locate(self, nodes: NodeType, numbers: torch.Tensor) -> torch.Tensor:
        """Where the nodes are stored: each part's are consecutive."""
        return self._translate(_NUMBER_TO_NODE, nodes, numbers)

    def _at_places(self, nodes: NodeType, places: torch.Tensor) -> torch.Tensor:
        """The numbers at these places in the ascending order of the type's."""
        return self._translate(_PLACE_TO_NUMBER, nodes, places)

    def _read_stored(self, part: int, array: str, dtype: torch.dtype, width: int) -> torch.Tensor:
        stored = torch.empty(self._parts[part]["rows"].get(array, 0) * width, dtype=dtype)
        size = stored.numel() * stored.element_size()
        if size > 0:
            _native.ask_patiently("graph_read", self._handle, part, array.encode(), stored, size)
        return stored

    def _read(self, part: int, array: str, dtype: torch.dtype, width: int = 1) -> torch.Tensor:
        """A whole array as int64. Signed types stand for the unsigned ones of their size."""
        stored = self._read_stored(part, array, dtype, width)
        return stored if dtype == torch.int64 else stored.long() & (256**dtype.itemsize - 1)

    def _read_all(self, array: str, dtype: torch.dtype, width: int = 1) -> torch.Tensor:
        return torch.cat([self._read(at, array, dtype, width) for at in range(len(self._parts))])

    def _masked(self, nodes: NodeType, mask: Column) -> torch.Tensor:
        if mask.dtype not in (torch.bool, torch.uint8) or math.prod(mask.shape) != 1:
            raise ValueError(
                f"the column {mask.name!r} is not a mask: it holds {mask.dtype} of the shape "
                f"{mask.shape}; choose the nodes from graph.fetch({mask.name!r}, graph.nodes())"
            )
        members, first = [], 0
        for at, part in enumerate(self._parts):
            chosen = self._read(at, mask._array, torch.uint8).nonzero().flatten()
            members.append(chosen + first + sum(part["nodes"][: nodes._number]))
            first += sum(part["nodes"])
        return torch.cat(members)

    def _stored_edges(self, relation: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The ends of a relation's edges, in the order of their ids."""
        pieces, first = [], 0
        for at, part in enumerate(self._parts):
            degrees = self._read(at, self._edge_prefix + "offsets", torch.int64).diff()
            rows = [
                self._read(at, self._edge_prefix + "sources", torch.int32),
                torch.repeat_interleave(degrees) + first,
            ]
            if "edge_ids" in part["rows"]:
                rows.append(self._read(at, "edge_ids", torch.int32))
            edges = torch.stack(rows)
            if len(self.edge_types) > 1:
                types = self._read(at, self._edge_prefix + "edge_types", torch.int16)
                edges = edges[:, types == relation]
            pieces.append(edges)
            first += len(degrees)
        edges = torch.cat(pieces, dim=1)
        if len(edges) == 3:
            edges = edges[:, edges[2].argsort()]
        return edges[0], edges[1]

"""Turns a PyG graph into a partitioned one. drover-graph does the work, from the tensors' bytes."""

import json
import os
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from . import _native
from .graph import MASKS_OF_SPLITS

_TYPE_NAMES = {dtype: name for name, dtype in _native.DTYPES.items()}
_NO_SPLIT = 255
_MOST_EDGES = 2**32 - 1
_MOST_EDGE_TYPES = 2**16 - 1
_MOST_WIDTH = 2**20


def run_graph_program(*arguments: object) -> None:
    """Runs drover-graph, which is in the wheel, or in the installation that has this package."""
    places = [_native.PACKAGE / "_runtime/bin", _native.PACKAGE / "../../../../bin"]
    program = shutil.which("drover-graph", path=os.pathsep.join(map(str, places)))
    if program is None:
        raise _native.DroverError("this needs drover-graph, which a job's hosts are not sent")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, check=False)
    if done.returncode != 0:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise _native.DroverError(
            last.removeprefix("drover: ") or f"drover-graph ended with status {done.returncode}"
        )


class _TensorFolder:
    """What dist-runtime/prepare/ingest/tensors.cpp reads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = 0

    def write(self, tensor: torch.Tensor) -> str:
        self._files += 1
        plain = tensor.detach().as_subclass(torch.Tensor).cpu().contiguous()
        (self.folder / str(self._files)).write_bytes(_native.bytes_of(plain))
        return str(self._files)

    def columns(self, store: Any, where: str, count: int, own: str) -> dict[str, torch.Tensor]:
        """The store's tensors with a row for each node (`own` is "n_id") or each edge ("e_id")."""
        test = "is_node_attr" if own == "n_id" else "is_edge_attr"
        columns = {}
        for name, value in store.items():
            if name in ("edge_index", "num_nodes") or not getattr(store, test)(name):
                continue
            if getattr(getattr(value, "dtype", None), "kind", "") in ("b", "i", "u", "f"):
                value = torch.tensor(value)  # From NumPy.
            if not isinstance(value, torch.Tensor) or len(value) != count or 0 in value.shape[1:]:
                continue
            if value.layout != torch.strided or value.dtype not in _TYPE_NAMES:
                raise TypeError(
                    f"{where}.{name} is {value.dtype} in the layout {value.layout}; "
                    "columns must be dense, and of real numbers or booleans"
                )
            if value.shape[1:].numel() > _MOST_WIDTH:
                raise ValueError(f"{where}.{name} has more than {_MOST_WIDTH} values in a row")
            if name == own and not torch.equal(value.cpu().long(), torch.arange(count)):
                raise ValueError(f"batches have an {own} of their own; rename {where}.{name}")
            columns[name] = value
        return columns

    def describe(self, columns: dict[str, torch.Tensor]) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "type": _TYPE_NAMES[v.dtype],
                "shape": v.shape[1:],
                "file": self.write(v),
            }
            for name, v in columns.items()
        ]

    def nodes(self, name: str, count: int, columns: dict[str, torch.Tensor]) -> dict[str, Any]:
        columns.pop("n_id", None)
        described = {"name": name, "count": count, "columns": self.describe(columns)}
        x, y = columns.get("x"), columns.get("y")
        # These roles are for the built-in trainer, the cache, and the parts' balance.
        if x is not None and x.dtype == torch.float32 and x.dim() == 2:
            if all(rows.isfinite().all() for rows in x.split(65536)):
                described["features"] = list(columns).index("x")
        labelled = torch.ones(count, dtype=torch.bool)
        if y is not None and y.numel() == count > 0 and not y.is_floating_point():
            classes = y.cpu().flatten().long().clamp(min=-1)
            if 0 <= classes.max() < 2**31 - 1:
                described |= {
                    "labels": self.write(classes.int()),
                    "classes": int(classes.max()) + 1,
                }
                labelled = classes >= 0
        splits = torch.full((count,), _NO_SPLIT, dtype=torch.uint8)
        for split, masks in enumerate(MASKS_OF_SPLITS.values()):
            for mask in (columns[key] for key in masks if key in columns):
                if mask.numel() == count:
                    splits[mask.cpu().flatten().bool() & labelled] = split
        return described | {"splits": self.write(splits)}

    def edges(
        self, store: Any, where: str, edge_type: tuple[str, str, str], counts: dict[str, int]
    ) -> tuple[dict[str, Any], set[str]]:
        """Also returns the names that it has used."""
        if "edge_index" not in store and ("adj" in store or "adj_t" in store):
            raise ValueError(f"{where} has a sparse matrix of its edges; give it an edge_index")
        index = store.get("edge_index", torch.empty(2, 0, dtype=torch.int64))
        if not isinstance(index, torch.Tensor) or index.dim() != 2 or len(index) != 2:
            raise ValueError(f"{where}.edge_index must be a tensor of the shape [2, num_edges]")
        if index.is_floating_point():
            raise TypeError(f"{where}.edge_index must hold integers, not {index.dtype}")
        index = index.as_subclass(torch.Tensor).long()
        if index.size(1) > _MOST_EDGES:
            raise ValueError(f"{where} has more than {_MOST_EDGES} edges")
        for ends, node_type in zip(index, edge_type[::2], strict=True):
            if node_type not in counts:
                raise ValueError(f"{where} names the node type {node_type!r}, which has no nodes")
            strays = ((ends < 0) | (ends >= counts[node_type])).nonzero().flatten()
            if len(strays) > 0:
                raise ValueError(
                    f"edge {int(strays[0])} of {where}.edge_index names node {int(ends[strays[0]])}"
                    f", and there are {counts[node_type]}"
                )
        columns = self.columns(store, where, index.size(1), "e_id")
        used = set(columns)
        columns.pop("e_id", None)
        described = dict(zip(("source", "name", "target"), edge_type, strict=True))
        return described | {
            "count": index.size(1),
            "edge_index": self.write(index),
            "columns": self.describe(columns),
        }, used


def _choose_times(types: list[dict[str, Any]], time_attr: str | bool | None) -> str | None:
    """Marks the column of times in each node or edge type that has it, and returns its name."""
    if time_attr is False:
        return None
    for name in [time_attr] if isinstance(time_attr, str) else ["time", "edge_time"]:
        found = [
            (described, at, column["type"] == "i64" and len(column["shape"]) == 0)
            for described in types
            for at, column in enumerate(described["columns"])
            if column["name"] == name
        ]
        unfit = [described["name"] for described, _, fits in found if not fits]
        if unfit and (name == time_attr or len(unfit) < len(found)):
            raise TypeError(
                f"{name} of {unfit[0]!r} must be int64, with one value a row, to be its times; "
                "time_attr=False stores it as a plain column"
            )
        if found and not unfit:
            for described, at, _ in found:
                described["time"] = at
            return name
    if time_attr:
        raise ValueError(f"time_attr is {time_attr!r}, and no nodes or edges have such a tensor")
    return None


def _write_tensors(data: Any, folder: Path, time_attr: str | bool | None) -> None:
    typed = hasattr(data, "node_types")
    node_stores = dict(data.node_items()) if typed else {"node": data.stores[0]}
    edge_stores = dict(data.edge_items()) if typed else {("node", "edge", "node"): data.stores[0]}
    if len(edge_stores) > _MOST_EDGE_TYPES:
        raise ValueError(f"a graph can have {_MOST_EDGE_TYPES} edge types")
    files = _TensorFolder(folder)
    used = {id(store): {"edge_index", "num_nodes"} for store in data.stores}
    places = {id(store): "data" for store in data.stores}
    if typed:
        places |= {id(s): f"data[{key!r}]" for key, s in (node_stores | edge_stores).items()}

    counts, nodes, edges = {}, [], []
    for name, store in node_stores.items():
        if store.num_nodes is None:
            raise ValueError(
                f"nothing shows how many nodes there are; set {places[id(store)]}.num_nodes"
            )
        counts[name] = int(store.num_nodes)
        columns = files.columns(store, places[id(store)], counts[name], "n_id")
        used[id(store)] |= set(columns)
        nodes.append(files.nodes(name, counts[name], columns))
    if sum(counts.values()) == 0:
        raise ValueError("the graph has no nodes")
    for edge_type, store in edge_stores.items():
        described, names = files.edges(store, places[id(store)], edge_type, counts)
        used[id(store)] |= names
        edges.append(described)
    if not edges:  # A stored graph has at least one edge type.
        first = next(iter(counts))
        edges.append(files.edges({}, "data", (first, "to", first), counts)[0])
    rest = [f"{places[id(s)]}.{key}" for s in data.stores for key in s if key not in used[id(s)]]
    if rest:
        warnings.warn(
            f"batches will not have {', '.join(rest)}: a graph stores only tensors that have a "
            "row for each node or each edge",
            stacklevel=3,
        )
    times = _choose_times(nodes + edges, time_attr)
    text = json.dumps({"named_types": typed, "time_attr": times, "nodes": nodes, "edges": edges})
    (folder / "tensors.json").write_text(text)


def partition(
    data: Any,
    path: str | os.PathLike[str],
    parts: int = 1,
    *,
    time_attr: str | bool | None = None,
    seed: int = 0,
    method: str = "auto",
    force: bool = False,
) -> None:
    """Stores a PyG `Data` or `HeteroData` as a graph in `parts` parts, which run on any hosts.

    Each tensor with a row for each node or each edge becomes a column, with its name and dtype.
    Nodes and edges keep their numbers, and no relation is added.

    Args:
        data: The graph.
        path: The directory to create.
        parts: How many. Any number runs on any hosts, but a host holds whole parts.
        time_attr: The int64 tensor that has the nodes' or the edges' times, for temporal sampling.
            By default `time`, or else `edge_time`, if there is such a one. False takes none.
        seed: For the cut.
        method: "metis", "stream", or "auto" for METIS where that fits in memory.
        force: Whether to replace a graph that is at `path`.
    """
    if not hasattr(data, "stores"):
        raise TypeError(f"drover.partition takes a PyG Data or HeteroData, not {type(data)}")
    if not isinstance(parts, int) or not 1 <= parts <= 4096:
        raise ValueError(f"parts must be from 1 to 4096, not {parts!r}")
    if method not in ("auto", "metis", "stream"):
        raise ValueError(f"method must be 'auto', 'metis' or 'stream', not {method!r}")
    out = Path(path).absolute()
    if (out / "manifest.json").exists() and not force:
        raise FileExistsError(f"there is a graph at {path}; force=True replaces it")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.tensors-", dir=out.parent) as folder:
        _write_tensors(data, Path(folder), time_attr)
        flags = ["--parts", parts, "--seed", seed, "--method", method, *["--force"] * force]
        run_graph_program("partition", folder, "--from-tensors", "--out", out, *flags)

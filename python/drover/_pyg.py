"""PyG's arguments and PyG's batches, for both of the loaders that have them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ._device import to_device
from ._loader import Loader, Sampling, integers
from ._stream import Arrays, Field
from ._temporal import Clock
from .graph import Graph

NumNeighbors = Sequence[int] | Mapping[Any, Sequence[int]]
# What a batch says of its seeds: by node type or edge type, the attributes of that store.
SeedAttributes = dict[Any, dict[str, Any]]
# PyTorch cannot index tensors of these types, so they pass for others of their size.
_INDEXABLE = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def read_fanout(graph: Graph, num_neighbors: Any, what: str = "num_neighbors") -> list[list[int]]:
    """By relation, and then by hop."""
    default = getattr(num_neighbors, "default", None)  # PyG's NumNeighbors has one.
    if hasattr(num_neighbors, "default"):
        num_neighbors = num_neighbors.values
    if isinstance(num_neighbors, Mapping):
        given = {graph._relation(key): hops for key, hops in num_neighbors.items()}
    else:
        given, default = {}, num_neighbors
    fanout = []
    for relation, edge_type in enumerate(graph.edge_types):
        hops = given.get(relation, default)
        if hops is None:
            raise ValueError(f"{what} lacks the edge type {edge_type}")
        if isinstance(hops, int | str) or any(int(n) != n or not -1 <= n < 2**31 for n in hops):
            raise ValueError(f"{what} needs a count for each hop, or -1 for all; not {hops!r}")
        fanout.append([int(count) for count in hops])
    if len({len(hops) for hops in fanout}) > 1:
        raise ValueError(f"in {what}, the hops must be the same across all edge types")
    return fanout


def _find_weights(graph: Graph, name: str | None) -> list[int | None]:
    """By relation, the column's place. A relation that lacks it is sampled uniformly."""
    if name is None:
        return []
    found = [columns[name] for columns in graph._edge_columns if name in columns]
    if not found:
        raise ValueError(f"weight_attr is {name!r}, and no edge has such a column")
    for column in found:
        if column.dtype not in (torch.float32, torch.float64) or column.shape not in ((), (1,)):
            raise ValueError(
                f"weight_attr must have one float32 or float64 for each edge, and {name!r} holds "
                f"{column.dtype} of the shape {column.shape}"
            )
    return [list(all_).index(name) if name in all_ else None for all_ in graph._edge_columns]


class PygLoader(Loader[Any]):
    def __init__(
        self,
        graph: Graph,
        num_neighbors: NumNeighbors,
        locations: torch.Tensor,
        identity: str,
        *,
        replace: bool,
        subgraph_type: Any,
        disjoint: bool,
        clock: Clock | None,
        weight_attr: str | None,
        transform: Callable[[Any], Any] | None,
        directed: bool = True,
        sparse: bool = False,
        **options: Any,
    ) -> None:
        kind = getattr(subgraph_type, "value", subgraph_type) if directed else "induced"
        if kind not in ("directional", "bidirectional", "induced"):
            raise ValueError(
                f"subgraph_type must be 'directional', 'bidirectional' or 'induced', not {kind!r}"
            )
        disjoint = disjoint or clock is not None
        if kind == "induced" and disjoint:
            raise ValueError("'disjoint' sampling is not supported with subgraph_type='induced'")
        if weight_attr is not None and clock and (clock.spec["last"] or not clock.spec["ordered"]):
            raise ValueError(
                "weight_attr goes only with temporal_strategy='uniform', and with the time_attr "
                "that the graph was partitioned by"
            )
        fanout = read_fanout(graph, num_neighbors)
        sampling = Sampling(fanout, bool(replace), bool(disjoint), induced=kind == "induced")
        sampling.weights = _find_weights(graph, weight_attr)
        sampling.time = clock.spec if clock else None
        super().__init__(graph, sampling, locations, identity, **options)
        self.transform = transform
        self._kind = kind
        self._sparse = sparse
        self._disjoint = bool(disjoint)

    def _assembles_on_cpu(self) -> bool:
        return self.transform is not None or self._kind == "bidirectional"

    def _assemble(self, arrays: Arrays, plan: tuple[SeedAttributes, int]) -> Any:
        from torch_geometric.data import Data, HeteroData

        graph, (attributes, examples) = self.data, plan
        has_counts = self._kind == "directional"
        stores: dict[Any, dict[str, Any]] = {}
        for at, name in enumerate(graph.node_types):
            store = stores[name] = dict[str, Any](self._nodes_in(arrays, at))
            store["n_id"] = integers(arrays, Field.NODE_IDS, at)
            if self._disjoint:
                store["batch"] = integers(arrays, Field.COMPONENTS, at) % examples
            if has_counts:
                store["num_sampled_nodes"] = integers(arrays, Field.NODE_COUNTS, at).tolist()
        for at, edge_type in enumerate(graph.edge_types):
            stores[edge_type] = {
                "edge_index": integers(arrays, Field.EDGE_INDEX, at).view(2, -1),
                **self._edges_in(arrays, at),
                "e_id": integers(arrays, Field.EDGE_IDS, at),
            }
            if has_counts:
                counts = integers(arrays, Field.EDGE_COUNTS, at).tolist()
                stores[edge_type]["num_sampled_edges"] = counts
        if self._kind == "bidirectional":
            _make_bidirectional(graph, stores)
        for key in graph.edge_types if self._sparse else ():
            sizes = (len(stores[key[2]]["n_id"]), len(stores[key[0]]["n_id"]))
            _add_adjacency(stores[key], *sizes)

        device = arrays[Field.NODE_IDS, 0, 0].device
        for key, more in attributes.items():
            stores.setdefault(key, {}).update(
                (name, to_device(value, device) if isinstance(value, torch.Tensor) else value)
                for name, value in more.items()
            )
        batch = HeteroData() if graph.is_typed else Data()
        for key, values in stores.items():
            target = batch[key] if graph.is_typed else batch
            for name, value in values.items():
                target[name] = value
        return batch if self.transform is None else self.transform(batch)


def _take(values: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    return values.view(_INDEXABLE.get(values.dtype, values.dtype))[places].view(values.dtype)


def _add_adjacency(store: dict[str, Any], targets: int, sources: int) -> None:
    """`adj_t` has a row for each target. PyG's layers pair its entries with the edges' columns by
    place, so those are put in its order, which keeps the hops in theirs."""
    edge_index = store.pop("edge_index")
    order = (edge_index[1] * sources + edge_index[0]).argsort(stable=True)
    for name, values in store.items():
        if isinstance(values, torch.Tensor):
            store[name] = _take(values, order)
    store["edge_index"] = edge_index = edge_index.index_select(1, order)
    row_starts = edge_index.new_zeros(targets + 1)
    torch.cumsum(edge_index[1].bincount(minlength=targets), 0, out=row_starts[1:])
    weights = store.get("edge_weight")
    if weights is None or weights.shape[1:] not in ((), (1,)):
        weights = torch.ones(len(order), device=order.device)
    store["adj_t"] = torch.sparse_csr_tensor(
        row_starts, edge_index[0], weights.flatten().float(), (targets, sources)
    )


def _make_bidirectional(graph: Graph, stores: dict[Any, dict[str, Any]]) -> None:
    """By PyG's own rules, under which a typed graph's edges lose their ids and their columns."""
    from torch_geometric.sampler import HeteroSamplerOutput, SamplerOutput

    indices = {key: stores[key].pop("edge_index") for key in graph.edge_types}
    rows = {key: index[0] for key, index in indices.items()}
    cols = {key: index[1] for key, index in indices.items()}
    places = {key: torch.arange(index.size(1)) for key, index in indices.items()}
    if graph.is_typed:
        both = HeteroSamplerOutput({}, rows, cols, places).to_bidirectional()
        rows, cols, places = both.row, both.col, both.edge
    else:
        (key,) = indices
        both = SamplerOutput(torch.empty(0), rows[key], cols[key], places[key]).to_bidirectional()
        rows[key], cols[key], places[key] = both.row, both.col, both.edge
    for key, place in places.items():
        kept = {} if place is None else {name: _take(v, place) for name, v in stores[key].items()}
        stores[key] = {"edge_index": torch.stack([rows[key], cols[key]]), **kept}

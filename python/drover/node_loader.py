"""Batches around nodes, as PyG's NeighborLoader makes them."""

from collections.abc import Callable
from typing import Any

import torch

from ._loader import check_graph, digest
from ._pyg import NumNeighbors, PygLoader
from ._stream import Seeds
from ._temporal import read_clock
from .graph import Graph, NodeType, as_ids


def read_input_nodes(graph: Graph, given: Any) -> tuple[NodeType, torch.Tensor, torch.Tensor]:
    """The seeds' type, their numbers, and their `input_id`."""
    node_type = None
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], str):
        node_type, given = given
    elif isinstance(given, str) and given in graph.node_types:
        node_type, given = given, None
    if node_type is None and len(graph.node_types) > 1:
        raise ValueError(
            f"input_nodes needs a node type in front, as in ({graph.node_types[0]!r}, 'train')"
        )
    nodes = graph._type(node_type)
    if given is None or isinstance(given, str):
        numbers = graph.nodes(given, nodes.name)
        return nodes, numbers, numbers
    is_text = isinstance(given, list) and any(isinstance(one, str) for one in given[:1])
    chosen = as_ids(given, "input_nodes") if is_text else torch.as_tensor(given)
    if chosen.dim() != 1:
        raise ValueError(f"input_nodes must have one dimension, not the shape {list(chosen.shape)}")
    if chosen.dtype != torch.bool:
        return nodes, as_ids(chosen, "input_nodes").clone(), torch.arange(len(chosen))
    if len(chosen) != nodes.num_nodes:
        raise ValueError(
            f"input_nodes is a mask of {len(chosen)}, and there are {nodes.num_nodes} nodes"
        )
    numbers = graph._at_places(nodes, chosen.nonzero().flatten())
    return nodes, numbers, numbers


class NeighborLoader(PygLoader):
    """Yields a PyG `Data` or `HeteroData` for each batch of seeds, which come first in it.

    The arguments are those of `torch_geometric.loader.NeighborLoader`, with the same meaning.

    Args:
        data: The graph, from `drover.open`.
        num_neighbors: For each hop from the seeds, how many edges each node gets; -1 for all.
            A typed graph may have a dict, by edge type.
        input_nodes: A split's name, a mask column's name, ids, a mask, or None for all. In a typed
            graph, (node type, any of those). Every rank passes the same, and gets its share.
        input_time: Each seed's time; by default its own.
        time_attr: The nodes' or edges' column of times. A seed then gets a subgraph of its own,
            with nothing in it that is later than the seed.
        weight_attr: The edges' column to which their chances are proportional.
        **options: `batch_size`, `shuffle`, `drop_last` and `input_id`; and Drover's own:
            `seed` (by default it is drawn from PyTorch's generator),
            `columns` (the names to gather, or a dict of them by type; by default all),
            `shard` (False gives this rank all of its seeds),
            `sparse` (True adds `adj_t`, with which PyG's layers take their sparse path) and
            `device` (by default the job's).
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: NumNeighbors,
        input_nodes: Any = None,
        input_time: torch.Tensor | None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        check_graph(data)
        self._type, self._seeds, self._input_id = read_input_nodes(data, input_nodes)
        if (input_id := options.pop("input_id", None)) is not None:
            self._input_id = input_id
        self._clock = read_clock(data, time_attr, temporal_strategy, input_time, "input_time")
        self._shows_times = input_time is not None
        self._times = self._read_times(input_time)
        identity = [self._type.name, self._seeds, *([self._times] if self._clock else [])]
        super().__init__(
            data,
            num_neighbors,
            data._locate(self._type, self._seeds),
            digest(*identity),
            replace=replace,
            subgraph_type=subgraph_type,
            disjoint=disjoint,
            clock=self._clock,
            transform=transform,
            weight_attr=weight_attr,
            **options,
        )

    def _read_times(self, given: torch.Tensor | None) -> torch.Tensor:
        if self._clock is None:
            return torch.empty(0)
        if given is not None:
            return self._clock.read(given, len(self._seeds), "input_time")
        if not self._clock.has_times(self._type):
            raise ValueError(
                f"the {self._type.name!r} nodes have no {self._clock.name!r}, so pass input_time"
            )
        return self._clock.times_of(self._type, self._seeds)

    def _plan(self, places: torch.Tensor, key: int) -> tuple[Seeds, Any]:
        attributes = {"input_id": self._input_id[places], "batch_size": len(places)}
        name = self._type.name
        if self._shows_times:
            attributes["seed_time"] = self._times[places]
        limits = {name: self._clock.limits(self._times[places])} if self._clock else None
        return Seeds({name: self._seeds[places]}, limits), ({name: attributes}, len(places))

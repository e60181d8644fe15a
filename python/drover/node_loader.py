"""Batches around nodes, as PyG's NeighborLoader makes them."""

from collections.abc import Callable
from typing import Any

import torch

from ._loader import Seeds, check_graph, digest
from ._pyg import NumNeighbors, PygLoader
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
        **options: `batch_size`, `shuffle`, `drop_last` and `input_id`; and Drover's own:
            `seed` (by default it is drawn from PyTorch's generator),
            `columns` (the names to gather, or a dict of them by type; by default all),
            `shard` (False gives this rank all of its seeds) and
            `device` (by default the job's).
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: NumNeighbors,
        input_nodes: Any = None,
        input_time: None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: None = None,
        weight_attr: None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        check_graph(data)
        self._type, self._seeds, self._input_id = read_input_nodes(data, input_nodes)
        if (input_id := options.pop("input_id", None)) is not None:
            self._input_id = input_id
        super().__init__(
            data,
            num_neighbors,
            data._locate(self._type, self._seeds),
            digest(self._type.name, self._seeds),
            replace=replace,
            subgraph_type=subgraph_type,
            disjoint=disjoint,
            temporal_strategy=temporal_strategy,
            transform=transform,
            input_time=input_time,
            time_attr=time_attr,
            weight_attr=weight_attr,
            **options,
        )

    def _plan(self, places: torch.Tensor, key: int) -> tuple[Seeds, Any]:
        attributes = {"input_id": self._input_id[places], "batch_size": len(places)}
        return {self._type.name: self._seeds[places]}, ({self._type.name: attributes}, len(places))

"""Batches as DGL's blocks."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ._loader import Loader, Sampling, check_graph, digest, integers
from ._pyg import read_fanout
from ._stream import Arrays, Field, Seeds
from .graph import Graph
from .node_loader import read_input_nodes


class DGLLoader(Loader[tuple[Any, Any, list[Any]]]):
    """Yields `(input_nodes, output_nodes, blocks)`, as DGL's `DataLoader` with a `NeighborSampler`.

    The nodes' columns are in the first block's `srcdata` and in the last block's `dstdata`. In a
    typed graph the two sets of nodes are dicts, by type.

    Args:
        graph: From `drover.open`.
        fanout: For each layer, the input layer first, how many edges each node gets; -1 for all.
            In a typed graph a layer may have a dict, by edge type.
        input_nodes: As for `NeighborLoader`; or a dict of one node type and its ids.
        replace: Whether edges are picked with replacement.
        **options: As for `NeighborLoader`.
    """

    def __init__(
        self,
        graph: Graph,
        fanout: Sequence[int | Mapping[Any, int]],
        input_nodes: Any = None,
        *,
        replace: bool = False,
        **options: Any,
    ) -> None:
        check_graph(graph)
        if isinstance(input_nodes, Mapping):
            if len(input_nodes) != 1:
                raise ValueError("input_nodes must be of one node type")
            (input_nodes,) = input_nodes.items()
        if not isinstance(fanout, Sequence) or len(fanout) == 0:
            raise ValueError(f"fanout needs a count for each layer, not {fanout!r}")
        by_relation: list[list[int]] = [[] for _ in graph.edge_types]
        for layer in reversed(fanout):
            one = {k: [n] for k, n in layer.items()} if isinstance(layer, Mapping) else [layer]
            for hops, more in zip(by_relation, read_fanout(graph, one, "fanout"), strict=True):
                hops += more
        self._type, self._seeds, _ = read_input_nodes(graph, input_nodes)
        super().__init__(
            graph,
            Sampling(by_relation, replace, layered=True),
            graph._locate(self._type, self._seeds),
            digest(self._type.name, self._seeds),
            **options,
        )

    def _plan(self, places: torch.Tensor, key: int) -> tuple[Seeds, Any]:
        return Seeds({self._type.name: self._seeds[places]}), None

    def _assemble(self, arrays: Arrays, plan: None) -> tuple[Any, Any, list[Any]]:
        import dgl

        graph = self.data
        nodes, ends = {}, {}  # By type: the columns; and how many there are after each hop.
        for at, name in enumerate(graph.node_types):
            nodes[name] = {dgl.NID: integers(arrays, Field.NODE_IDS, at)}
            nodes[name] |= self._nodes_in(arrays, at)
            ends[name] = integers(arrays, Field.NODE_COUNTS, at).cumsum(0).tolist()
        edges, bounds = {}, {}
        for at, edge_type in enumerate(graph.edge_types):
            index = integers(arrays, Field.EDGE_INDEX, at).view(2, -1)
            columns = {dgl.EID: integers(arrays, Field.EDGE_IDS, at), **self._edges_in(arrays, at)}
            edges[edge_type] = index, columns
            counts = integers(arrays, Field.EDGE_COUNTS, at).tolist()
            bounds[edge_type] = [0, *itertools.accumulate(counts)]

        blocks = []
        hops = len(ends[self._type.name]) - 1
        for hop in reversed(range(hops)):
            spans = {key: slice(*bounds[key][hop : hop + 2]) for key in edges}
            pairs = {key: tuple(index[:, spans[key]]) for key, (index, _) in edges.items()}
            sources = {name: counts[hop + 1] for name, counts in ends.items()}
            targets = {name: counts[hop] for name, counts in ends.items()}
            if graph.is_typed:
                block = dgl.create_block(pairs, sources, targets)
            else:
                block = dgl.create_block(*pairs.values(), *sources.values(), *targets.values())
            for name, columns in nodes.items():
                own = name if graph.is_typed else "_N"
                for column, rows in columns.items():
                    if column == dgl.NID or hop == hops - 1:
                        block.srcnodes[own].data[column] = rows[: sources[name]]
                    if column == dgl.NID or hop == 0:
                        block.dstnodes[own].data[column] = rows[: targets[name]]
            for key, (_, columns) in edges.items():
                for column, rows in columns.items():
                    (block.edges[key].data if graph.is_typed else block.edata)[column] = rows[
                        spans[key]
                    ]
            blocks.append(block)

        inputs = {name: columns[dgl.NID] for name, columns in nodes.items()}
        outputs = inputs[self._type.name][: ends[self._type.name][0]]
        if graph.is_typed:
            return inputs, {self._type.name: outputs}, blocks
        return inputs[self._type.name], outputs, blocks

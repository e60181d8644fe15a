"""Batches around pairs of nodes, as PyG's LinkNeighborLoader makes them."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ._loader import Seeds, check_graph, digest
from ._pyg import NumNeighbors, PygLoader, SeedAttributes
from .graph import EdgeType, Graph, as_ids


def _read_pairs(graph: Graph, given: Any) -> tuple[EdgeType, torch.Tensor]:
    key: Any = None
    if isinstance(given, tuple | list) and all(isinstance(word, str) for word in given):
        key, given = given, None
    elif isinstance(given, tuple | list) and len(given) == 2 and _is_edge_type(given[0]):
        key, given = given
    elif isinstance(given, str) and given not in ("train", "valid", "test"):
        key, given = given, None
    if key is None and len(graph.edge_types) > 1:
        raise ValueError(
            f"edge_label_index needs an edge type in front, as in ({graph.edge_types[0]}, ...)"
        )
    if given is None or isinstance(given, str):
        edge_type = graph.edge_types[graph._relation(key)]
        return edge_type, graph.edges(given, edge_type)
    # The pairs may be of a relation that carries no messages, and so is not the graph's.
    is_full = key is not None and not isinstance(key, str) and len(key) == 3
    edge_type = tuple(key) if is_full and key else graph.edge_types[graph._relation(key)]
    pairs = as_ids(given, "edge_label_index").clone()
    if pairs.dim() != 2 or len(pairs) != 2:
        raise ValueError(f"edge_label_index must have the shape [2, n], not {list(pairs.shape)}")
    return edge_type, pairs


def _is_edge_type(key: object) -> bool:
    return isinstance(key, str | tuple | list) and all(isinstance(word, str) for word in key)


class LinkNeighborLoader(PygLoader):
    """Yields a PyG `Data` or `HeteroData` around each batch of pairs, and their negatives.

    The arguments are those of `torch_geometric.loader.LinkNeighborLoader`, with the same meaning.
    As there, a pair that is an edge of the graph may be among the sampled edges.

    Args:
        data: The graph, from `drover.open`.
        num_neighbors: As for `NeighborLoader`.
        edge_label_index: Pairs of the shape [2, n]; None for all edges; or "valid" or "test" for
            those that the graph's files held out. In a typed graph, (edge type, any of those).
        edge_label: A label for each pair.
        neg_sampling: "binary", "triplet", PyG's `NegativeSampling`, or a dict of its arguments.
        **options: As for `NeighborLoader`.
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: NumNeighbors,
        edge_label_index: Any = None,
        edge_label: torch.Tensor | None = None,
        edge_label_time: None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: None = None,
        weight_attr: None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        from torch_geometric.sampler import NegativeSampling

        check_graph(data)
        self._edge_type, self._pairs = _read_pairs(data, edge_label_index)
        source, _, target = self._edge_type
        data._locate(data[source], self._pairs[0])
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        self.neg_sampling = NegativeSampling.cast(neg_sampling)
        self._labels = self._read_labels(edge_label)
        self._input_id = options.pop("input_id", None)
        for name, weight in zip((source, target), self._weights(), strict=True):
            if weight is not None and weight.numel() != data[name].num_nodes:
                raise ValueError(
                    f"neg_sampling has {weight.numel()} weights for {data[name].num_nodes} nodes"
                )
        super().__init__(
            data,
            num_neighbors,
            data._locate(data[target], self._pairs[1]),
            digest(self._edge_type, self._pairs),
            replace=replace,
            subgraph_type=subgraph_type,
            disjoint=disjoint,
            temporal_strategy=temporal_strategy,
            transform=transform,
            edge_label_time=edge_label_time,
            time_attr=time_attr,
            weight_attr=weight_attr,
            **options,
        )

    def _read_labels(self, labels: torch.Tensor | None) -> torch.Tensor | None:
        if labels is None:
            return None
        if len(labels) != self._pairs.size(1):
            raise ValueError(f"edge_label has {len(labels)} rows for {self._pairs.size(1)} pairs")
        if self.neg_sampling is None or labels.numel() == 0:
            return labels.cpu()
        if self.neg_sampling.is_triplet():
            raise ValueError("'edge_label' needs to be undefined for 'triplet' negatives")
        return labels.cpu() + 1 if labels.min() == 0 else labels.cpu()  # 0 is for the negatives.

    def _weights(self) -> list[torch.Tensor | None]:
        return [getattr(self.neg_sampling, name, None) for name in ("src_weight", "dst_weight")]

    def _with_negatives(self, end: int, own: torch.Tensor, random: torch.Generator) -> torch.Tensor:
        nodes = self.data[self._edge_type[2 * end]]
        count = math.ceil(len(own) * self.neg_sampling.amount)
        if (weight := self._weights()[end]) is None:
            places = torch.randint(nodes.num_nodes, (count,), generator=random)
        else:
            places = torch.multinomial(weight.cpu(), count, replacement=True, generator=random)
        return torch.cat([own, self.data._at_places(nodes, places)])

    def _plan(self, places: torch.Tensor, key: int) -> tuple[Seeds, Any]:
        source, _, target = self._edge_type
        sources, targets = self._pairs[:, places]
        labels = None if self._labels is None else self._labels[places]
        count = len(places)
        is_triplet = self.neg_sampling is not None and self.neg_sampling.is_triplet()
        if self.neg_sampling is not None:
            random = torch.Generator().manual_seed(key)
            targets = self._with_negatives(1, targets, random)
            if not is_triplet:
                sources = self._with_negatives(0, sources, random)
                labels = torch.ones(count) if labels is None else labels
                labels = torch.cat(
                    [labels, labels.new_zeros(len(sources) - count, *labels.shape[1:])]
                )

        if source == target:
            nodes, both = self._as_seeds(torch.cat([sources, targets]))
            seeds, (sources, targets) = {source: nodes}, both.split([len(sources), len(targets)])
        else:
            seeds = {}
            seeds[source], sources = self._as_seeds(sources)
            seeds[target], targets = self._as_seeds(targets)

        input_id = places.clone() if self._input_id is None else self._input_id[places]
        attributes: SeedAttributes = {
            self._edge_type: {"input_id": input_id},
            source: {},
            target: {},
        }
        if is_triplet:
            # A disjoint negative belongs to the example of its place modulo their count.
            rest = targets[count:]
            negatives = rest.view(-1, count).t() if self._disjoint else rest.view(count, -1)
            attributes[source]["src_index"] = sources
            attributes[target]["dst_pos_index"] = targets[:count]
            attributes[target]["dst_neg_index"] = negatives.squeeze(-1)
        else:
            attributes[self._edge_type]["edge_label_index"] = torch.stack([sources, targets])
            if labels is not None:
                attributes[self._edge_type]["edge_label"] = labels
        return seeds, (attributes, count)

    def _as_seeds(self, ends: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The seeds, and each end's place among them."""
        if self._disjoint:
            return ends, torch.arange(len(ends))
        seeds, places = ends.unique(return_inverse=True)
        return seeds, places

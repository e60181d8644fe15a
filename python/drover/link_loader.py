"""Batches around pairs of nodes, as PyG's LinkNeighborLoader makes them."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ._loader import check_graph, digest
from ._pyg import NumNeighbors, PygLoader, SeedAttributes
from ._stream import Seeds
from ._temporal import read_clock
from .graph import EdgeExamples, EdgeType, Graph, as_ids


def _read_pairs(graph: Graph, given: Any) -> tuple[EdgeType, EdgeExamples]:
    key: Any = None
    is_words = isinstance(given, tuple | list) and all(isinstance(word, str) for word in given)
    if is_words and not _names_split(given):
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
        if graph._has_examples(graph._relation(edge_type)):
            return edge_type, graph.edge_examples(given, edge_type)
        return edge_type, EdgeExamples(graph.edges(given, edge_type))
    # The pairs may be of a relation that carries no messages, and so is not the graph's.
    is_full = key is not None and not isinstance(key, str) and len(key) == 3
    edge_type = tuple(key) if is_full and key else graph.edge_types[graph._relation(key)]
    pairs = as_ids(given, "edge_label_index").clone()
    if pairs.dim() != 2 or len(pairs) != 2:
        raise ValueError(f"edge_label_index must have the shape [2, n], not {list(pairs.shape)}")
    return edge_type, EdgeExamples(pairs)


def _cycle(times: torch.Tensor, count: int) -> torch.Tensor:
    """A negative has the time of the example of its place modulo their count."""
    return times.repeat(math.ceil(count / max(len(times), 1)))[:count]


def _names_split(given: Any) -> bool:
    last = given[-1] if isinstance(given, tuple | list) and len(given) == 2 else given
    return isinstance(last, str) and last in ("train", "valid", "test")


def _is_edge_type(key: object) -> bool:
    return isinstance(key, str | tuple | list) and all(isinstance(word, str) for word in key)


class LinkNeighborLoader(PygLoader):
    """Yields a PyG `Data` or `HeteroData` around each batch of pairs, and their negatives.

    The arguments are those of `torch_geometric.loader.LinkNeighborLoader`, with the same meaning.
    As there, a pair that is an edge of the graph may be among the sampled edges.

    Args:
        data: The graph, from `drover.open`.
        num_neighbors: As for `NeighborLoader`.
        edge_label_index: Pairs of the shape [2, n]; None for all edges; or a split's name. In a
            typed graph, (edge type, any of those).
        edge_label: A label for each pair. Without negatives, by default the graph's own.
        edge_label_time: With `time_attr`, a time for each pair; by default the graph's own.
        neg_sampling: "binary", "triplet", PyG's `NegativeSampling`, or a dict of its arguments.
        **options: As for `NeighborLoader`.
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: NumNeighbors,
        edge_label_index: Any = None,
        edge_label: torch.Tensor | None = None,
        edge_label_time: torch.Tensor | None = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        from torch_geometric.sampler import NegativeSampling

        check_graph(data)
        self._edge_type, stored = _read_pairs(data, edge_label_index)
        self._pairs = stored.edge_index
        source, _, target = self._edge_type
        data._locate(data[source], self._pairs[0])
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        self.neg_sampling = NegativeSampling.cast(neg_sampling)
        if edge_label is None and self.neg_sampling is None:
            edge_label = stored.label
        self._labels = self._read_labels(edge_label)
        self._clock = read_clock(
            data, time_attr, temporal_strategy, edge_label_time, "edge_label_time"
        )
        if stored.time is not None and self._clock is None and _names_split(edge_label_index):
            raise ValueError(
                f"the edges of {self._edge_type} are split by time, which alone hides them from "
                "their own examples; pass time_attr='time'"
            )
        if self._clock and stored.time is not None and edge_label_time is None:
            self._clock.is_strict = True  # Or each example would see its own edge.
        self._times = self._read_times(stored.time if edge_label_time is None else edge_label_time)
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
            digest(self._edge_type, self._pairs, *([self._times] if self._clock else [])),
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
            return torch.zeros((), dtype=torch.int64).expand(self._pairs.size(1))
        if given is None:
            raise ValueError("'time_attr' is set, and 'edge_label_time' is not set")
        return self._clock.read(given, self._pairs.size(1), "edge_label_time")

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

    def _draw(self, end: int, count: int, random: torch.Generator) -> torch.Tensor:
        nodes = self.data[self._edge_type[2 * end]]
        if (weight := self._weights()[end]) is None:
            places = torch.randint(nodes.num_nodes, (count,), generator=random)
        else:
            places = torch.multinomial(weight.cpu(), count, replacement=True, generator=random)
        return self.data._at_places(nodes, places)

    def _with_negatives(
        self, end: int, own: torch.Tensor, times: torch.Tensor, random: torch.Generator
    ) -> torch.Tensor:
        nodes = self.data[self._edge_type[2 * end]]
        drawn = self._draw(end, math.ceil(len(own) * self.neg_sampling.amount), random)
        if self._clock is None or not self._clock.has_times(nodes):
            return torch.cat([own, drawn])
        # As in PyG, a node that is too late is drawn again a few times, and then is the earliest.
        limits = self._clock.limits(_cycle(times, len(drawn)))
        late = torch.arange(len(drawn))
        for tries_left in range(5, -1, -1):
            late = late[self._clock.times_of(nodes, drawn[late]) >= limits[late]]
            if len(late) == 0:
                break
            again = self._draw(end, len(late), random) if tries_left else None
            drawn[late] = self._clock.earliest(nodes) if again is None else again
        return torch.cat([own, drawn])

    def _plan(self, places: torch.Tensor, key: int) -> tuple[Seeds, Any]:
        source, _, target = self._edge_type
        sources, targets = self._pairs[:, places]
        labels = None if self._labels is None else self._labels[places]
        count, times = len(places), self._times[places]
        is_triplet = self.neg_sampling is not None and self.neg_sampling.is_triplet()
        if self.neg_sampling is not None:
            random = torch.Generator().manual_seed(key)
            targets = self._with_negatives(1, targets, times, random)
            if not is_triplet:
                sources = self._with_negatives(0, sources, times, random)
                labels = torch.ones(count) if labels is None else labels
                labels = torch.cat(
                    [labels, labels.new_zeros(len(sources) - count, *labels.shape[1:])]
                )

        source_times, target_times = _cycle(times, len(sources)), _cycle(times, len(targets))
        limits = {source: source_times, target: target_times}
        if source == target:
            limits[source] = torch.cat([source_times, target_times])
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
        if self._clock is None:
            return Seeds(seeds), (attributes, count)
        if is_triplet:
            attributes[source]["seed_time"] = attributes[target]["seed_time"] = times
        else:
            attributes[self._edge_type]["edge_label_time"] = source_times
        limits = {name: self._clock.limits(some) for name, some in limits.items()}
        return Seeds(seeds, limits), (attributes, count)

    def _as_seeds(self, ends: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The seeds, and each end's place among them."""
        if self._disjoint:
            return ends, torch.arange(len(ends))
        seeds, places = ends.unique(return_inverse=True)
        return seeds, places

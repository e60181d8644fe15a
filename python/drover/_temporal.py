"""Sampling by time: which columns have the times, and what each seed may see."""

from typing import Any

import torch

from .graph import Column, Graph, NodeType, as_ids

_LATEST = torch.iinfo(torch.int64).max
_YEAR_1980 = 315_532_800_000_000


def _find(columns: dict[str, Column], name: str) -> int | None:
    if name not in columns:
        return None
    if columns[name].dtype != torch.int64 or columns[name].shape not in ((), (1,)):
        raise ValueError(
            f"time_attr must have one int64 for each node or edge, and {name!r} holds "
            f"{columns[name].dtype} of the shape {columns[name].shape}"
        )
    return list(columns).index(name)


def _other_unit(times: torch.Tensor, latest: int) -> str | None:
    """`latest` is the graph's latest time, in microseconds."""
    if 0 < 100 * int(times.max()) < latest:
        return "seconds or milliseconds"
    # The largest integers are no dates: they ask for every edge.
    if latest > _YEAR_1980 and 100 * latest < int(times.min()) < _LATEST // 2:
        return "nanoseconds"
    return None


class Clock:
    """A loader's `time_attr` and `temporal_strategy`."""

    def __init__(self, graph: Graph, name: str, strategy: str) -> None:
        if strategy not in ("uniform", "last"):
            raise ValueError(f"temporal_strategy must be 'uniform' or 'last', not {strategy!r}")
        self._graph, self.name = graph, name
        self._earliest: dict[str, torch.Tensor] = {}
        nodes = [_find(graph[node_type].columns, name) for node_type in graph.node_types]
        edges = [_find(columns, name) for columns in graph._edge_columns]
        if all(place is None for place in nodes + edges):
            raise ValueError(f"time_attr is {name!r}, and no node or edge has such a column")
        self.spec: dict[str, Any] = {
            "node_columns": nodes,
            "edge_columns": edges,
            "ordered": graph._timeline.get("column") == name,
            "last": strategy == "last",
        }
        self.is_strict = any(map(graph._has_label_features, range(len(graph.edge_types))))
        if self.is_strict and not self.spec["ordered"]:
            raise ValueError("only time_attr='time' hides this graph's labels from their examples")

    def has_times(self, nodes: NodeType) -> bool:
        return self.name in nodes.columns

    def times_of(self, nodes: NodeType, numbers: torch.Tensor) -> torch.Tensor:
        return self._graph.fetch(self.name, numbers, nodes.name).view(numbers.shape)

    def earliest(self, nodes: NodeType) -> torch.Tensor:
        """The number of the type's earliest node."""
        if nodes.name not in self._earliest:
            everyone = self._graph.nodes(None, nodes.name)
            self._earliest[nodes.name] = everyone[self.times_of(nodes, everyone).argmin()]
        return self._earliest[nodes.name]

    def read(self, given: Any, count: int, what: str) -> torch.Tensor:
        """The user's time for each of `count` examples."""
        times = as_ids(given, what).clone()
        if times.shape != (count,):
            raise ValueError(f"{what} has the shape {list(times.shape)}, and needs [{count}]")
        timeline = self._graph._timeline
        is_from_files = self.spec["ordered"] and timeline["ticks_per_second"] > 1
        if is_from_files and count > 0 and (unit := _other_unit(times, timeline["latest"])):
            raise ValueError(
                f"{what} seems to be in {unit}, and the times of a graph from files are in "
                "microseconds since 1970"
            )
        return times

    def limits(self, times: torch.Tensor) -> torch.Tensor:
        """What edges must be earlier than. PyG lets an example see those of its own time too."""
        return times if self.is_strict else times.clamp(max=_LATEST - 1) + 1


def read_clock(
    graph: Graph, name: str | None, strategy: str, given: Any, what: str
) -> Clock | None:
    """`given` is the argument `what`, which has the examples' times."""
    if name is not None:
        return Clock(graph, name, strategy)
    if given is not None:
        raise ValueError(f"Received conflicting '{what}' and 'time_attr': 'time_attr' is not set")
    if strategy != "uniform":
        raise ValueError(f"temporal_strategy={strategy!r} needs a time_attr")
    return None

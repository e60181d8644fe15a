"""Drover's NeighborLoader beside PyG's, on one core. It prints lines of `figure NAME VALUE`."""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.utils import sort_edge_index, to_undirected

import drover

LATEST = 10**9


def report(name: str, value: float) -> None:
    print(f"figure {name} {value}", flush=True)


def read_column(path: Path) -> torch.Tensor:
    return torch.from_numpy(np.loadtxt(path, dtype=np.int64))


def load_graph(raw: Path, timed: bool) -> Data:
    x = torch.from_numpy(np.load(raw / "raw/node-feat.npy"))
    edges = to_undirected(
        torch.from_numpy(np.load(raw / "raw/edge.npy")).long().t(), num_nodes=len(x)
    )
    data = Data(
        x, sort_edge_index(edges, sort_by_row=False), y=read_column(raw / "raw/node-label.csv")
    )
    if timed:
        random = torch.Generator().manual_seed(0)
        data.edge_time = torch.randint(LATEST, (data.num_edges,), generator=random)
    return data


def milliseconds_a_batch(loader: Any) -> float:
    start = time.perf_counter()
    for batch in loader:
        batch.x[0], batch.edge_index[0]
    return 1000 * (time.perf_counter() - start) / len(loader)


def held_mib() -> float:
    """Without the graph's files, which the kernel may take back."""
    fields = dict(
        line.split(":") for line in Path("/proc/self/smaps_rollup").read_text().splitlines()[1:]
    )
    return sum(int(fields[name].split()[0]) for name in ("Pss_Anon", "Pss_Shmem")) / 1024


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--raw", type=Path, required=True)
    parser.add_argument("--graph", type=Path, required=True, help="made if it is not there")
    parser.add_argument("--fanout", required=True, help="input layer first")
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--memory", action="store_true", help="Drover's alone, after each epoch")
    parser.add_argument("--temporal", choices=["uniform", "last"], help="sample by edges' times")
    wanted = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)

    timed = wanted.temporal is not None
    if not wanted.graph.exists():
        drover.partition(load_graph(wanted.raw, timed), wanted.graph, parts=2)
    fanout = [int(count) for count in reversed(wanted.fanout.split(","))]
    seeds = read_column(wanted.raw / "split/random/train.csv")
    options: dict[str, Any] = {"batch_size": 1000, "shuffle": True}
    if timed:
        options |= {"time_attr": "edge_time", "temporal_strategy": wanted.temporal}
        options["input_time"] = torch.randint(LATEST // 2, LATEST, seeds.shape)
    ours = drover.NeighborLoader(drover.open(wanted.graph), fanout, seeds, **options)
    if wanted.memory:
        for _ in range(wanted.epochs):
            milliseconds_a_batch(ours)
            report("held_mib", held_mib())
        return
    data = load_graph(wanted.raw, timed)
    theirs = NeighborLoader(data, fanout, seeds, is_sorted=not timed, **options)
    for _ in range(wanted.epochs):
        report("pyg_ms", milliseconds_a_batch(theirs))
        report("drover_ms", milliseconds_a_batch(ours))


if __name__ == "__main__":
    main()

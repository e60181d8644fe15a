"""The small workload as a PyG script, on more or less of Drover. It prints `figure NAME VALUE`."""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric
from pyg import load_graph, read_column, report
from torch_geometric.utils import trim_to_layer

import drover

# Each has what those before it have of Drover, but for "sparse", which only adds to "loader".
SETUPS = ("pyg", "loader", "sparse", "layers", "dropout")
# What the layers are given: the whole batch; for the last, only what it needs; or for each, only
# its targets, as DGL's blocks do.
TRIMMING = ("none", "last", "targets")


class Sage(torch.nn.Module):
    def __init__(self, setup: str, trim: str) -> None:
        super().__init__()
        nn: Any = drover.nn if setup in ("layers", "dropout") else torch_geometric.nn
        self.first, self.last = nn.SAGEConv(100, 16), nn.SAGEConv(16, 47)
        self.dropout = drover.nn.Dropout() if setup == "dropout" else torch.nn.Dropout()
        self.sparse, self.trim = setup == "sparse", trim

    def forward(self, batch: Any) -> torch.Tensor:
        edges = batch.adj_t if self.sparse else batch.edge_index
        if self.trim == "targets":
            return self.of_targets(batch)
        x = self.first(batch.x, edges)
        if self.trim == "last":
            counts = (batch.num_sampled_nodes, batch.num_sampled_edges)
            x, edges, _ = trim_to_layer(1, *counts, x, batch.edge_index)
        return self.last(self.dropout(x.relu()), edges)[: batch.batch_size]

    def of_targets(self, batch: Any) -> torch.Tensor:
        seeds, first_hop = batch.num_sampled_nodes[:2]
        x = self.first((batch.x, batch.x[: seeds + first_hop]), batch.edge_index)
        x = self.dropout(x.relu())
        return self.last((x, x[:seeds]), batch.edge_index[:, : batch.num_sampled_edges[0]])


class Trainer:
    def __init__(self, setup: str, wanted: argparse.Namespace, job: drover.Job) -> None:
        self.setup, self.job = setup, job
        torch.manual_seed(0)
        graph = load_graph(wanted.raw, timed=False) if setup == "pyg" else drover.open(wanted.graph)
        self.train, self.test = (
            self.make_loader(graph, read_column(wanted.raw / f"split/random/{split}.csv"))
            for split in ("train", "test")
        )
        self.model: torch.nn.Module = Sage(setup, wanted.trim)
        if job.world_size > 1:
            self.model = torch.nn.parallel.DistributedDataParallel(self.model)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=0.02)

    def make_loader(self, graph: Any, seeds: torch.Tensor) -> Any:
        options: dict[str, Any] = {"input_nodes": seeds, "batch_size": 1000, "shuffle": True}
        if self.setup == "pyg":
            return torch_geometric.loader.NeighborLoader(graph, [25, 10], is_sorted=True, **options)
        return drover.NeighborLoader(graph, [25, 10], sparse=self.setup == "sparse", **options)

    def milliseconds_a_step(self) -> float:
        start = time.perf_counter()
        for batch in self.train:
            self.optimizer.zero_grad()
            F.cross_entropy(self.model(batch), batch.y[: batch.batch_size]).backward()
            self.optimizer.step()
            if self.job.world_size > 1:
                self.job.step()
        return 1000 * (time.perf_counter() - start) / len(self.train)

    @torch.no_grad()
    def accuracy(self) -> float:
        self.model.eval()
        right = [self.model(batch).argmax(1) == batch.y[: batch.batch_size] for batch in self.test]
        return torch.cat(right).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--raw", type=Path, required=True)
    parser.add_argument("--graph", type=Path, required=True, help="made if it is not there")
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=SETUPS)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--trim", choices=TRIMMING, default="none")
    wanted = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse CSR")
    torch.set_num_threads(1)
    if not wanted.graph.exists():
        drover.partition(load_graph(wanted.raw, timed=False), wanted.graph, parts=2)
    job = drover.init()
    setups = [setup for setup in wanted.setups if (setup, wanted.trim) != ("sparse", "targets")]
    trainers = [Trainer(setup, wanted, job) for setup in setups]
    for _ in range(wanted.epochs):
        for trainer in trainers:
            milliseconds = trainer.milliseconds_a_step()
            if job.rank == 0:
                report(f"{trainer.setup}_ms", milliseconds)
    for trainer in trainers:
        report(f"{trainer.setup}_accuracy", trainer.accuracy())


if __name__ == "__main__":
    main()

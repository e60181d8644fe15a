"""DistDGL's side of the benchmarks. Each command prints lines of `figure NAME VALUE`."""

import argparse
import ctypes
import importlib
import json
import os
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch
from dgl.nn import GATConv, GraphConv, HeteroGraphConv, SAGEConv
from typed_graph import COUNTS, RELATIONS

SPLITS = ("train", "valid", "test")


def report(name: str, value: float) -> None:
    print(f"figure {name} {value}", flush=True)


def read_column(path: Path) -> torch.Tensor:
    return torch.from_numpy(np.loadtxt(path, dtype=np.int64))


def load_graph(raw: Path) -> dgl.DGLGraph:
    """What `drover generate --npy` wrote, with each edge both ways."""
    labels = read_column(raw / "raw/node-label.csv")
    sources, targets = torch.from_numpy(np.load(raw / "raw/edge.npy")).T
    graph = dgl.to_bidirected(dgl.graph((sources, targets), num_nodes=len(labels)))
    graph.ndata["features"] = torch.from_numpy(np.load(raw / "raw/node-feat.npy"))
    graph.ndata["labels"] = labels
    for split in SPLITS:
        mask = torch.zeros(len(labels), dtype=torch.bool)
        mask[read_column(raw / f"split/random/{split}.csv")] = True
        graph.ndata[f"{split}_mask"] = mask
    return graph


def load_typed_graph(raw: Path) -> dgl.DGLGraph:
    """What typed_graph.py wrote, with each relation's inverse."""
    edges = {}
    for (source, name, target), file in RELATIONS.items():
        ends = torch.from_numpy(np.load(raw / file)).long().T
        edges[source, name, target] = (ends[0], ends[1])
        edges[target, f"rev_{name}", source] = (ends[1], ends[0])
    graph = dgl.heterograph(edges, COUNTS)
    graph.nodes["paper"].data.update(load_graph(raw).ndata)
    return graph


def call_metis(library: str, graph: dgl.DGLGraph, parts: int) -> torch.Tensor:
    """METIS with DGL's options. conda-forge's DGL cannot call it, as their index widths differ."""
    metis = ctypes.CDLL(library)
    offsets, neighbours = (array.numpy().astype(np.int32) for array in graph.adj_tensors("csc")[:2])
    options = np.zeros(40, np.int32)
    metis.METIS_SetDefaultOptions(options.ctypes)
    options[[6, 7, 20]] = 1  # NIPARTS, NITER and DROPEDGES.
    assignment = np.zeros(graph.num_nodes(), np.int32)
    nodes, constraints, count, cut = (ctypes.c_int32(n) for n in (len(assignment), 1, parts, 0))
    status = metis.METIS_PartGraphKway(
        *(ctypes.byref(nodes), ctypes.byref(constraints), offsets.ctypes, neighbours.ctypes),
        *(None, None, None, ctypes.byref(count), None, None, options.ctypes),
        *(ctypes.byref(cut), assignment.ctypes),
    )
    if status != 1:
        raise RuntimeError(f"METIS returned {status}")
    report("cut", 2 * cut.value / len(neighbours))
    return torch.from_numpy(assignment).long()


def drover_assignment(directory: Path, graph: dgl.DGLGraph) -> torch.Tensor:
    manifest = json.loads((directory / "manifest.json").read_text())
    names = [nodes["name"] for nodes in manifest["node_types"]]
    by_type = {kind: torch.zeros(graph.num_nodes(kind), dtype=torch.long) for kind in graph.ntypes}
    for kind, assignment in by_type.items():
        number = names.index(kind) if len(names) > 1 else 0
        for part in range(len(manifest["parts"])):
            assignment[np.fromfile(directory / f"part-{part}/n{number}.ids", np.int64)] = part
    return torch.cat(list(by_type.values()))


def partition(args: argparse.Namespace) -> None:
    start = time.perf_counter()
    graph = (load_typed_graph if args.model == "rgcn" else load_graph)(args.raw)

    def assign(simple: dgl.DGLGraph, parts: int, **_: object) -> torch.Tensor:
        return (
            drover_assignment(args.like, graph)
            if args.like
            else call_metis(args.metis, simple, parts)
        )

    dgl.distributed.partition.metis_partition_assignment = assign
    dgl.distributed.partition_graph(graph, "graph", 2, str(args.out))
    report("seconds", time.perf_counter() - start)
    report("peak_mib", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def sample(args: argparse.Namespace) -> None:
    graph = load_graph(args.raw).formats("csc")
    seeds = graph.ndata["train_mask"].nonzero().squeeze(1)
    graph.ndata.clear()
    sampler = dgl.dataloading.NeighborSampler(args.fanout)
    for _ in range(args.epochs):
        batches = seeds[torch.randperm(len(seeds))].split(1000)
        start = time.perf_counter()
        for batch in batches:
            sampler.sample_blocks(graph, batch)
        report("batch_ms", 1000 * (time.perf_counter() - start) / len(batches))


class Sage(torch.nn.Module):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        widths = [args.features, *[args.hidden] * (len(args.fanout) - 1), args.classes]
        self.layers = torch.nn.ModuleList(
            SAGEConv(inputs, outputs, "mean")
            for inputs, outputs in zip(widths, widths[1:], strict=False)
        )
        # As Drover begins. From DGL's own, larger weights, a deep model needs many more steps.
        for layer, inputs in zip(self.layers, widths, strict=False):
            for linear in (layer.fc_self, layer.fc_neigh):
                torch.nn.init.uniform_(linear.weight, -((2 * inputs) ** -0.5), (2 * inputs) ** -0.5)
            torch.nn.init.zeros_(layer.fc_self.bias)

    def forward(self, blocks: Sequence[dgl.DGLGraph], rows: torch.Tensor) -> torch.Tensor:
        for layer, block in zip(self.layers, blocks, strict=True):
            rows = layer(block, rows)
            if layer is not self.layers[-1]:
                rows = torch.nn.functional.dropout(rows.relu(), 0.5, self.training)
        return rows


class Gat(torch.nn.Module):
    """Two layers of four heads. Blocks have no loops, which spares DGL some work."""

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self.first = GATConv(args.features, args.hidden // 4, 4, allow_zero_in_degree=True)
        self.last = GATConv(args.hidden, args.classes, 4, allow_zero_in_degree=True)

    def forward(self, blocks: Sequence[dgl.DGLGraph], rows: torch.Tensor) -> torch.Tensor:
        rows = self.first(blocks[0], rows).flatten(1).relu()
        return self.last(blocks[1], torch.nn.functional.dropout(rows, 0.5, self.training)).mean(1)


class Rgcn(torch.nn.Module):
    """A matrix for each relation and one for a node's own row, with no bases, as Drover's has."""

    def __init__(self, args: argparse.Namespace, relations: Sequence[str]) -> None:
        super().__init__()
        self.papers = torch.nn.Linear(128, args.hidden)
        widths = [(args.hidden, args.hidden), (args.hidden, args.classes)]
        self.own = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in widths)
        self.layers = torch.nn.ModuleList(
            HeteroGraphConv(
                {name: GraphConv(*pair, norm="right", bias=False) for name in relations}
            )
            for pair in widths
        )

    def forward(
        self, blocks: Sequence[dgl.DGLGraph], rows: dict[str, torch.Tensor]
    ) -> torch.Tensor:
        rows = rows | {"paper": self.papers(rows["paper"])}
        sums = self.layers[0](blocks[0], rows)
        for kind in rows:
            out = self.own[0](rows[kind][: blocks[0].num_dst_nodes(kind)]) + sums.get(kind, 0)
            rows[kind] = torch.nn.functional.dropout(out.relu(), 0.5, self.training)
        own = self.own[1](rows["paper"][: blocks[1].num_dst_nodes("paper")])
        return own + self.layers[1](blocks[1], rows)["paper"]


def bytes_sent() -> int:
    line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if "eth0" in line)
    return int(line.split(":")[1].split()[8])


def steps(loader: Any, epoch: int) -> Iterator[Any]:
    for step, batch in enumerate(loader):
        yield batch
        if epoch == step == 0:
            report("first_step", 1)


def join_job() -> dgl.distributed.DistGraph:
    dgl.distributed.initialize("ip_config.txt")
    importlib.import_module("torch._dynamo")  # Or DDP's import of it races with the samplers.
    torch.distributed.init_process_group("gloo")
    return dgl.distributed.DistGraph("graph")


def fit(
    args: argparse.Namespace,
    module: torch.nn.Module,
    loader: Any,
    loss_of: Callable[..., torch.Tensor],
    tables: Sequence[Any] = (),
) -> None:
    model = torch.nn.parallel.DistributedDataParallel(
        module, find_unused_parameters=args.model == "rgcn"
    )
    optimizers = [torch.optim.Adam(model.parameters(), lr=args.lr)]
    if tables:
        optimizers.append(dgl.distributed.optim.SparseAdam(list(tables), lr=args.lr))
    for epoch in range(args.epochs):
        start, sent = time.perf_counter(), bytes_sent()
        for batch in steps(loader, epoch):
            loss = loss_of(model, *batch)
            optimizers[0].zero_grad()
            loss.backward()
            for optimizer in optimizers:
                optimizer.step()
        report("sent", bytes_sent() - sent)
        if os.environ["RANK"] == "0":
            report("epoch_seconds", time.perf_counter() - start)
    if os.environ["RANK"] == "0":
        torch.save(model.module.state_dict(), args.out)


def initial_rows(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype).uniform_(-(shape[1] ** -0.5), shape[1] ** -0.5)


def classify(
    args: argparse.Namespace,
    graph: Any,
    module: torch.nn.Module,
    rows_of: Callable[[Any], Any],
    tables: Sequence[Any],
) -> None:
    """Trains, and then tests on samples like those of training."""
    kind = "paper" if "paper" in graph.ntypes else graph.ntypes[0]
    data, typed = graph.nodes[kind].data, len(graph.ntypes) > 1

    def load(split: str) -> Any:
        seeds = dgl.distributed.node_split(data[f"{split}_mask"], ntype=kind, force_even=True)
        sampler = dgl.dataloading.NeighborSampler(args.fanout)
        return dgl.dataloading.DistNodeDataLoader(
            graph, {kind: seeds} if typed else seeds, sampler, batch_size=1000, shuffle=True
        )

    def guess(model: Any, inputs: Any, outputs: Any, blocks: Any) -> tuple[Any, Any]:
        return model(blocks, rows_of(inputs)), data["labels"][outputs[kind] if typed else outputs]

    fit(
        args,
        module,
        load("train"),
        lambda *batch: torch.nn.functional.cross_entropy(*guess(*batch)),
        tables,
    )
    with torch.no_grad():
        guesses = [guess(module.eval(), *batch) for batch in load("test")]
    right = torch.cat([scores.argmax(1) == labels for scores, labels in guesses])
    report("sampled_accuracy", right.float().mean().item())


def train(args: argparse.Namespace) -> None:
    graph = join_job()
    features, tables = graph.ndata["features"], []
    if args.embedding > 0:
        args.features += args.embedding
        tables = [
            dgl.distributed.DistEmbedding(graph.num_nodes(), args.embedding, "rows", initial_rows)
        ]

    def rows_of(inputs: torch.Tensor) -> torch.Tensor:
        return torch.cat([features[inputs], tables[0](inputs)], 1) if tables else features[inputs]

    classify(args, graph, (Gat if args.model == "gat" else Sage)(args), rows_of, tables)


def train_typed(args: argparse.Namespace) -> None:
    """DGL's fanout is for each relation, and Drover's for all. So a type's relations share it out,
    rounded down."""
    graph = join_job()
    targets = [target for _, _, target in graph.canonical_etypes]
    args.fanout = [
        {edges: count // targets.count(edges[2]) for edges in graph.canonical_etypes}
        for count in args.fanout
    ]
    tables = {
        kind: dgl.distributed.DistEmbedding(
            graph.num_nodes(kind),
            args.embedding,
            kind,
            initial_rows,
            graph.get_node_partition_policy(kind),
        )
        for kind in graph.ntypes
        if kind != "paper"
    }
    features = graph.nodes["paper"].data["features"]

    def rows_of(inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        rows = {kind: table(inputs[kind]) for kind, table in tables.items()}
        return rows | {"paper": features[inputs["paper"]]}

    classify(args, graph, Rgcn(args, graph.etypes), rows_of, list(tables.values()))


def shared_negatives(graph: Any, edges: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """As edges from each of them to itself, so that they cost only their 32 nodes."""
    nodes = torch.randint(graph.num_nodes(), (32,))
    return nodes, nodes


def train_links(args: argparse.Namespace) -> None:
    """Each edge is left out of its neighbourhood. Its reverse is not, which spares DGL work."""
    graph = join_job()
    args.classes = args.hidden
    book = graph.get_partition_book()
    own = book.partid2eids(book.partid)
    loader = dgl.dataloading.DistEdgeDataLoader(
        graph,
        own[torch.randperm(len(own))[:20_000]],
        dgl.dataloading.NeighborSampler(args.fanout),
        exclude="self",
        negative_sampler=shared_negatives,
        batch_size=1000,
        shuffle=True,
    )

    def loss_of(model: Any, inputs: Any, pairs: Any, negatives: Any, blocks: Any) -> torch.Tensor:
        out = model(blocks, graph.ndata["features"][inputs])
        sources, targets = (out[ends] for ends in pairs.edges())
        right = (sources * targets).sum(1, keepdim=True)
        scores = torch.cat([right, sources @ out[negatives.edges()[0]].T], 1)
        return -scores.log_softmax(1)[:, 0].mean()

    fit(args, Sage(args), loader, loss_of)


def evaluate(args: argparse.Namespace) -> None:
    """On whole neighbourhoods, as Drover does."""
    graph = load_graph(args.raw)
    model = Sage(args).eval()
    model.load_state_dict(torch.load(args.out))
    with torch.no_grad():
        scores = model([graph] * len(args.fanout), graph.ndata["features"])
    correct = scores.argmax(1) == graph.ndata["labels"]
    report("accuracy", correct[graph.ndata["test_mask"]].float().mean().item())


def main() -> None:
    functions = (partition, sample, train, train_typed, train_links, evaluate)
    commands = {command.__name__: command for command in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--raw", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--like", type=Path, help="a graph of Drover's, whose parts to take")
    parser.add_argument("--metis", help="METIS's shared library")
    parser.add_argument("--fanout", type=lambda text: [int(part) for part in text.split(",")])
    parser.add_argument("--model", choices=("sage", "gat", "rgcn"), default="sage")
    parser.add_argument("--embedding", type=int, default=0, help="the width of learned rows")
    parser.add_argument("--hidden", type=int)
    parser.add_argument("--features", type=int, default=100)
    parser.add_argument("--classes", type=int, default=47)
    parser.add_argument("--lr", type=float)
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    commands[args.command](args)


if __name__ == "__main__":
    main()

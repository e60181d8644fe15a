"""The time of a step and of an evaluation on the large graph, and how busy the GPU is."""

import itertools
import json
import math
import statistics
import threading
import time
from pathlib import Path

from machine import REHEARSAL, WORK, drover, results, status, train_job
from prepare import LARGE_NODES

FANOUT = [5, 10, 15]
HIDDEN = 16 if REHEARSAL else 256
BATCH = 1000
STEPS = math.ceil(0.2 * LARGE_NODES / BATCH)

# The epochs, which take a few seconds in all, and the settings.
CASES = {
    "default": (12, []),
    "1-sampler": (4, ["roles.samplers=1"]),
    "4-samplers": (8, ["roles.samplers=4"]),
    "12-samplers": (12, ["roles.samplers=12"]),
    "tf32": (16, ["train.precision=tf32"]),
    "bf16": (16, ["train.precision=bf16"]),
    "no-cache": (5, ["train.gpu_cache=off"]),
    "gcn": (8, ["train.model=gcn"]),
    "gat": (4, ["train.model=gat"]),
    "rgcn": (8, ["train.model=rgcn"]),
    "embeddings": (2, ["train.embedding_dim=64", "train.fanout=[5,10]"]),
}


def watch_gpu(samples, stop):
    """The driver's figure: the share of the last moment in which a kernel ran."""
    import pynvml

    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    while not stop.wait(0.05):
        samples.append((time.time(), pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu))


def measure(name):
    epochs, settings = CASES[name]
    epochs = 3 if REHEARSAL else max(epochs, 3)
    file = train_job(
        "large", hidden=HIDDEN, fanout=FANOUT, batch_size=BATCH, epochs=epochs, eval_every=epochs
    )
    samples, stop = [], threading.Event()
    if not REHEARSAL:
        threading.Thread(target=watch_gpu, args=(samples, stop), daemon=True).start()
    drover("launch", file, *(f"--set={setting}" for setting in settings))
    stop.set()
    events = map(json.loads, next(Path("state").glob("jobs/*/events*")).read_text().splitlines())
    ends = [event["time"] / 1000 for event in events if event["type"] == "epoch"]

    # The first epoch warms up, and the last ends with the evaluation.
    done = results()["epochs"]
    seconds = sum(epoch["seconds"] for epoch in done[1:])
    waiting = sum(epoch["waiting_seconds"] for epoch in done[1:]) / seconds
    busy = [share for at, share in samples if ends[0] + 0.25 < at < ends[-2]]
    samplers = sum(process["role"] == "sampler" for process in status()["processes"])
    print(
        f"{1000 * seconds / (epochs - 1) / STEPS:.2f} ms a step with {samplers} samplers,",
        f"{waiting:.0%} of it waiting for batches;",
        f"GPU {statistics.mean(busy):.0f}% busy;" if busy else "GPU not watched;",
        f"evaluation {done[-1]['eval_seconds']:.1f} s, accuracy {done[-1]['test']:.3f}",
    )


def baseline():
    """The default case's model in plain PyTorch, on batches that are on the GPU already."""
    import torch
    import torch.nn.functional as F

    from drover import NeighborLoader, init
    from drover import open as open_graph

    device = init().device
    graph = open_graph(WORK / "large")
    loader = NeighborLoader(graph, FANOUT[::-1], "train", batch_size=BATCH, shuffle=True)
    batches = list(itertools.islice(loader, 20))
    widths = [graph.num_features, HIDDEN, HIDDEN, graph.num_classes]
    layers = [torch.nn.Linear(2 * inputs, out) for inputs, out in itertools.pairwise(widths)]
    model = torch.nn.ModuleList(layers).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003, fused=True)

    def step(batch):
        rows = batch.x
        for hops, layer in zip((3, 2, 1), model, strict=True):
            count = sum(batch.num_sampled_nodes[:hops])
            sources, targets = batch.edge_index[:, : sum(batch.num_sampled_edges[:hops])]
            degrees = rows.new_zeros(count).index_add_(0, targets, rows.new_ones(len(targets)))
            sums = rows.new_zeros(count, rows.size(1))
            sums.index_add_(0, targets, rows.index_select(0, sources))
            rows = layer(torch.cat([rows[:count], sums / degrees.clamp(min=1)[:, None]], dim=1))
            if hops > 1:
                rows = F.dropout(rows.relu_(), 0.5)
        optimizer.zero_grad()
        loss = F.cross_entropy(rows, batch.y[: batch.batch_size])
        loss.backward()
        optimizer.step()
        return loss

    times = []
    for _ in range(10):
        start = time.perf_counter()
        [step(batch) for batch in batches][-1].item()
        times.append((time.perf_counter() - start) / len(batches))
    print(f"{1000 * statistics.median(times):.2f} ms a step")

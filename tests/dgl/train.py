"""GraphSAGE on DistDGL, as its users write it. It knows nothing of Drover."""

import argparse
import ctypes
import importlib
import multiprocessing
import os
import signal
import threading
import time

import dgl
import torch
from dgl.nn import SAGEConv


class Sage(torch.nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.first = SAGEConv(features, 16, "mean")
        self.second = SAGEConv(16, classes, "mean")

    def forward(self, blocks, rows):
        return self.second(blocks[1], self.first(blocks[0], rows).relu())


def trouble():
    if os.environ["RANK"] != "1" or not os.path.exists("trouble"):
        return ""
    with open("trouble") as file:
        return file.read()


def hang_in_handler():
    """DGL's handler deadlocks if the signal comes while a lock that it needs is held."""
    libc = ctypes.PyDLL(None)
    holder = threading.Thread(target=libc.flockfile, args=[ctypes.c_void_p.in_dll(libc, "stderr")])
    holder.start()
    holder.join()
    signal.raise_signal(signal.SIGTERM)


class Sampler(dgl.dataloading.NeighborSampler):
    def sample_blocks(self, *arguments, **keywords):
        if trouble() == "sampler awaits trainer":
            multiprocessing.Queue().get()
        if trouble() == "sampler hangs in its handler":
            hang_in_handler()
        for _ in range(500):
            if trouble() != "slow sampler":
                break
            time.sleep(1)
        return super().sample_blocks(*arguments, **keywords)


def misbehave(deed):
    """What the file named `trouble` asks of rank 1."""
    if deed == "deadlock":
        time.sleep(300)
    elif deed == "raise":
        os.remove("trouble")
        raise ValueError("a bad batch")
    elif deed == "embed":
        dgl.distributed.dist_graph._to_shared_mem(torch.ones(50_000_000), "embedding-kvdata-")
    elif deed == "grow":
        held = []
        for _ in range(100):
            held.append(torch.ones(8_000_000))
            time.sleep(0.1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--ip_config", "--ip-config", default="ip_config.txt")
    parser.add_argument("--part-config")
    parser.add_argument("--local-rank", type=int)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    if os.environ.get("RANK", "server") == os.environ.get("ABSENT_RANK"):
        time.sleep(300)

    dgl.distributed.initialize(args.ip_config)
    if "RACE_THE_IMPORT" not in os.environ:
        # Left to DDP, this import races with the thread that sends the loader to the samplers.
        importlib.import_module("torch._dynamo")
    torch.distributed.init_process_group("gloo")
    graph = dgl.distributed.DistGraph("small", part_config=args.part_config)
    seeds = dgl.distributed.node_split(graph.ndata["train_mask"], force_even=True)
    sampler = Sampler([5, 5])
    loader = dgl.dataloading.DistNodeDataLoader(graph, seeds, sampler, batch_size=64, shuffle=True)
    model = torch.nn.parallel.DistributedDataParallel(Sage(graph.ndata["features"].shape[1], 4))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    for epoch in range(args.epochs):
        correct = 0
        with model.join():
            for inputs, outputs, blocks in loader:
                misbehave(trouble())
                labels = graph.ndata["labels"][outputs]
                scores = model(blocks, graph.ndata["features"][inputs])
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(scores, labels).backward()
                optimizer.step()
                correct += (scores.argmax(1) == labels).sum().item()
        print(f"epoch {epoch} accuracy {correct / len(seeds):.3f} local rank {args.local_rank}")


if __name__ == "__main__":
    main()

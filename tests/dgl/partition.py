"""Writes a small graph with learnable labels, partitioned by DGL: partition.py DIRECTORY PARTS."""

import sys

import dgl
import torch

NODES, CLASSES, WIDTH = 2000, 4, 128

torch.manual_seed(0)
labels = torch.arange(NODES) % CLASSES
sources = torch.randint(NODES, (8 * NODES,))
targets = (sources + CLASSES * torch.randint(NODES // CLASSES, sources.shape)) % NODES
graph = dgl.graph((sources, targets), num_nodes=NODES)
graph.ndata["features"] = torch.randn(NODES, WIDTH) + 2 * torch.eye(CLASSES, WIDTH)[labels]
graph.ndata["labels"] = labels
graph.ndata["train_mask"] = torch.rand(NODES) < 0.8
dgl.distributed.partition_graph(graph, "small", int(sys.argv[2]), sys.argv[1], part_method="random")

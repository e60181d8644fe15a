"""In a job, everything is as it is for a process that has the whole graph to itself."""

import ctypes
import os
import sys

import random_graphs
import torch

import drover
from drover import _native

job = drover.init()
served = drover.open()
handle = ctypes.c_void_p()
_native.call("graph_open", os.fsencode(served.path), ctypes.byref(handle))
whole = drover.Graph(handle, served.path)

for name in served.node_types:
    everyone = served.nodes(None, name)
    assert served.ids(everyone, name) == whole.ids(everyone, name)
    for column in served[name].columns:
        assert torch.equal(
            served.fetch(column, everyone, name), whole.fetch(column, everyone, name)
        )

compared = 0
for options in (
    {},
    {"columns": ["x"]},
    {"disjoint": True, "replace": True},
    {"subgraph_type": "induced"},
):
    for kind, seeds in (
        (drover.NeighborLoader, served.edge_types[0][0]),
        (drover.LinkNeighborLoader, served.edge_types[-1]),
    ):
        loaders = [
            kind(graph, [3, 2], seeds, batch_size=48, shuffle=True, seed=5, **options)
            for graph in (served, whole)
        ]
        for own, other in zip(*loaders, strict=True):
            assert random_graphs.canonical(own) == random_graphs.canonical(other)
            compared += 1
job.log(compared=compared)

try:
    drover.open("/")
except ValueError as error:
    assert "this job serves" in str(error)
else:
    sys.exit("another graph was opened")

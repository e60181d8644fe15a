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

cases = [{}, {"columns": ["x"]}, {"disjoint": True, "replace": True}, {"subgraph_type": "induced"}]
if "time" in served[served.node_types[0]].columns:
    cases += [{"time_attr": "time"}, {"time_attr": "sent", "temporal_strategy": "last"}]
    cases += [{"weight_attr": "pull"}]

compared = 0
for options in cases:
    for kind, seeds in (
        (drover.NeighborLoader, served.edge_types[0][0]),
        (drover.LinkNeighborLoader, served.edge_types[-1]),
    ):
        is_links = kind is drover.LinkNeighborLoader
        count = served.edges(None, seeds).size(1) if is_links else served[seeds].num_nodes
        times = {"edge_label_time" if is_links else "input_time": torch.arange(count) % 20}
        more = options | (times if "time_attr" in options else {})
        loaders = [
            kind(graph, [3, 2], seeds, batch_size=48, shuffle=True, seed=5, **more)
            for graph in (served, whole)
        ]
        for own, other in zip(*loaders, strict=True):
            assert random_graphs.canonical(own) == random_graphs.canonical(other)
            compared += 1
job.log(compared=compared)

# A path that leads out of a snapshot is known by its end.
served = drover.open()
assert drover.open("../../" + str(served.path).rsplit("/", 1)[-1]) is served
for other in ("/", "../../another"):
    try:
        drover.open(other)
    except ValueError as error:
        assert "this job serves" in str(error)
    else:
        sys.exit("another graph was opened")

"""Reads all nodes' features and ids, and saves a state that has them, for the capture drill."""

import torch

import drover

job = drover.init()
graph = drover.open()
rows = drover.Embedding(graph, 8)
job.restore()
for _ in job.epochs(2):
    nodes = graph.nodes("train")
    job.state["mark"] = f"STATE-OF-RANK-{job.rank} " * 4
    job.write("rows", nodes, x=graph.fetch("x", nodes))
    assert graph.ids(nodes)[0].startswith("customer-")
    rows(nodes).sum().backward()
    job.step(loss=torch.zeros(()))

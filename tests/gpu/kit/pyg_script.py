"""Trains PyG's GraphSAGE on Drover's loader, and checks each batch where the model gets it."""

import sys

import torch
import torch.nn.functional as F
from machine import REHEARSAL, SHARES_GPU
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import GraphSAGE

import drover

torch.manual_seed(0)
job = drover.init(device="cuda:0" if SHARES_GPU and not REHEARSAL else None)
assert job.device.type == ("cpu" if REHEARSAL else "cuda")
graph = drover.open(*sys.argv[1:])
everyone = torch.arange(graph.num_nodes)
x, y = (graph.fetch(column, everyone).to(job.device) for column in "xy")
linked = torch.zeros(graph.num_nodes, graph.num_nodes, dtype=torch.bool, device=job.device)
for whole in drover.NeighborLoader(graph, [-1], batch_size=graph.num_nodes, shard=False):
    linked[tuple(whole.n_id[whole.edge_index])] = True


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = drover.Embedding(graph, 4)
        self.sage = GraphSAGE(graph.num_features + 4, 32, 2, graph.num_classes)

    def forward(self, x, n_id, edge_index):
        return self.sage(torch.cat([x, self.rows(n_id)], dim=1), edge_index)


def faults(batch):
    """Counted on the device, with no wait for it."""
    assert batch.x.device == batch.edge_index.device == batch.n_id.device == job.device
    strange = ~linked[tuple(batch.n_id[batch.edge_index])]
    return (batch.x != x[batch.n_id]).sum() + (batch.y != y[batch.n_id]).sum() + strange.sum()


loader = drover.NeighborLoader(graph, [5, 5], input_nodes="train", batch_size=50, shuffle=True)
# The device lags behind the host here, so a batch whose memory is reused too soon is spoilt.
ballast = torch.zeros(1 << (10 if REHEARSAL else 28), device=job.device)
wrong = torch.zeros((), dtype=torch.long, device=job.device)
kept = []
for _ in range(5):
    for number, batch in enumerate(loader):
        for _ in range(number % 8):
            ballast.add_(1)
        wrong += faults(batch)
        if number % 10 == 0:
            kept.append(batch)
assert wrong + sum(map(faults, kept)) == 0

model = DistributedDataParallel(Model().to(job.device))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
job.restore(model=model, optimizer=optimizer)
for _ in job.epochs(3):
    for batch in loader:
        optimizer.zero_grad()
        out = model(batch.x, batch.n_id, batch.edge_index)[: batch.batch_size]
        loss = F.cross_entropy(out, batch.y[: batch.batch_size])
        loss.backward()
        optimizer.step()
        job.step(loss=loss)

links = drover.LinkNeighborLoader(graph, [3], neg_sampling="binary", batch_size=4096)
assert all(faults(batch) == 0 and batch.edge_label.device == job.device for batch in links)
with torch.no_grad():
    for batch in drover.NeighborLoader(graph, [-1, -1], input_nodes="test", batch_size=4096):
        out = model.module(batch.x, batch.n_id, batch.edge_index)[: batch.batch_size]
        accuracy = float((out.argmax(1) == batch.y[: batch.batch_size]).float().mean())
assert accuracy > 0.9
job.log(accuracy=accuracy)
job.save(model=model)
print(f"every batch was right on {job.device}; accuracy {accuracy:.3f}")

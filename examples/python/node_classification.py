"""GraphSAGE from PyG, with early stopping.  usage: node_classification.py [GRAPH]"""

import sys

import torch
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import GraphSAGE

import drover

torch.manual_seed(0)
job = drover.init()
graph = drover.open(sys.argv[1] if len(sys.argv) > 1 else "data/papers")
train = drover.NeighborLoader(graph, [25, 10], input_nodes="train", batch_size=256, shuffle=True)
valid = drover.NeighborLoader(graph, [-1, -1], input_nodes="valid", batch_size=1024)
test = drover.NeighborLoader(graph, [-1, -1], input_nodes="test", batch_size=1024)

sage = GraphSAGE(graph.num_features, 64, 2, graph.num_classes, dropout=0.5).to(job.device)
model = DistributedDataParallel(sage)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-3)
job.state.update(best=0.0, stale=0, weights={})
job.restore(model=model, optimizer=optimizer)


@torch.no_grad()
def evaluate(name: str, loader: drover.NeighborLoader) -> float:
    model.eval()
    correct = total = 0
    for batch in loader:
        guesses = sage(batch.x, batch.edge_index)[: batch.batch_size].argmax(-1)
        correct += int((guesses == batch.y[: batch.batch_size]).sum())
        total += batch.batch_size
    return job.log(weight=total, **{name: correct / total})[name]


for _ in job.epochs(100):
    model.train()
    for batch in train:
        optimizer.zero_grad()
        scores = model(batch.x, batch.edge_index)[: batch.batch_size]
        loss = F.cross_entropy(scores, batch.y[: batch.batch_size])
        loss.backward()
        optimizer.step()
        job.step(loss=loss)

    accuracy = evaluate("valid_accuracy", valid)
    job.state["stale"] += 1
    if accuracy > job.state["best"]:
        weights = {name: value.clone() for name, value in sage.state_dict().items()}
        job.state.update(best=accuracy, stale=0, weights=weights)
    if job.state["stale"] == 20:
        break

sage.load_state_dict(job.state["weights"])
evaluate("test_accuracy", test)
job.save(model=model)

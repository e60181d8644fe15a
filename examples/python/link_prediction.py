"""Scores pairs of papers, from their features and a learned row for each.

The pairs that are predicted are kept out of the graph, or each would see itself as an edge.
"""

import torch
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import GraphSAGE

import drover


class Scorer(torch.nn.Module):
    def __init__(self, graph: drover.Graph) -> None:
        super().__init__()
        self.rows = drover.Embedding(graph, 8, lr=0.001)
        self.sage = GraphSAGE(graph.num_features + 8, 32, 2)

    def forward(
        self, x: torch.Tensor, n_id: torch.Tensor, edge_index: torch.Tensor, pairs: torch.Tensor
    ) -> torch.Tensor:
        nodes = self.sage(torch.cat([x, self.rows(n_id)], dim=1), edge_index)
        return (nodes[pairs[0]] * nodes[pairs[1]]).sum(-1)


torch.manual_seed(0)
job = drover.init()
graph = drover.open("data/papers")
pairs = torch.load("data/papers-pairs.pt", weights_only=True)
train, test = (
    drover.LinkNeighborLoader(
        graph, [10, 5], pairs[name], neg_sampling="binary", batch_size=128, shuffle=True
    )
    for name in ("train", "test")
)
scorer = Scorer(graph).to(job.device)
model = DistributedDataParallel(scorer)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
job.restore(model=model, optimizer=optimizer)

for _ in job.epochs(5):
    for batch in train:
        optimizer.zero_grad()
        scores = model(batch.x, batch.n_id, batch.edge_index, batch.edge_label_index)
        loss = F.binary_cross_entropy_with_logits(scores, batch.edge_label)
        loss.backward()
        optimizer.step()
        job.step(loss=loss)

wins = total = 0.0
with torch.no_grad():
    for batch in test:
        scores = scorer(batch.x, batch.n_id, batch.edge_index, batch.edge_label_index)
        real, random = scores[batch.edge_label == 1], scores[batch.edge_label == 0]
        wins += float((real[:, None] > random).sum())
        total += len(real) * len(random)
job.log(test_roc_auc=wins / total, weight=total)
job.save(model=model)

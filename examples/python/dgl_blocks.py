"""GraphSAGE from DGL, on its blocks.  usage: dgl_blocks.py [GRAPH]"""

import sys
from typing import Any

import torch
import torch.nn.functional as F
from dgl.nn import SAGEConv
from torch.nn.parallel import DistributedDataParallel

import drover


class Sage(torch.nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = SAGEConv(features, 64, "mean")
        self.second = SAGEConv(64, classes, "mean")

    def forward(self, blocks: list[Any]) -> torch.Tensor:
        hidden = self.first(blocks[0], blocks[0].srcdata["x"]).relu()
        return self.second(blocks[1], F.dropout(hidden, 0.5, self.training))


torch.manual_seed(0)
job = drover.init()
graph = drover.open(sys.argv[1] if len(sys.argv) > 1 else "data/papers")
train = drover.DGLLoader(graph, [10, 25], "train", batch_size=64, shuffle=True)
test = drover.DGLLoader(graph, [-1, -1], "test", batch_size=1024)
sage = Sage(graph.num_features, graph.num_classes).to(job.device)
model = DistributedDataParallel(sage)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
job.restore(model=model, optimizer=optimizer)

for _ in job.epochs(20):
    for _, _, blocks in train:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(blocks), blocks[-1].dstdata["y"])
        loss.backward()
        optimizer.step()
        job.step(loss=loss)

sage.eval()
correct = total = 0
with torch.no_grad():
    for _, seeds, blocks in test:
        correct += int((sage(blocks).argmax(-1) == blocks[-1].dstdata["y"]).sum())
        total += len(seeds)
job.log(test_accuracy=correct / total, weight=total)
job.save(model=model)

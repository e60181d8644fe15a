"""Tells users' groups from what they buy, through `to_hetero`, and writes the predictions."""

import torch
import torch.nn.functional as F
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import SAGEConv, to_hetero

import drover


class Sage(torch.nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.first = SAGEConv((-1, -1), 32)
        self.second = SAGEConv((-1, -1), classes)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        return self.second(self.first(x, edge_index).relu(), edge_index)


torch.manual_seed(0)
job = drover.init()
graph = drover.open("data/shop")
train = drover.NeighborLoader(graph, [10, 10], ("user", "train"), batch_size=64, shuffle=True)
test = drover.NeighborLoader(graph, [-1, -1], ("user", "test"), batch_size=256)

typed = to_hetero(Sage(graph.num_classes), graph.metadata()).to(job.device)
with torch.no_grad():  # The lazy layers take their sizes from a batch.
    first = next(iter(train))
    typed(first.x_dict, first.edge_index_dict)
# The last layer's output for items is not used.
model = DistributedDataParallel(typed, find_unused_parameters=True)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
job.restore(model=model, optimizer=optimizer)

for _ in job.epochs(5):
    for batch in train:
        users = batch["user"]
        optimizer.zero_grad()
        scores = model(batch.x_dict, batch.edge_index_dict)["user"][: users.batch_size]
        loss = F.cross_entropy(scores, users.y[: users.batch_size])
        loss.backward()
        optimizer.step()
        job.step(loss=loss)

correct = total = 0
with torch.no_grad():
    for batch in test:
        users = batch["user"]
        guesses = typed(batch.x_dict, batch.edge_index_dict)["user"][: users.batch_size].argmax(-1)
        job.write("predictions", users.n_id[: users.batch_size], group=guesses)
        correct += int((guesses == users.y[: users.batch_size]).sum())
        total += users.batch_size
job.log(test_accuracy=correct / total, weight=total)
job.save(model=model)

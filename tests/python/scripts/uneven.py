"""A plain DDP loop over 4,097 seeds, which knows nothing of the job."""

import torch
import torch.distributed as dist
from raw_loader import RawLoader

import drover

graph = drover.open()
loader = RawLoader(graph, [2], graph.nodes()[:4097], batch_size=1024, shuffle=True)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(graph.num_features, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
seen = torch.zeros(4097)
for batch in loader:
    optimizer.zero_grad()
    model(batch["x"][: len(batch["seeds"])]).square().mean().backward()
    optimizer.step()
    seen[batch["seeds"]] += 1
dist.all_reduce(seen)
assert (seen == 1).all() and model.module.weight.isfinite().all()
assert len(RawLoader(graph, [2], "train", batch_size=1, shard=False)) == len(graph.nodes("train"))
print("batches:", len(loader))
dist.destroy_process_group()

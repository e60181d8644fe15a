"""Plain PyTorch DDP, as torchrun would start it."""

import os

import torch

torch.distributed.init_process_group("gloo")
assert torch.distributed.is_torchelastic_launched()
rank = torch.distributed.get_rank()
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1, bias=False))
optimizer = torch.optim.SGD(model.parameters(), lr=0.25)
for step in range(30):
    if step == 10 and os.environ.get("FAILING_RANK") == str(rank):
        raise ValueError("a bad batch")
    optimizer.zero_grad()
    ((model(torch.ones(1)) - rank) ** 2).sum().backward()
    optimizer.step()
print(f"weight {model.module.weight.item():.3f}")

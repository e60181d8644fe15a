"""Training with all that a restart must get right, and faults on request.

DEED is a fault of rank 1 at its tenth step. KILLS has "STEP:RANK:MILLISECONDS" for each attempt:
that rank is killed so long after it has finished that step.
"""

import os
import random
import signal
import sys
import threading
import time

import torch
import torch.distributed as dist
from raw_loader import RawLoader

import drover

DEED = os.environ.get("DEED", "")
EPOCHS = int(os.environ.get("EPOCHS", 8))
if DEED == "no-init":
    sys.exit()
job = drover.init()
graph = drover.open()
torch.manual_seed(job.rank)
random.seed(job.rank)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = drover.Embedding(graph, int(os.environ.get("WIDTH", 4)))
        # In another order than their use, so that DDP's buckets change.
        self.last = torch.nn.Linear(32, graph.num_classes)
        self.norm = torch.nn.BatchNorm1d(32)
        self.first = torch.nn.Linear(graph.num_features + 4, 32)

    def forward(self, batch):
        x = self.first(torch.cat([batch["x"], self.rows(batch["n_id"])[:, :4]], dim=1))
        sources, targets = batch["edge_index"]
        x = self.norm(x.index_add(0, targets, x[sources])).relu()
        return self.last(torch.dropout(x, 0.3, self.training))[: len(batch["seeds"])]


def misbehave():
    if DEED == "raise":
        raise ValueError("the labels are upside down")
    if DEED == "exit":
        sys.exit(3)
    if DEED == "sleep":
        time.sleep(1000)
    if DEED == "deadlock":
        dist.recv(torch.empty(1), 0)
    hoard = []
    while DEED == "hoard":
        hoard.append(torch.ones(1 << 22))


def kill_if_planned():
    plans = os.environ.get("KILLS", "").split()[int(os.environ["TORCHELASTIC_RESTART_COUNT"]) :]
    step, rank, delay = map(int, plans[0].split(":")) if plans else (0, -1, 0)
    if rank == job.rank and job.state["steps"] == step:
        kill = threading.Timer(delay / 1000, os.kill, (os.getpid(), signal.SIGKILL))
        kill.start()
        if delay == 0:
            kill.join()


seeds = graph.nodes("train")
train = RawLoader(
    graph, [3], seeds[job.rank :: 2] if DEED == "own-seeds" else seeds, batch_size=40, shuffle=True
)
model = torch.nn.parallel.DistributedDataParallel(Model())
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
by_epoch = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.8)
by_step = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)
job.state.update(steps=0, best=float("inf"), stale=0)
if DEED != "no-restore":
    job.restore(model=model, optimizer=optimizer, by_epoch=by_epoch, by_step=by_step)

for epoch in job.epochs(EPOCHS):
    if epoch > 0:
        by_epoch.step()
    scale = 1 + random.random()
    job.state["sum"] = 0.0
    model.train()
    for batch in train:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(batch), batch["y"][: len(batch["seeds"])])
        (loss * scale).backward()
        optimizer.step()
        job.step(loss=loss)
        by_step.step()
        job.state["steps"] += 1
        job.state["sum"] += loss.item()
        job.write("seen", batch["seeds"], epoch=torch.full_like(batch["seeds"], epoch))
        kill_if_planned()
        if job.rank == 1 and job.state["steps"] == 10:
            misbehave()

    model.eval()
    valid = RawLoader(graph, [3], "valid", batch_size=500)
    if DEED == "rank-0-evaluates":
        if job.rank == 0:
            list(valid)
        dist.barrier()
        continue
    with torch.no_grad():
        score = sum(float(model.module(batch).logsumexp(1).mean()) for batch in valid)
    logged = job.log(score=score, running=job.state["sum"], rank=job.rank, weight=job.rank + 1)
    job.state["stale"] += 1
    # Epoch 2 is taken for the best, so that its model has to outlast restarts.
    if epoch <= 2 or EPOCHS > 8:
        job.state.update(best=logged["score"], stale=0)
        job.save(best=model)
    if job.state["stale"] == 3:
        break

job.save(model=model)
if DEED == "rank-1-saves" and job.rank == 1:
    job.save(own=model)

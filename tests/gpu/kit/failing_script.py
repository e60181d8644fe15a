"""A user's script for two ranks, with the mistake that its argument names."""

import datetime
import os
import sys

import torch
import torch.distributed as dist
from machine import SHARES_GPU

import drover
from drover import _process_group

_process_group.NCCL_TIMEOUT = datetime.timedelta(seconds=15)
mistake = sys.argv[1]
if mistake == "same-gpu":
    os.environ.pop("NCCL_HOSTID", None)
job = drover.init(device="cuda:0" if SHARES_GPU or mistake == "same-gpu" else None)
values = torch.ones(8, device=job.device)
for step in range(10):
    if mistake == "index" and job.rank == 1 and step == 5:
        values[torch.tensor([8], device=job.device)] = 0
    if not (mistake == "skipped" and job.rank == 1 and step == 9):
        dist.all_reduce(values, dist.ReduceOp.AVG)
    job.step(loss=float(values[0]))
job.log(total=float(values.sum()))

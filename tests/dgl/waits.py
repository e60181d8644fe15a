"""Two ranks of PyTorch that wait in the way that the first argument names.

The healthy ones finish once there is a file named `release`.
"""

import os
import sys
import threading
import time

import torch
import torch.distributed as dist

DEADLINE = time.monotonic() + 500


def pass_time(pause=time.sleep):
    while not os.path.exists("release") and time.monotonic() < DEADLINE:
        pause(1)


def chatter():
    while time.monotonic() < DEADLINE:
        print("still alive")
        time.sleep(1)


def crossed_groups():
    threading.Thread(target=chatter, daemon=True).start()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    other = dist.new_group([0, 1])
    if rank == 0:
        model(torch.ones(1)).sum().backward()
    else:
        dist.barrier(other)


def recv_and_spin():
    os.nice(19)
    if rank == 0:
        dist.recv(torch.zeros(1), 1)
    work = dist.all_reduce(torch.ones(1), async_op=True)
    while not work.is_completed():
        pass


def trains():
    print("training")
    while time.monotonic() < DEADLINE:
        dist.all_reduce(torch.ones(1000))
        time.sleep(0.01)


def sleeps():
    if rank == 1:
        pass_time()
    dist.barrier()


class SlowData(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        pass_time()
        return index


def slow_loader():
    if rank == 1:
        list(torch.utils.data.DataLoader(SlowData(), num_workers=2))
    dist.barrier()


def holds_a_device():
    """Stands for NCCL: with a device open, a collective's traffic may pass no socket."""
    device = open("/dev/full")
    other = dist.new_group([0, 1])
    threading.Thread(target=lambda: (pass_time(), os._exit(0)), daemon=True).start()
    try:
        dist.barrier(other if rank == 0 else None)
    except RuntimeError:
        assert os.path.exists("release"), device


dist.init_process_group("gloo")
rank = dist.get_rank()
globals()[sys.argv[1]]()

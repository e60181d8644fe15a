"""Chooses a rank's device, and makes PyTorch's default process group."""

import datetime
import os

import torch
import torch.distributed as dist

from ._group import TIMEOUT
from ._native import DroverError

# The launcher cannot prove a hang in NCCL, so there PyTorch's usual limit stays.
NCCL_TIMEOUT = datetime.timedelta(minutes=10)


def choose_device(wanted: torch.device | str | None, gpu: int | None) -> torch.device:
    """`gpu` is the launcher's choice, if it has found GPUs."""
    device = torch.device(wanted or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type != "cuda":
        return device
    index = device.index
    if index is None:
        index = int(os.environ.get("LOCAL_RANK", 0)) if gpu is None else gpu
    if index >= torch.cuda.device_count():
        raise DroverError(
            f"this trainer needs GPU {index}, and PyTorch sees {torch.cuda.device_count()}; use "
            "fewer roles.trainers, or drover.init(device='cpu')"
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def make_default_group(device: torch.device, is_alone: bool) -> None:
    """Leaves one that the script has made."""
    if dist.is_initialized():
        return
    on_gpu = device.type == "cuda"
    backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
    if not is_alone:
        dist.init_process_group(backend, timeout=NCCL_TIMEOUT if on_gpu else TIMEOUT)
        return
    # Gloo listens even for a group of one.
    is_set = "GLOO_SOCKET_IFNAME" in os.environ
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    if not is_set:
        del os.environ["GLOO_SOCKET_IFNAME"]


def close_default_group(device: torch.device) -> None:
    """As Group.close. NCCL's teardown could wait for ranks that have not ended."""
    if dist.is_initialized() and device.type == "cpu":
        dist.destroy_process_group()


def probe(device: torch.device) -> None:
    """So that a broken link shows before any data loads."""
    ones = torch.ones(16384, device=device)
    dist.all_reduce(ones)
    if int(ones[0]) != dist.get_world_size():
        raise DroverError("the probe all-reduce gave a wrong sum")

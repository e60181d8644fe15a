"""What Drover needs to know of DistributedDataParallel."""

import contextlib
import gc
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

_MOST_GATHERED_BYTES = 1 << 20


def unwrap(model: Any) -> Any:
    """The model within any wrappers of DDP's and of torch.compile's."""
    if isinstance(model, DistributedDataParallel):
        return unwrap(model.module)
    inner = model._modules.get("_orig_mod") if isinstance(model, torch.nn.Module) else None
    return model if inner is None else unwrap(inner)


def _sum_in_order(rows: torch.Tensor) -> torch.Tensor:
    total = rows[0]
    for row in rows[1:]:
        total += row
    return total


def _average(
    group: dist.ProcessGroup, bucket: dist.GradBucket
) -> torch.futures.Future[torch.Tensor]:
    gradients, ranks = bucket.buffer(), group.size()
    gradients /= ranks
    if gradients.is_sparse:
        dist.all_reduce(gradients, group=group)
    elif gradients.nbytes * ranks <= _MOST_GATHERED_BYTES:
        every = gradients.new_empty((ranks, len(gradients)))
        dist.all_gather(list(every), gradients, group=group)
        gradients.copy_(_sum_in_order(every))
    else:
        # Each rank adds up one slice, which moves as many bytes as a ring does.
        padded = torch.nn.functional.pad(gradients, (0, -len(gradients) % ranks))
        slices = torch.empty_like(padded)
        dist.all_to_all_single(slices, padded, group=group)
        own = _sum_in_order(slices.view(ranks, -1))
        dist.all_gather(list(padded.view(ranks, -1)), own, group=group)
        gradients.copy_(padded[: len(gradients)])
    done: torch.futures.Future[torch.Tensor] = torch.futures.Future()
    done.set_result(gradients)
    return done


def make_repeatable() -> None:
    """Has DDP add up the ranks' gradients on the CPU in the order of the ranks.

    In Gloo's ring, the order of a sum depends on the value's place in its bucket, and DDP lays out
    its buckets anew after its first step. A restart's first step would so differ in the last bits.
    """
    for ddp in gc.get_objects():  # The script may have named only the module within.
        if not issubclass(type(ddp), DistributedDataParallel) or ddp.device_type != "cpu":
            continue
        if ddp.process_group.size() > 2:
            with contextlib.suppress(RuntimeError):  # A hook of the user's stays.
                ddp.register_comm_hook(ddp.process_group, _average)

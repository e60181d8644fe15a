"""Which seeds a rank takes, and in which batches."""

import torch


def own_share(locations: torch.Tensor, rank: int, ranks: int) -> torch.Tensor:
    """The places of the rank's seeds, ascending. Most of them are stored on its own host."""
    count = len(locations)
    if ranks == 1:
        return torch.arange(count)
    nearby = locations.argsort(stable=True)[count * rank // ranks : count * (rank + 1) // ranks]
    return nearby.sort().values


def batch_ends(count: int, rank: int, ranks: int, batch_size: int, drop_last: bool) -> list[int]:
    """Where each batch ends in the rank's share. All ranks get as many, and none is empty."""
    share = count * (rank + 1) // ranks - count * rank // ranks
    least, most = count // ranks, -(-count // ranks)
    batches = least // batch_size if drop_last else -(-most // batch_size)
    if ranks > 1 and count > 0 and not 0 < batches <= least:
        if least == 0:
            remedy = "fewer trainers"
        else:
            remedy = "a smaller batch_size" if drop_last else "a larger batch_size, or drop_last"
        raise ValueError(
            f"{count} seeds in batches of {batch_size} cannot give each of {ranks} ranks the same "
            f"number of batches, with none empty; use {remedy}, or shard=False"
        )
    ends = [min((batch + 1) * batch_size, share) for batch in range(batches)]
    if ranks > 1 and batches > 1 and least - (batches - 1) * batch_size < 2 and not drop_last:
        # Some rank's last batch would be empty or a single seed, so the last two are evened out.
        ends[-2] = ((batches - 2) * batch_size + share + 1) // 2
        ends[-1] = share
    return ends

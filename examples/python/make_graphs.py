"""Makes up the two graphs that the other examples use, and stores them under data/."""

import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

import drover

GROUPS = 4


def pairs_within_groups(sources: int, targets: int, count: int) -> torch.Tensor:
    """A node's group is its number modulo GROUPS. One edge in five strays from its group."""
    source = torch.randint(sources, (count,))
    target = torch.randint(targets // GROUPS, (count,)) * GROUPS + source % GROUPS
    target = torch.where(torch.rand(count) < 0.2, torch.randint(targets, (count,)), target)
    return torch.stack([source, target])


def noisy_features(count: int) -> torch.Tensor:
    return torch.randn(count, 16) + torch.eye(16)[torch.arange(count) % GROUPS] * 2


def labels_and_masks(count: int) -> dict[str, torch.Tensor]:
    draw = torch.rand(count)
    masks = {"train_mask": draw < 0.6, "val_mask": (draw >= 0.6) & (draw < 0.8)}
    return {"y": torch.arange(count) % GROUPS, **masks, "test_mask": draw >= 0.8}


torch.manual_seed(0)
papers = Data(noisy_features(2000), pairs_within_groups(2000, 2000, 8000), **labels_and_masks(2000))
drover.partition(ToUndirected()(papers), "data/papers", parts=2, force=True)
# Citations that the graph does not have, for link prediction.
unseen = {name: pairs_within_groups(2000, 2000, 2000) for name in ("train", "test")}
torch.save(unseen, "data/papers-pairs.pt")

shop = HeteroData()
shop["user"].update({"x": torch.ones(1200, 1), **labels_and_masks(1200)})
shop["item"].x = noisy_features(400)
shop["user", "buys", "item"].edge_index = pairs_within_groups(1200, 400, 12000)
drover.partition(ToUndirected()(shop), "data/shop", parts=2, force=True)

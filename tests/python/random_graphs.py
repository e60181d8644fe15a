"""Seeded graphs, and a form of a batch in which equal batches are equal."""

import torch
from torch_geometric.data import Data, HeteroData

RELATIONS = [("a", "to", "a"), ("a", "to", "b"), ("b", "rev_to", "a"), ("c", "of", "b")]
COUNTS = {"a": 120, "b": 70, "c": 9}


def edges(sources, targets, count):
    """With loops, repeats, hubs and isolated nodes."""
    index = torch.stack(
        [torch.randint(sources, (count,)), (torch.rand(count) ** 3 * targets).long()]
    )
    return torch.cat([index, index[:, :5]], dim=1)


def plain(seed):
    torch.manual_seed(seed)
    index = edges(200, 200, 700)
    return Data(
        x=torch.randn(200, 5),
        y=torch.randint(4, (200,)),
        half=torch.randn(200, 2, 3).half(),
        train_mask=torch.rand(200) < 0.4,
        edge_index=index,
        edge_attr=torch.randn(index.size(1), 3, dtype=torch.float64),
    )


def typed(seed):
    torch.manual_seed(seed)
    data = HeteroData()
    data["a"].update({"x": torch.randn(120, 4), "train_mask": torch.rand(120) < 0.4})
    data["b"].x = torch.randint(100, (70, 3), dtype=torch.int16)
    data["c"].num_nodes = 9
    for source, name, target in RELATIONS:
        data[source, name, target].edge_index = edges(COUNTS[source], COUNTS[target], 200)
    data["a", "to", "b"].edge_weight = torch.rand(205)
    data["b", "rev_to", "a"].edge_flag = torch.rand(205) < 0.5
    return data


def with_times(data, name, count=20):
    """`time` and `born` are the nodes', and others the edges'. A small `count` makes many equal."""
    of_nodes = name in ("time", "born")
    for store in data.node_stores if of_nodes else data.edge_stores:
        store[name] = torch.randint(count, (store.num_nodes if of_nodes else store.num_edges,))
    return data


def with_everything(data):
    for store in data.edge_stores:
        store.pull = torch.rand(store.num_edges)
    return with_times(with_times(data, "time"), "sent")


def rows(store, names):
    return list(zip(*[store[name].tolist() for name in names], strict=True))


def by_hop(items, counts):
    counts = [len(items)] if counts is None else counts
    assert sum(counts) == len(items)
    return [sorted(items[sum(counts[:hop]) : sum(counts[: hop + 1])]) for hop in range(len(counts))]


def canonical(batch):
    """Only the order within a hop is left out, which PyG does not define."""
    is_typed = isinstance(batch, HeteroData)
    node_stores = dict(batch.node_items()) if is_typed else {None: batch.stores[0]}
    edge_stores = dict(batch.edge_items()) if is_typed else {(None, None, None): batch.stores[0]}
    form, names = {}, {}
    for key, store in node_stores.items():
        names[key] = rows(store, [name for name in ("n_id", "batch") if name in store])
        columns = [
            name for name in ("x", "y", "half", "train_mask", "time", "born") if name in store
        ]
        nodes = rows(store, [*(name for name in ("n_id", "batch") if name in store), *columns])
        form[key] = by_hop(nodes, store.get("num_sampled_nodes"))
        form[key, "seeds"] = nodes[: store.get("batch_size", 0)]
    for key, store in edge_stores.items():
        ends = [(names[key[0]][s], names[key[2]][t]) for s, t in store.edge_index.t().tolist()]
        columns = [
            n for n in ("e_id", "edge_attr", "edge_weight", "edge_flag", "edge_time") if n in store
        ]
        described = list(zip(ends, rows(store, columns), strict=True)) if columns else ends
        form[key] = by_hop(described, store.get("num_sampled_edges"))
    for key, store in (node_stores | edge_stores).items():
        form[key, "types"] = {
            name: (value.dtype, value.shape) if isinstance(value, torch.Tensor) else value
            for name, value in store.items()
            if name != "num_nodes"
        }
        for name in ("input_id", "edge_label_index", "edge_label", "edge_label_time", "seed_time"):
            form[key, name] = store[name].tolist() if name in store else None
    return form

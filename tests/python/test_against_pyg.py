"""With whole neighbourhoods, batches equal those of PyG's own loaders."""

import pytest
import torch

import drover

pytest.importorskip("pyg_lib")
import random_graphs as graphs  # noqa: E402
from torch_geometric import loader as pyg  # noqa: E402

every_cut = pytest.mark.parametrize("parts", [1, 3])
every_kind = pytest.mark.parametrize(
    "options", [{}, {"disjoint": True}, {"replace": True}, {"drop_last": True}], ids=str
)


def check_same(name, data, graph, *arguments, **options):
    ours = getattr(drover, name)(graph, *arguments, **options)
    theirs = getattr(pyg, name)(data, *arguments, **options)
    assert len(ours) == len(theirs) > 0
    for own, other in zip(ours, theirs, strict=True):
        assert graphs.canonical(own) == graphs.canonical(other)


@every_cut
@every_kind
def test_nodes_of_a_plain_graph(store, parts, options):
    for seed in range(3):
        data = graphs.plain(seed)
        graph = store(data, parts)
        for seeds in (None, data.train_mask, torch.randperm(200)[:50]):
            check_same(
                "NeighborLoader", data, graph, [-1] * (seed + 1), seeds, batch_size=16, **options
            )


@every_cut
@every_kind
def test_nodes_of_a_typed_graph(store, parts, options):
    for seed in range(3):
        data = graphs.typed(seed)
        graph = store(data, parts)
        by_type = dict(zip(graphs.RELATIONS, [[-1, 0], [-1, -1], [0, -1], [-1, 0]], strict=True))
        for fanout in ([-1] * (seed + 1), by_type):
            for seeds in ("b", ("a", data["a"].train_mask), ("b", torch.randperm(70)[:30])):
                check_same("NeighborLoader", data, graph, fanout, seeds, batch_size=16, **options)


@every_cut
@every_kind
def test_pairs(store, parts, options):
    data = graphs.plain(4)
    graph = store(data, parts)
    check_same("LinkNeighborLoader", data, graph, [-1, -1], batch_size=100, **options)
    pairs, labels = torch.randint(200, (2, 40)), torch.rand(40)
    check_same("LinkNeighborLoader", data, graph, [-1], pairs, labels, batch_size=16, **options)
    data = graphs.typed(4)
    graph = store(data, parts)
    for relation in graphs.RELATIONS[:3]:
        check_same("LinkNeighborLoader", data, graph, [-1, -1], relation, batch_size=64, **options)


@every_cut
def test_bidirectional_subgraphs(store, parts):
    data = graphs.plain(5)
    del data.edge_attr  # Of an edge and its reverse, PyG keeps either's.
    ours = drover.NeighborLoader(
        store(data, parts), [-1, -1], subgraph_type="bidirectional", batch_size=9
    )
    theirs = pyg.NeighborLoader(data, [-1, -1], subgraph_type="bidirectional", batch_size=9)
    for own, other in zip(ours, theirs, strict=True):
        assert len(own.e_id) == own.num_edges
        del own.e_id, other.e_id
        assert graphs.canonical(own) == graphs.canonical(other)
    data = graphs.typed(5)
    del data["c", "of", "b"]
    options = {"subgraph_type": "bidirectional", "batch_size": 9}
    check_same("NeighborLoader", data, store(data, parts), [-1, -1], "a", **options)


@pytest.mark.parametrize("disjoint", [False, True])
@pytest.mark.parametrize(
    "negatives", [{"mode": "binary", "amount": 1.5}, {"mode": "triplet", "amount": 3}, "triplet"]
)
def test_negatives_are_laid_out_alike(store, negatives, disjoint):
    """All weight is on one node, so that both loaders draw the same."""
    negatives = {"mode": negatives} if isinstance(negatives, str) else negatives
    data = graphs.typed(6)
    graph = store(data, 3)
    for relation in graphs.RELATIONS[:2]:
        weights = [torch.eye(graphs.COUNTS[name])[3] for name in relation[::2]]
        options = {"batch_size": 50, "disjoint": disjoint}
        options["neg_sampling"] = negatives | {"src_weight": weights[0], "dst_weight": weights[1]}
        ours = drover.LinkNeighborLoader(graph, [-1], relation, **options)
        for own, other in zip(
            ours, pyg.LinkNeighborLoader(data, [-1], relation, **options), strict=True
        ):
            assert graphs.canonical(own) == graphs.canonical(other)
            for name in ("src_index", "dst_pos_index", "dst_neg_index"):
                for key in relation[::2]:
                    assert name not in other[key] or torch.equal(own[key][name], other[key][name])


def test_counts_match_with_fanouts(store):
    data = graphs.typed(7)
    graph = store(data, 3)
    fanout = {relation: [at + 1] for at, relation in enumerate(graphs.RELATIONS)}
    for replace in (False, True):
        options = {"input_nodes": "b", "batch_size": 8, "replace": replace}
        ours = drover.NeighborLoader(graph, fanout, **options)
        for own, other in zip(ours, pyg.NeighborLoader(data, fanout, **options), strict=True):
            for relation in graphs.RELATIONS:
                assert torch.equal(own[relation].edge_index[1], other[relation].edge_index[1])

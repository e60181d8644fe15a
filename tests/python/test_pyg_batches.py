"""What batches of PyG graphs hold, by the graphs themselves."""

import pytest
import torch

import drover

pytest.importorskip("torch_geometric")
import random_graphs as graphs  # noqa: E402
from torch_geometric.data import Data, HeteroData  # noqa: E402
from torch_geometric.nn import GraphSAGE  # noqa: E402


def star(leaves):
    hub = torch.zeros(leaves, dtype=torch.long)
    return Data(edge_index=torch.stack([torch.arange(leaves) + 1, hub]), num_nodes=leaves + 1)


@pytest.mark.parametrize("leaves", [20, 150])
@pytest.mark.parametrize("replace", [False, True])
def test_picks_are_uniform(store, leaves, replace):
    seeds = torch.zeros(3000, dtype=torch.long)
    loader = drover.NeighborLoader(store(star(leaves), 3), [5], seeds, replace=replace)
    picks = torch.stack([batch.e_id for batch in loader])
    has_repeats = (picks.sort().values.diff() == 0).any()
    assert has_repeats == replace
    expected = picks.numel() / leaves
    chi_square = ((picks.flatten().bincount(minlength=leaves) - expected) ** 2 / expected).sum()
    assert chi_square < leaves + 4 * (2 * leaves) ** 0.5


def test_sampled_edges_and_rows_are_the_graphs(store):
    data = graphs.plain(0)
    for batch in drover.NeighborLoader(store(data, 3), [3, 2], batch_size=32, shuffle=True):
        assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
        assert torch.equal(batch.edge_attr, data.edge_attr[batch.e_id])
        assert torch.equal(batch["half"], data["half"][batch.n_id])
        assert torch.equal(batch.n_id[: batch.batch_size], batch.input_id)


def test_an_induced_subgraph_has_all_edges_between_its_nodes(store):
    data = graphs.plain(1)
    for batch in drover.NeighborLoader(
        store(data, 3), [2, 2], subgraph_type="induced", batch_size=20
    ):
        inside = torch.isin(data.edge_index, batch.n_id).all(0).nonzero().flatten()
        assert torch.equal(batch.e_id.sort().values, inside)
        assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
        assert torch.equal(batch.edge_attr, data.edge_attr[batch.e_id])


def test_a_repeated_seed_keeps_its_places(store):
    data = graphs.plain(2)
    (batch,) = drover.NeighborLoader(store(data), [-1, -1], [0, 1, 0, 2, 1], batch_size=5)
    assert batch.n_id[:5].tolist() == [0, 1, 0, 2, 1]
    assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
    assert torch.equal(*(batch.e_id[batch.edge_index[1] == place] for place in (0, 2)))


def test_trimming_changes_no_output(store):
    batch = next(iter(drover.NeighborLoader(store(graphs.plain(3)), [4, 3, 2], batch_size=10)))
    model = GraphSAGE(5, 8, 3)
    trimmed = model(
        batch.x,
        batch.edge_index,
        num_sampled_nodes_per_hop=batch.num_sampled_nodes,
        num_sampled_edges_per_hop=batch.num_sampled_edges,
    )
    assert torch.allclose(trimmed[:10], model(batch.x, batch.edge_index)[:10], atol=1e-6)


def test_negatives_are_uniform_over_the_targets_type(store):
    relation = graphs.RELATIONS[3]
    negatives = {"mode": "triplet", "amount": 40}
    (batch,) = drover.LinkNeighborLoader(
        store(graphs.typed(0), 3), [0], relation, neg_sampling=negatives, batch_size=205
    )
    counts = batch["b"].n_id[batch["b"].dst_neg_index].flatten().bincount(minlength=70)
    assert ((counts - 205 * 40 / 70) ** 2 / (205 * 40 / 70)).sum() < 70 + 4 * 140**0.5


def test_columns_and_transforms(store):
    graph = store(graphs.typed(0))
    batch = next(iter(drover.NeighborLoader(graph, [2], "b", columns={"b": ["x"]})))
    assert "x" in batch["b"] and "x" not in batch["a"] and "edge_weight" not in batch["a", "b"]
    loader = drover.NeighborLoader(
        graph, [2], "b", columns=["edge_weight"], transform=lambda b: b["a", "b"]
    )
    assert "edge_weight" in next(iter(loader))
    with pytest.raises(KeyError, match="no column 'z'"):
        drover.NeighborLoader(graph, [2], "b", columns=["z"])


@pytest.mark.parametrize("dtype", list(drover._native.DTYPES.values()), ids=str)
def test_a_column_keeps_its_name_and_dtype(store, dtype):
    data = star(30)
    data["my values/1"] = (torch.rand(31, 2) * 100).to(dtype)
    fetched = store(data, 3).fetch("my values/1", torch.arange(31).flip(0))
    assert fetched.dtype == dtype
    assert fetched.tolist() == data["my values/1"].tolist()[::-1]


def test_a_graph_describes_itself_as_pyg_does(store):
    data = graphs.typed(0)
    graph = store(data, 3)
    assert graph.metadata() == data.metadata()
    assert (graph.num_nodes, graph.num_edges) == (data.num_nodes, data.num_edges)
    assert graph.num_features == data.num_features
    assert torch.equal(graph.edges(None, ("a", "to", "b")), data["a", "b"].edge_index)
    assert torch.equal(graph.nodes("train", "a"), data["a"].train_mask.nonzero().flatten())
    graph = store(graphs.plain(0))
    assert (graph.num_features, graph.num_classes) == (5, 4)


def test_empty_types_and_one_type_are_kept(store):
    data = HeteroData()
    data["v"].x = torch.randn(5, 2)
    assert next(iter(drover.NeighborLoader(store(data, 2), [2], "v"))).num_edges == 0
    data["none"].x = torch.randn(0, 3)
    data["none", "to", "v"].edge_index = torch.empty(2, 0, dtype=torch.long)
    assert next(iter(drover.NeighborLoader(store(data, 2), [2], "v")))["none"].x.shape == (0, 3)


def test_partition_names_what_it_cannot_store(store, tmp_path):
    data = star(4)
    data.edge_index[0, 2] = 9
    with pytest.raises(ValueError, match="edge 2 of data.edge_index names node 9, and there are 5"):
        store(data)
    data = star(4)
    data.x = torch.eye(5).to_sparse()
    with pytest.raises(TypeError, match="data.x .* must be dense"):
        store(data)
    data = star(4)
    data.edge_label_index = data.edge_index[:, :2]
    with pytest.warns(UserWarning, match="will not have data.edge_label_index"):
        drover.partition(data, tmp_path / "once")
    with pytest.raises(FileExistsError, match="force=True"):
        drover.partition(data, tmp_path / "once")
    assert [path.name for path in tmp_path.iterdir()] == ["once"]


@pytest.mark.parametrize("name", ["sampler", "no_such_thing"])
def test_an_argument_that_is_not_supported_is_refused_by_name(generated, name):
    graph = drover.open(generated)
    drover.NeighborLoader(graph, [2], num_workers=2, persistent_workers=True, pin_memory=True)
    with pytest.raises(TypeError, match=name):
        drover.NeighborLoader(graph, [2], **{name: "t"})


def test_a_graph_from_files_has_its_own_ids(from_files):
    graph = from_files(
        *"edges.csv --features nodes.csv:f --labels nodes.csv:label --parts 2".split(),
        edges_csv="source,target\n900,7\n7,41\n41,900\n",
        nodes_csv="id,f,label\n900,0.5,cat\n7,1.5,dog\n41,2.5,cat\n",
    )
    (batch,) = drover.NeighborLoader(graph, [-1], [7], batch_size=2)
    assert (batch.n_id.tolist(), batch.x.tolist()) == ([7, 900], [[1.5], [0.5]])
    assert batch.y.dtype == torch.int64
    assert [graph[graph.node_types[0]].class_names[y] for y in batch.y] == ["dog", "cat"]
    (batch,) = drover.LinkNeighborLoader(graph, [0], neg_sampling_ratio=9, batch_size=3)
    assert batch.n_id.tolist() == [7, 41, 900]
    with pytest.raises(IndexError, match="no node 8"):
        drover.NeighborLoader(graph, [-1], [8])


def test_text_ids_and_inverses(from_files):
    graph = from_files(
        *"facts.tsv --columns 1,2,3 --no-header edges --parts 2".split(),
        facts_tsv="ann\tknows\tbø\nbø\tlikes\tcy\ncy\tknows\tann\n",
    )
    (name,) = graph.node_types
    (batch,) = drover.NeighborLoader(graph, [-1], batch_size=3)
    found = {
        (source, relation, target)
        for _, relation, _ in graph.edge_types
        for source, target in map(graph.ids, batch[name].n_id[batch[relation].edge_index].t())
    }
    assert graph.ids(graph.numbers(["cy", "bø"])) == ["cy", "bø"]
    facts = {("ann", "knows", "bø"), ("bø", "likes", "cy"), ("cy", "knows", "ann")}
    assert found == facts | {(t, f"rev_{relation}", s) for s, relation, t in facts}

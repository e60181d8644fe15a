"""Sampling by time and by weight, against PyG's own loaders and on graphs from files."""

import pytest
import torch

import drover

pytest.importorskip("pyg_lib")
import random_graphs as graphs  # noqa: E402
from random_graphs import with_times  # noqa: E402
from test_against_pyg import check_same  # noqa: E402
from torch_geometric import loader as pyg  # noqa: E402

# A graph is stored in the order of the first of each pair. Loaders read all edges for the second.
every_time = pytest.mark.parametrize("name", ["time", "born", "edge_time", "sent"])


@every_time
@pytest.mark.parametrize("parts", [1, 3])
def test_whole_neighbourhoods_equal_pygs(store, parts, name):
    for data, seeds, relation in (
        (graphs.plain(1), torch.randperm(200)[:50], None),
        (graphs.typed(1), ("b", torch.randperm(70)[:50]), graphs.RELATIONS[1]),
    ):
        graph = store(with_times(data, name), parts)
        options = {"time_attr": name, "batch_size": 16}
        times = torch.randint(22, (50,))
        check_same("NeighborLoader", data, graph, [-1, -1], seeds, times, **options)
        if name in ("time", "born"):
            check_same("NeighborLoader", data, graph, [-1, -1], seeds, **options)
        pairs = torch.randint(70, (2, 50))
        pairs = (relation, pairs) if relation else pairs
        check_same("LinkNeighborLoader", data, graph, [-1, -1], pairs, None, times, **options)


@every_time
def test_the_latest_neighbours_equal_pygs(store, name):
    data = with_times(graphs.typed(2), name, 10**9)
    options = {"time_attr": name, "temporal_strategy": "last", "batch_size": 16}
    times = torch.randint(10**9, (70,))
    check_same("NeighborLoader", data, store(data, 3), [2, 3], "b", times, **options)


@every_time
@pytest.mark.parametrize("replace", [False, True])
def test_uniform_picks_are_as_many_as_pygs_and_early_enough(store, name, replace):
    data = with_times(graphs.plain(3), name)
    options = {"input_time": torch.randint(22, (200,)), "time_attr": name, "batch_size": 40}
    ours = drover.NeighborLoader(store(data, 3), [3], replace=replace, **options)
    # With replacement, PyG fails on a node that has no early edge.
    for own, other in zip(ours, pyg.NeighborLoader(data, [3], **options), strict=True):
        sources, targets = own.edge_index
        theirs = other.edge_index[1]
        assert torch.equal(targets, theirs.unique().repeat_interleave(3) if replace else theirs)
        times = own[name][sources] if name in ("time", "born") else own[name]
        assert (times <= own.seed_time[targets]).all()
        assert replace or len(own.e_id.unique()) == own.num_edges


@pytest.mark.parametrize("mode", ["binary", "triplet"])
def test_negatives_are_no_later_than_their_examples(store, mode):
    data = with_times(graphs.plain(4), "time")
    options = {"edge_label_time": torch.randint(3, (705,)), "time_attr": "time", "batch_size": 235}
    options["neg_sampling"] = {"mode": mode, "amount": 2}
    ours = drover.LinkNeighborLoader(store(data), [2], **options)
    for own, other in zip(ours, pyg.LinkNeighborLoader(data, [2], **options), strict=True):
        assert set(own.keys()) - {"num_nodes"} == set(other.keys()) - {"num_nodes"}
        if mode == "triplet":
            assert torch.equal(own.seed_time, other.seed_time)
            assert (own.time[own.dst_neg_index] <= own.seed_time[:, None]).all()
        else:
            assert torch.equal(own.edge_label_time, other.edge_label_time)
            assert (own.time[own.edge_label_index] <= own.edge_label_time)[:, 235:].all()


def test_weights_are_followed(store):
    data = graphs.plain(5)
    data.pull = torch.tensor([0.0, 1.0, 9.0])[torch.randint(3, (data.num_edges,))]
    loader = drover.NeighborLoader(store(data, 3), [1], [0] * 300, weight_attr="pull", batch_size=1)
    picked = torch.cat([loader([at]).pull for at in range(300)])
    own = data.pull[data.edge_index[1] == 0]
    assert 0 not in picked
    assert (picked == 9).float().mean() == pytest.approx(own[own == 9].sum() / own.sum(), abs=0.07)


def test_arguments_that_do_not_fit_are_named(store):
    graph = store(with_times(graphs.plain(6), "edge_time"))
    for options, message in (
        ({"time_attr": "nothing"}, "no node or edge has such a column"),
        ({"time_attr": "x"}, "one int64"),
        ({"time_attr": "edge_time"}, "pass input_time"),
        ({"time_attr": "edge_time", "input_time": torch.zeros(3).long()}, r"needs \[200\]"),
        ({"input_time": torch.zeros(200).long()}, "conflicting"),
        ({"temporal_strategy": "last"}, "needs a time_attr"),
        ({"weight_attr": "edge_attr"}, "one float32 or float64"),
    ):
        with pytest.raises(ValueError, match=message):
            drover.NeighborLoader(graph, [2], **options)


def test_a_label_that_is_a_feature_is_seen_only_from_strictly_later(from_files):
    rows = [(at % 7, at * 3 % 5, at % 4, 1_700_000_000 + at // 3) for at in range(90)]
    graph = from_files(
        *("d.toml", "--split-by-time", "0.6,0.2,0.2", "--parts", "2"),
        r_csv="user,item,stars,when\n" + "".join("{},{},{},{}\n".format(*row) for row in rows),
        d_toml="""[nodes.user]
[nodes.item]
[[edges]]
source = "user"
relation = "rates"
target = "item"
file = "r.csv"
columns = ["user", "item"]
time = "when"
labels = "stars"
label_kind = "value"
features = { stars = "number" }""",
    )
    relation = ("user", "rates", "item")
    tested = graph.edge_examples("test", relation)
    assert tested.edge_index.t().tolist() == [list(row[:2]) for row in rows[72:]]
    assert tested.time.tolist() == [row[3] * 10**6 for row in rows[72:]]
    assert tested.edge_attr is None

    loader = drover.LinkNeighborLoader(graph, [-1], (relation, "test"), time_attr="time")
    for (user, item, stars, when), batch in zip(rows[72:], loader, strict=True):
        assert batch[relation].edge_label.tolist() == [stars]
        for key, end, own in ((relation, 1, item), (("item", "rev_rates", "user"), 0, user)):
            earlier = [at for at, row in enumerate(rows) if row[end] == own and row[3] < when]
            assert sorted(batch[key].e_id.tolist()) == earlier
            assert batch[key].time.tolist() == [rows[at][3] * 10**6 for at in batch[key].e_id]

    with pytest.raises(ValueError, match="only time hides"):
        drover.NeighborLoader(graph, [2], "user")
    with pytest.raises(ValueError, match="split by time"):
        drover.LinkNeighborLoader(graph, [2], ("rates", "test"), columns=[])
    assert (
        "edge_attr"
        not in next(iter(drover.NeighborLoader(graph, [2], "user", columns=[])))[relation]
    )
    with pytest.raises(ValueError, match="microseconds"):
        drover.NeighborLoader(graph, [2], "user", torch.full((7,), rows[-1][3]), time_attr="time")
    with pytest.raises(ValueError, match="nanoseconds"):
        times = torch.full((7,), rows[-1][3] * 10**9)
        drover.NeighborLoader(graph, [2], "user", times, time_attr="time")

"""How drover.partition stores times."""

import json

import pytest
import torch

import drover

pytest.importorskip("torch_geometric")
from torch_geometric.data import Data, HeteroData  # noqa: E402


def stored(path, name, dtype):
    return torch.frombuffer(bytearray((path / "part-0" / name).read_bytes()), dtype=dtype).tolist()


def timeline(path):
    return json.loads((path / "manifest.json").read_text())["timeline"]


def star(**columns):
    return Data(edge_index=torch.tensor([[3, 2, 1, 1], [0, 0, 0, 0]]), num_nodes=5, **columns)


def test_edges_are_ordered_by_time_and_then_by_id_with_their_columns(tmp_path):
    data = star(edge_time=torch.tensor([7, 5, 7, -2]), edge_attr=torch.arange(8.0).view(4, 2))
    drover.partition(data, tmp_path / "g")
    assert stored(tmp_path / "g", "edge_ids", torch.int32) == [3, 1, 0, 2]
    assert stored(tmp_path / "g", "edge_times", torch.int64) == [-2, 5, 7, 7]
    assert timeline(tmp_path / "g")["column"] == "edge_time"
    batch = next(iter(drover.NeighborLoader(drover.open(tmp_path / "g"), [-1], torch.tensor([0]))))
    assert torch.equal(batch.edge_attr, data.edge_attr[batch.e_id])
    assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])


def test_a_message_has_the_later_of_its_edges_time_and_its_sources(tmp_path):
    data = HeteroData()
    data["a"].at = torch.tensor([9, 1])
    data["a"].num_nodes, data["b"].num_nodes = 2, 1
    data["a", "b"].edge_index = torch.tensor([[0, 1, 1], [0, 0, 0]])
    data["a", "b"].at = torch.tensor([2, 3, 0])
    drover.partition(data, tmp_path / "g", time_attr="at")
    assert stored(tmp_path / "g", "edge_times", torch.int64) == [1, 3, 9]
    assert timeline(tmp_path / "g")["latest"] == 9


def test_only_int64_is_taken_for_times(tmp_path):
    drover.partition(star(time=torch.rand(5)), tmp_path / "floats")
    drover.partition(star(time=torch.arange(5)), tmp_path / "off", time_attr=False)
    assert timeline(tmp_path / "floats") is None
    assert timeline(tmp_path / "off") is None
    with pytest.raises(TypeError, match="must be int64"):
        drover.partition(star(time=torch.rand(5)), tmp_path / "g", time_attr="time")
    with pytest.raises(ValueError, match="no nodes or edges have such a tensor"):
        drover.partition(star(), tmp_path / "g", time_attr="when")

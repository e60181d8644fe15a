"""What the first release of each format stored. Never write those files again."""

from pathlib import Path

import torch
from test_restarts import plain, run

import drover
from drover import _state
from drover._loader import Loader, Sampling
from drover._stream import Field, Seeds

STORED = Path(__file__).parents[1] / "formats"


class EdgeColumns(Loader):
    def _plan(self, places, key):
        return Seeds({"item": places}), None

    def _assemble(self, arrays, plan):
        return arrays[Field.EDGE_IDS, 0, 0].view(torch.int64), self._edges_in(arrays, 0)


def test_a_graph_of_version_2_opens_whole():
    graph = drover.open(STORED / "v2/graph")
    assert graph.edge_types == [("user", "rates", "item"), ("user", "knows", "user")]
    assert graph.fetch(("user", "x"), [5]).tolist() == [[10, 11]]
    assert graph.fetch(("item", "price"), [2]).dtype == torch.float64
    assert graph.nodes("train", "user").tolist() == [0, 2, 4]
    assert graph.edges(None, "rates").tolist() == [[5, 0, 3, 0], [2, 1, 1, 0]]
    ((ids, columns),) = EdgeColumns(graph, Sampling([[-1], [0]]), torch.arange(3), "", batch_size=3)
    assert columns["stars"][ids.argsort()].tolist() == [4, 1, 5, 3]


def test_a_graph_of_version_1_opens_in_python():
    graph = drover.open(STORED / "v1/graph")
    assert (graph.num_nodes, graph.num_classes) == (60, 3)
    assert graph.fetch("x", graph.nodes("train")).shape[1] == graph.num_features


def test_a_scripts_checkpoint_of_version_1_resumes_in_mid_epoch():
    """It is of `plain` after 7 of its 10 steps, on the graph of version 1."""
    checkpoint = (STORED / "v2/script-checkpoint.safetensors").read_bytes()
    (_, state), later = run(drover.open(STORED / "v1/graph"), plain, checkpoint)
    assert state == "{'steps': 10}"
    assert _state.Packed(later[-1], 0)["optimizer"]["state"][0]["step"] == 10

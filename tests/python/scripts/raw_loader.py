"""A loader whose batches are plain dicts, since importing PyG takes longer than most tests."""

from drover._loader import Loader, Sampling, digest, integers
from drover._stream import Field, Seeds
from drover.node_loader import read_input_nodes


class RawLoader(Loader):
    def __init__(self, graph, fanout, input_nodes, **options):
        self.nodes, self.seeds, _ = read_input_nodes(graph, input_nodes)
        locations = graph._locate(self.nodes, self.seeds)
        super().__init__(graph, Sampling([fanout]), locations, digest(self.seeds), **options)

    def _plan(self, places, key):
        return Seeds({self.nodes.name: self.seeds[places]}), self.seeds[places]

    def _assemble(self, arrays, seeds):
        return self._nodes_in(arrays, 0) | {
            "seeds": seeds,
            "n_id": integers(arrays, Field.NODE_IDS, 0),
            "edge_index": integers(arrays, Field.EDGE_INDEX, 0).view(2, -1),
        }

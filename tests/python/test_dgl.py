"""With whole neighbourhoods, blocks equal those of DGL's own sampler."""

import pytest
import torch

import drover

dgl = pytest.importorskip("dgl")


def edges_of(block, key):
    sources, targets = block.edges(etype=key)
    sources = block.srcnodes[key[0]].data[dgl.NID][sources]
    targets = block.dstnodes[key[2]].data[dgl.NID][targets]
    return sorted(zip(sources.tolist(), targets.tolist(), strict=True))


def test_blocks_of_a_plain_graph(generated):
    graph = drover.open(generated)
    whole = dgl.graph(tuple(graph.edges()), num_nodes=graph.num_nodes)
    loader = drover.DGLLoader(graph, [-1, -1], graph.nodes("valid")[:40], batch_size=16)
    for inputs, outputs, blocks in loader:
        their_inputs, _, theirs = dgl.dataloading.NeighborSampler([-1, -1]).sample(whole, outputs)
        assert torch.equal(inputs.sort().values, their_inputs.sort().values)
        for own, other in zip(blocks, theirs, strict=True):
            assert edges_of(own, ("_N", "_E", "_N")) == edges_of(other, ("_N", "_E", "_N"))
        assert torch.equal(blocks[0].dstdata[dgl.NID], blocks[1].srcdata[dgl.NID])
        assert torch.equal(blocks[0].srcdata["x"], graph.fetch("x", inputs))
        assert torch.equal(blocks[-1].dstdata["y"], graph.fetch("y", outputs))


def test_the_fanout_begins_at_the_input_layer(generated):
    loader = drover.DGLLoader(drover.open(generated), [2, 5], "train", batch_size=200)
    _, _, blocks = next(iter(loader))
    assert [int(block.in_degrees().max()) for block in blocks] == [2, 5]


def test_blocks_of_a_typed_graph(from_files):
    bought = "".join(f"{user},{user * 7 % 5}\n{user},{user % 3}\n" for user in range(12))
    graph = from_files(*"e.csv --node-types user,item --parts 2".split(), e_csv="a,b\n" + bought)
    whole = dgl.heterograph({key: tuple(graph.edges(None, key)) for key in graph.edge_types})
    for inputs, outputs, blocks in drover.DGLLoader(
        graph, [-1, -1], {"item": [0, 4]}, batch_size=2
    ):
        their_inputs, _, theirs = dgl.dataloading.NeighborSampler([-1, -1]).sample(whole, outputs)
        assert {k: sorted(v.tolist()) for k, v in inputs.items()} == {
            k: sorted(v.tolist()) for k, v in their_inputs.items()
        }
        for own, other in zip(blocks, theirs, strict=True):
            assert all(edges_of(own, key) == edges_of(other, key) for key in graph.edge_types)

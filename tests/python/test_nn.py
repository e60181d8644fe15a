"""drover.nn against PyG's own layers."""

import pytest
import torch
from torch.autograd import forward_ad

import drover
from drover import _kernels

pytest.importorskip("torch_geometric")
import torch_geometric.nn as pyg  # noqa: E402
from torch_geometric import EdgeIndex  # noqa: E402
from torch_geometric.data import Data  # noqa: E402

FAST = [
    ("SAGEConv", {}),
    ("SAGEConv", {"aggr": "sum", "normalize": True, "bias": False}),
    ("GCNConv", {}),
    ("GCNConv", {"bias": False}),
    ("GATConv", {}),
    ("GATConv", {"heads": 4, "negative_slope": 0.05, "residual": True}),
    ("GATConv", {"heads": 5, "concat": False, "bias": False}),
]
SLOW = [
    ("SAGEConv", {"aggr": "max"}),
    ("SAGEConv", {"project": True}),
    ("SAGEConv", {"root_weight": False}),
    ("SAGEConv", {"flow": "target_to_source"}),
    ("GCNConv", {"improved": True}),
    ("GCNConv", {"normalize": False}),
    ("GCNConv", {"cached": True}),
    ("GATConv", {"add_self_loops": False}),
    ("GATConv", {"dropout": 0.5}),
]


def pair(name, *arguments, **options):
    ours, theirs = (getattr(module, name)(*arguments, **options) for module in (drover.nn, pyg))
    for parameter in theirs.parameters():
        torch.nn.init.uniform_(parameter, -0.5, 0.5)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def random_edges(sources, targets, count):
    """In no order, with repeated edges and self-loops."""
    edges = torch.stack([torch.randint(sources, (count,)), torch.randint(targets, (count,))])
    return torch.cat([edges, edges[:, :9], edges[1, :9].expand(2, -1) % sources], 1)


def outcome(layer, inputs, edges, used):
    torch.manual_seed(1)
    inputs = [rows.clone().requires_grad_() for rows in inputs]
    out = layer(inputs[0] if len(inputs) == 1 else tuple(inputs), edges)
    (out[:used] * torch.randn(out[:used].shape)).sum().backward()
    return [out, *(tensor.grad for tensor in (*inputs, *layer.parameters()))]


def check_same(layers, inputs, edges, used=None):
    for ours, theirs in zip(*(outcome(one, inputs, edges, used) for one in layers), strict=True):
        torch.testing.assert_close(
            ours, theirs, rtol=0, atol=2e-5 * (1 + theirs.abs().max().item())
        )


@pytest.fixture
def kernel_calls(monkeypatch):
    calls, call = [], _kernels.call
    monkeypatch.setattr(_kernels, "call", lambda *given: calls.append(given[0]) or call(*given))
    return calls


@pytest.fixture(params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("targets, used", [(2500, 2100), (2500, 9000), (7000, None), (7000, 0)])
@pytest.mark.parametrize("widths", [(37, 3), (5, 19)])
@pytest.mark.parametrize("name, options", FAST)
def test_the_kernels_give_pygs_results(name, options, widths, targets, used, kernel_calls, threads):
    torch.manual_seed(0)
    layers = pair(name, *widths, **options)
    check_same(layers, [torch.randn(7000, widths[0])], random_edges(7000, targets, 12_000), used)
    assert bool(kernel_calls) == _kernels.available() or kernel_calls == ["has_layer_kernels"]


@pytest.mark.parametrize("name, options", SLOW)
def test_what_the_kernels_lack_goes_to_pyg(name, options, kernel_calls):
    check_same(pair(name, 6, 4, **options), [torch.randn(50, 6)], random_edges(50, 20, 99))
    assert "dense" not in kernel_calls


@pytest.mark.parametrize("name", ["SAGEConv", "GCNConv", "GATConv"])
def test_other_forms_of_input(name):
    x, edges = torch.randn(50, 6), random_edges(50, 20, 99)
    check_same(pair(name, 6, 4), [x], edges[:, :0])
    check_same(pair(name, 6, 4), [x], EdgeIndex(edges, sparse_size=(50, 50)))
    check_same([one.double() for one in pair(name, 6, 4)], [x.double()], edges)
    ours, theirs = pair(name, 6, 4)
    strided = torch.randn(6, 100).t()[::2]
    torch.testing.assert_close(ours(strided, edges.int()), theirs(strided, edges))
    assert ours(x[:0], edges[:, :0]).shape == (0, 4)
    with torch.autocast("cpu"):
        torch.testing.assert_close(ours(x, edges), theirs(x, edges))
    assert getattr(drover.nn, name)(-1, 4)(x, edges).shape == (50, 4)
    with pytest.raises(IndexError, match="there are 30 sources"):
        ours(x[:30], edges)
    with pytest.raises(RuntimeError, match="shapes"):
        ours(x[:, :5], edges)


def test_a_bipartite_graph_and_to_hetero(kernel_calls):
    inputs, edges = [torch.randn(50, 6), torch.randn(30, 9)], random_edges(50, 20, 99)
    check_same(pair("SAGEConv", (6, 9), 4), inputs, edges)
    kernel_calls.clear()
    inner = pyg.Sequential("x, edges", [(drover.nn.SAGEConv((-1, -1), 4), "x, edges -> x")])
    relations = {("a", "to", "b"): edges, ("b", "to", "a"): edges.flip(0)}
    model = pyg.to_hetero(inner, (["a", "b"], list(relations)))
    first, second = (model(dict(zip("ab", inputs, strict=True)), relations) for _ in range(2))
    torch.testing.assert_close(first, second)
    assert "dense" in kernel_calls


def test_a_subclass_or_a_hook_keeps_its_part():
    class Silent(drover.nn.SAGEConv):
        def message(self, x_j):
            return 0 * x_j

    x, edges = torch.randn(50, 6), random_edges(50, 20, 99)
    silent = Silent(6, 4)
    torch.testing.assert_close(silent(x, edges), silent(x, edges[:, :0]))
    hooked = drover.nn.SAGEConv(6, 4)
    hooked.register_message_forward_hook(lambda _, __, out: 0 * out)
    torch.testing.assert_close(hooked(x, edges), hooked(x, edges[:, :0]))

    class Deaf(drover.nn.SAGEConv):
        def propagate(self, edge_index, **more):
            return pyg.MessagePassing.propagate(self, edge_index[:, :0], **more)

    deaf = Deaf(6, 4)
    torch.testing.assert_close(deaf(x, edges), deaf(x, edges[:, :0]))
    layers = pair("SAGEConv", 6, 4)
    for layer in layers:
        layer.aggr_module = pyg.aggr.MaxAggregation()
    check_same(layers, [x], edges)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_tracing_and_transforms_work_and_a_second_derivative_is_refused():
    x, edges = torch.randn(50, 6, requires_grad=True), random_edges(50, 20, 99)
    ours, theirs = pair("SAGEConv", 6, 4)
    torch.testing.assert_close(
        torch.jit.trace(ours, (x, edges))(2 * x, edges), theirs(2 * x, edges)
    )
    torch.testing.assert_close(
        *(torch.func.grad(lambda x, one=one: one(x, edges).sum())(x) for one in (ours, theirs))
    )
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(ours(x, edges).sum(), x, create_graph=True)


@pytest.mark.parametrize("name", ["SAGEConv", "GCNConv", "GATConv"])
def test_forward_mode_derivatives_are_pygs(name):
    x, tangent, edges = torch.randn(50, 6), torch.randn(50, 6), random_edges(50, 20, 99)
    with forward_ad.dual_level():
        outputs = [one(forward_ad.make_dual(x, tangent), edges) for one in pair(name, 6, 4)]
        torch.testing.assert_close(*(forward_ad.unpack_dual(out).tangent for out in outputs))


@pytest.mark.parametrize("name", ["SAGEConv", "GCNConv", "GATConv", "Dropout"])
def test_tensors_that_are_only_marked_as_zero_or_negated(name):
    x, edges = torch.randn(50, 6, requires_grad=True), random_edges(50, 20, 99)
    layer = drover.nn.Dropout() if name == "Dropout" else getattr(drover.nn, name)(6, 4)

    def run(rows):
        torch.manual_seed(0)
        return layer(rows) if name == "Dropout" else layer(rows, edges)

    run(x).sgn().sum().backward()
    assert x.grad.equal(torch.zeros(50, 6))
    assert run(torch._neg_view(x)).equal(run(-x))


def test_a_dropout_that_fx_has_traced_follows_train_and_eval():
    traced = torch.fx.symbolic_trace(torch.nn.Sequential(drover.nn.Dropout()))
    ones = torch.ones(1000)
    assert traced.eval()(ones).equal(ones)
    assert traced.train()(ones).unique().tolist() == [0, 2]


def test_dropout_drops_its_share_and_follows_the_generator(threads):
    layer, ones = drover.nn.Dropout(0.75), torch.ones(1000, 100, requires_grad=True)
    torch.manual_seed(3)
    out = layer(ones)
    out.sum().backward()
    assert out.unique().tolist() == [0, 4] and abs(out.mean().item() - 1) < 0.03
    assert ones.grad.equal(out) and not layer(ones).equal(out)
    torch.manual_seed(3)
    assert layer(ones).equal(out) and layer.eval()(ones).equal(ones)


@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_a_sparse_loader_gives_pygs_layers_the_same_graph(tmp_path):
    edges = random_edges(300, 300, 2000).unique(dim=1)
    drover.partition(Data(torch.randn(300, 6), edges), tmp_path / "graph", parts=2)
    loader = drover.NeighborLoader(
        drover.open(tmp_path / "graph"), [4, 3], batch_size=100, sparse=True
    )
    layer = pyg.SAGEConv(6, 4)
    for batch in loader:
        parts = (batch.adj_t.crow_indices(), batch.adj_t.col_indices(), batch.adj_t.values())
        torch.sparse_csr_tensor(*parts, batch.adj_t.shape, check_invariants=True)
        torch.testing.assert_close(layer(batch.x, batch.adj_t), layer(batch.x, batch.edge_index))


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("options", [{}, {"replace": True}, {"subgraph_type": "bidirectional"}])
def test_a_sparse_loader_keeps_each_edge_with_its_features_and_its_weight(tmp_path, options):
    edges = random_edges(300, 300, 2000)
    count = edges.size(1)
    data = Data(torch.randn(300, 6), edges, torch.randn(count, 6), edge_weight=torch.rand(count))
    data.edge_number = torch.arange(count).to(torch.uint32)
    drover.partition(data, tmp_path / "graph", parts=2)
    graph = drover.open(tmp_path / "graph")
    plain, sparse = (
        drover.NeighborLoader(graph, [4, 3], batch_size=100, seed=1, sparse=one, **options)
        for one in (False, True)
    )
    gine, gcn = pyg.GINEConv(torch.nn.Identity()), pyg.GCNConv(6, 4, add_self_loops=False)
    for expected, batch in zip(plain, sparse, strict=True):
        for layer, column in ((gine, "edge_attr"), (gcn, "edge_weight")):
            out = layer(expected.x, expected.edge_index, expected[column])
            for form in (batch.adj_t, batch.edge_index):
                torch.testing.assert_close(layer(batch.x, form, batch[column]), out)
        assert batch.edge_attr.equal(data.edge_attr[batch.e_id])
        assert batch.edge_number.long().equal(batch.e_id)
        if "num_sampled_edges" in expected:
            hops = (one.e_id.split(one.num_sampled_edges) for one in (batch, expected))
            assert all(a.sort().values.equal(b.sort().values) for a, b in zip(*hops, strict=True))

"""`drover partition --feature-type`."""

import subprocess

import pytest
import torch

import drover

EDGES = "source,target\n" + "".join(f"{node},{(node + 1) % 99}\n" for node in range(99))


def partition(from_files, values, kind):
    rows = "".join(f"{node},{value!r},0.5\n" for node, value in enumerate(values))
    arguments = ["e.csv", "--features", "f.csv", "--parts", "2", "--feature-type", kind]
    return from_files(*arguments, e_csv=EDGES, f_csv="id,size,flat\n" + rows)


@pytest.mark.parametrize("kind, dtype", [("f16", torch.float16), ("bf16", torch.bfloat16)])
def test_features_are_rounded_as_pytorch_rounds_and_come_as_float32(from_files, kind, dtype):
    pytest.importorskip("torch_geometric")
    values = torch.randn(99) * 100
    graph = partition(from_files, values.tolist(), kind)
    batch = next(iter(drover.NeighborLoader(graph, [2], batch_size=99)))
    assert batch.x.dtype == torch.float32
    assert batch.x[:, 0].equal(values.to(dtype).float()[batch.n_id])
    assert graph.fetch("x", batch.n_id).equal(batch.x)


@pytest.mark.parametrize(
    "kind, first, message",
    [("f16", 65_500, "too large for f16"), ("bf16", 20_000, "which bf16 cannot hold")],
)
def test_a_feature_that_would_be_lost_is_refused_by_name(from_files, capfd, kind, first, message):
    with pytest.raises(subprocess.CalledProcessError):
        partition(from_files, range(first, first + 99), kind)
    said = capfd.readouterr().err
    assert message in said and "size" in said

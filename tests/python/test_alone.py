"""A job of one process: its state, its embeddings and its results."""

import atexit
import collections
import json
import math
import os
import subprocess
import sys

import numpy
import pytest
import torch

import drover
from drover import _group, _loader, _recovery, _safetensors, _state

ALONE = _group.Group(0, 1)


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = drover.init()
    yield job
    job._at_exit()
    atexit.unregister(job._at_exit)  # It would keep this test's objects alive for the next.
    sys.modules["drover.job"]._job = _loader.host = None


def assert_same(one, other):
    assert type(one) is type(other)
    if isinstance(one, torch.Tensor):
        assert (one.dtype, one.layout) == (other.dtype, other.layout)
        assert one.to_dense().tolist() == other.to_dense().tolist()
    elif isinstance(one, dict):
        assert_same(list(one.items()), list(other.items()))
    elif isinstance(one, list | tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    else:
        assert repr(one) == repr(other)


def test_a_checkpoint_holds_any_state_without_pickle():
    state = {
        "tensors": [
            torch.ones(2, 3).to(dtype) for dtype in (*_safetensors.NAMES, torch.complex128)
        ],
        "odd": (
            torch.tensor(2.5),
            torch.empty(0, 4),
            torch.eye(3).to_sparse(),
            torch.eye(3).t()[1:],
        ),
        "keys": {1: "a", "1": None, (2, 3): collections.Counter({30: 1})},
        "numbers": [math.inf, math.nan, 0.1 + 0.2, 2**100, True, b"\0\xff", b"", {3}],
        "numpy": [numpy.arange(6, dtype="u4").reshape(2, 3), numpy.float64(0.1)],
        "others": [torch.bfloat16, torch.device("cpu"), collections.deque([1], 5)],
    }
    packed = _state.Packed(_state.pack({"it": state}, ALONE), 0)
    assert_same(packed["it"], state)
    with pytest.raises(TypeError, match="cannot hold it.thing, which is a object"):
        _state.pack({"it": {"thing": object()}}, ALONE)


SCHEDULERS = {
    "MultiStepLR": {"milestones": [2, 5]},
    "OneCycleLR": {"max_lr": 0.1, "total_steps": 20},
    "CyclicLR": {"base_lr": 0.01, "max_lr": 0.1, "step_size_up": 2, "cycle_momentum": False},
    "CosineAnnealingWarmRestarts": {"T_0": 3},
    "LambdaLR": {"lr_lambda": lambda epoch: 0.9**epoch},
}


@pytest.mark.parametrize("name", SCHEDULERS)
def test_training_goes_on_with_the_same_bits(name):
    def build():
        model = torch.nn.Sequential(
            torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout()
        )
        optimizer = torch.optim.AdamW(model.parameters())
        scheduler = getattr(torch.optim.lr_scheduler, name)(optimizer, **SCHEDULERS[name])
        objects = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
        return objects, _recovery.Recovery(objects, {}, torch.device("cpu"))

    def train(model, optimizer, scheduler):
        for _ in range(4):
            optimizer.zero_grad()
            model(torch.randn(5, 3)).square().sum().backward()
            optimizer.step()
            scheduler.step()
        return model.state_dict()

    objects, recovery = build()
    train(**objects)
    saved = _state.Packed(recovery.pack({}, ALONE, mid_epoch=False), 0)
    expected = train(**objects)
    objects, recovery = build()
    recovery.load_objects(saved)
    recovery.load_surroundings(saved, "at checkpoint")
    assert_same(train(**objects), expected)


def test_an_embedding_follows_sparse_adam_and_is_saved_with_its_model(job, generated):
    graph = drover.open(generated)
    model = torch.nn.ModuleDict({"rows": drover.Embedding(graph, 6, lr=0.1)})
    first = model["rows"](graph.nodes()).detach()
    reference = torch.nn.Embedding.from_pretrained(first, freeze=False, sparse=True)
    optimizer = torch.optim.SparseAdam(reference.parameters(), lr=0.1)
    for _ in range(5):
        ids, targets = torch.randint(50, (4, 10)), torch.randn(4, 10, 6)
        optimizer.zero_grad()
        for table in (model["rows"], reference):
            (table(ids) - targets).square().sum().backward()
        optimizer.step()
        job.step()
    job.save(model=model)
    saved = _safetensors.File((job.finish() / "model.safetensors").read_bytes())
    assert torch.allclose(saved.tensor("rows.weight"), reference.weight, atol=1e-5)


@pytest.mark.parametrize("enabled", [True, False])
def test_an_embedding_learns_the_same_under_a_grad_scaler(job, generated, enabled):
    graph = drover.open(generated)
    rows, ids = drover.Embedding(graph, 6, lr=0.1), torch.arange(20)
    reference = torch.nn.Embedding.from_pretrained(rows(ids).detach(), freeze=False, sparse=True)
    optimizer = torch.optim.SparseAdam(reference.parameters(), lr=0.1)
    scaler = torch.amp.GradScaler("cpu", growth_interval=2, enabled=enabled)
    job.restore(rows=rows, scaler=scaler)
    for _ in job.epochs(6):
        targets = torch.randn(20, 6)
        optimizer.zero_grad()
        for table in (rows, reference):
            scaler.scale((table(ids) - targets).square().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        job.step()
    assert scaler.get_scale() == (2**19 if enabled else 1)
    assert torch.allclose(rows(ids), reference.weight, atol=1e-5)


@pytest.mark.parametrize("given_another", [False, True])
@pytest.mark.parametrize("unscaled_steps", [0, 3])
def test_an_embedding_refuses_gradients_from_a_scaler_that_it_was_not_given(
    job, generated, unscaled_steps, given_another
):
    rows, ids = drover.Embedding(drover.open(generated), 6), torch.arange(20)
    job.restore(rows=rows, **{"scaler": torch.amp.GradScaler("cpu")} if given_another else {})
    for _ in job.epochs(1):
        for _ in range(unscaled_steps):
            rows(ids).sum().backward()
            job.step()
        before = rows(ids).detach()
        scaler = torch.amp.GradScaler("cpu")
        scaler.scale(rows(ids).sum()).backward()
        with pytest.raises(drover.DroverError, match="pass your GradScaler to job.restore"):
            job.step()
    assert torch.equal(rows(ids), before)


@pytest.mark.parametrize("given", [True, False])
def test_a_scaler_that_scales_nothing_leaves_an_embedding_alone(job, generated, given):
    rows, ids = drover.Embedding(drover.open(generated), 6, lr=0.1), torch.arange(20)
    before = rows(ids).detach()
    scaler = torch.amp.GradScaler("cpu")
    job.restore(rows=rows, **{"scaler": scaler} if given else {})
    for _ in job.epochs(1):
        (1e-4 * rows(ids).sum()).backward()  # Divided by the scale, it is below Adam's epsilon.
        job.step()
    assert torch.allclose(rows(ids), before - 0.1, atol=1e-3)


@pytest.mark.parametrize("factor", [math.inf, math.nan, 1e25])  # Adam squares the last.
def test_an_embedding_skips_a_gradient_that_would_spoil_its_rows(job, generated, factor):
    rows, ids = drover.Embedding(drover.open(generated), 6, lr=0.1), torch.arange(20)
    before = rows(ids).detach()
    (factor * rows(ids).sum()).backward()
    rows(ids).sum().backward()
    job.step()
    assert torch.allclose(rows(ids), before - 0.1, atol=1e-3)


def test_an_embedding_cannot_tell_which_of_two_scalers_scaled_it(job, generated):
    rows = drover.Embedding(drover.open(generated), 6)
    with pytest.raises(drover.DroverError, match="one GradScaler"):
        job.restore(rows=rows, one=torch.amp.GradScaler("cpu"), other=torch.amp.GradScaler("cpu"))


def test_an_embedding_is_frozen_loaded_and_never_left_stale(job, generated):
    graph = drover.open(generated)
    rows, ids = drover.Embedding(graph, 3), torch.arange(5)
    for _ in range(2):
        rows(ids).sum().backward()
    with pytest.raises(drover.DroverError, match="only if the loop calls job.step"):
        job.save(rows=rows)
    early = rows.state_dict()
    job.step()
    with pytest.raises(RuntimeError, match="keep a best model with job.save"):
        rows.load_state_dict(early)

    job.save(rows=rows)
    saved = _safetensors.File((job.finish() / "rows.safetensors").read_bytes())
    other = drover.Embedding(graph, 3).requires_grad_(False)
    other.load_state_dict({name: saved.tensor(name) for name in saved.names})
    assert torch.equal(other(ids), rows(ids)) and not other(ids).requires_grad


def test_results_and_metrics(job):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
    assert not job.restore(model=model)
    for epoch in job.epochs(2):
        job.step(loss=torch.tensor(4.0 - epoch))
        job.step(loss=2.0 - epoch)
        assert job.log(accuracy=epoch / 2) == {"accuracy": epoch / 2}
    job.save(model=model)
    job.write("scores", ['a,"b"\n', ""], score=torch.tensor([0.1, math.nan]), vector=torch.eye(2))
    job.write("scores", ["=ü"], score=torch.tensor([math.inf]), vector=torch.ones(1, 2).half())
    with pytest.raises(ValueError, match="begun with the columns"):
        job.write("scores", ["c"], other=[1])
    with pytest.raises(ValueError, match="differ in length"):
        job.write("more", [1, 2], other=[1])
    with pytest.raises(ValueError, match="cannot name a result"):
        job.write("../up", [1])
    out = job.finish()

    assert sorted(os.listdir(out)) == ["metrics.json", "model.safetensors", "scores.parquet"]
    assert _safetensors.File((out / "model.safetensors").read_bytes()).names == {"weight", "bias"}
    metrics = json.loads((out / "metrics.json").read_text())
    assert [(epoch["loss"], epoch["accuracy"]) for epoch in metrics["epochs"]] == [(3, 0), (2, 0.5)]
    with_arrow = (
        pytest.importorskip("pyarrow.parquet").read_table(out / "scores.parquet").to_pydict()
    )
    assert with_arrow["id"] == ['a,"b"\n', "", "=ü"]
    assert repr(with_arrow["score"]) == repr([float(torch.tensor(0.1)), math.nan, math.inf])
    assert with_arrow["vector"] == [[1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    "variables, message",
    [
        ({"DROVER_HANDOVER": "/none", "DROVER_RELEASE": "0.0.1+old"}, "and the launcher is 0.0.1"),
        ({}, "has a [graph] beside its [command]"),
    ],
)
def test_a_launch_that_cannot_work_is_refused(variables, message):
    environment = os.environ | {"RANK": "0", "WORLD_SIZE": "2"} | variables
    command = [sys.executable, "-c", "import drover; drover.init()"]
    assert (
        message in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(("device", "seconds"), [("cuda", 600), ("cpu", 24 * 24 * 3600)])
def test_only_nccl_keeps_a_timeout_since_the_launcher_cannot_see_its_hangs(
    monkeypatch, device, seconds
):
    timeouts = []
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: False)
    monkeypatch.setattr(
        torch.distributed, "init_process_group", lambda _, timeout: timeouts.append(timeout)
    )
    drover._process_group.make_default_group(torch.device(device), is_alone=False)
    assert [timeout.total_seconds() for timeout in timeouts] == [seconds]

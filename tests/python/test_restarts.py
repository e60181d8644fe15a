"""Loops as people write them, each restarted from every one of its checkpoints.

The launcher is a stand-in that keeps the checkpoints; tests/cluster has the real one.
"""

import collections
import itertools
import types

import pytest
import torch
from scripts.raw_loader import RawLoader

import drover
from drover import _group, _loader, _training


class FakeLauncher:
    settings = {"checkpoint_ms": None, "checkpoint_steps": 1}

    def __init__(self, last):
        self.last = last
        self.checkpoints = []

    def save(self, steps, epochs, state):
        self.checkpoints.append(state)
        return {}

    def restore(self):
        return [], self.last

    def requests(self):
        return False, False

    def send(self, kind, **fields):
        assert kind != "warning"

    def show(self, *_):
        pass


def run(graph, loop, checkpoint=b""):
    """Returns all that came of it, and its checkpoints."""
    torch.manual_seed(0)
    launcher = FakeLauncher(checkpoint)
    _loader.host = training = _training.Training(launcher, _group.Group(0, 1), torch.device("cpu"))
    model, state = torch.nn.Linear(graph.num_features, 1), {"steps": 0}
    optimizer = torch.optim.Adam(model.parameters())

    def step(*batches):
        optimizer.zero_grad()
        sum(model(torch.dropout(b["x"], 0.5, True)).square().mean() for b in batches).backward()
        optimizer.step()
        state["steps"] += 1
        training.step({})

    def loader(first):
        return RawLoader(graph, [2], range(first, first + 50), batch_size=10, shuffle=True)

    script = types.SimpleNamespace(model=model, state=state, step=step, loader=loader)
    script.train, script.other, script.epochs = loader(0), loader(10), training.epochs
    try:
        training.restore({"model": model, "optimizer": optimizer}, state)
        loop(script)
    finally:
        _loader.host = None
    return (model.weight.tolist(), repr(state)), launcher.checkpoints


def cycle(loader):
    while True:
        yield from loader


def plain(s):
    s.model.reset_parameters()
    for _ in s.epochs(2):
        for batch in s.train:
            s.step(batch)


def aliased_state(s):
    history = s.state.setdefault("history", [])
    for epoch in s.epochs(2):
        sums = s.state["sums"] = collections.defaultdict(int)
        for batch in s.train:
            s.step(batch)
            sums[epoch] += int(batch["seeds"][0])
        history.append(sums[epoch])


def zipped(s):
    for _ in s.epochs(2):
        for batches in zip(s.train, s.other, strict=True):
            s.step(*batches)


def new_loader_each_epoch(s):
    for _ in s.epochs(2):
        for batch in s.loader(int(torch.randint(100, ()))):
            s.step(batch)


def two_loops_with_evaluations(s):
    for _ in s.epochs(2):
        for batch in s.train:
            s.step(batch)
            s.state["seen"] = int(list(s.train)[0]["seeds"][0])
        for batch in s.other:
            s.step(batch)


def two_phases(s):
    for loader in (s.train, s.other):
        for _ in s.epochs(1):
            for batch in loader:
                s.step(batch)


def peeks_after_the_step(s):
    for _ in s.epochs(2):
        peeks = iter(s.other)
        for batch in s.train:
            s.step(batch)
            s.state["sum"] = s.state.get("sum", 0) + int(next(peeks)["seeds"][0])


def reads_ahead(s):
    for _ in s.epochs(2):
        for batch, _ in itertools.pairwise(itertools.chain(s.train, [None])):
            s.step(batch)


def keeps_an_iterator(s):
    for _ in s.epochs(3):
        batches = iter(s.train)
        s.step(next(batches))


def cycles(s):
    batches = cycle(s.train)
    for _ in s.epochs(4):
        for _ in range(2):
            s.step(next(batches))


@pytest.mark.parametrize(
    "loop, checkpoints",
    [
        (plain, 8),
        (aliased_state, 8),
        (zipped, 8),
        (new_loader_each_epoch, 8),
        (two_loops_with_evaluations, 14),
        (two_phases, 8),
        (peeks_after_the_step, 2),
        (reads_ahead, 2),
        (keeps_an_iterator, 3),
        (cycles, 4),
    ],
)
def test_restarts_end_as_the_undisturbed_run_does(generated, loop, checkpoints):
    graph = drover.open(generated)
    expected, first = run(graph, loop)
    assert len(first) == checkpoints
    for checkpoint in first:
        result, second = run(graph, loop, checkpoint)
        assert result == expected
        assert all(run(graph, loop, again)[0] == expected for again in second[:3])


def test_what_a_checkpoint_cannot_hold_is_refused(generated):
    def keeps_a_module(s):
        s.state["best"] = s.model
        plain(s)

    with pytest.raises(TypeError, match="state.best, which is a Linear"):
        run(drover.open(generated), keeps_a_module)

"""What all loaders promise, shown on one that needs neither PyG nor DGL."""

import contextlib
import gc
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from scripts.raw_loader import RawLoader

import drover
from drover import _device, _schedule


def batch_memory():
    """The start and the size of each mapping of a batch's buffer."""
    lines = [
        line for line in Path("/proc/self/maps").read_text().splitlines() if "drover-batch" in line
    ]
    spans = [[int(end, 16) for end in line.split()[0].split("-")] for line in lines]
    return [(begin, end - begin) for begin, end in spans]


def mapped_bytes():
    gc.collect()
    return sum(size for _, size in batch_memory())


@pytest.fixture
def graph(generated):
    return drover.open(generated)


def loader_of(graph, **options):
    return RawLoader(
        graph, [10, 5], "train", **{"batch_size": 128, "shuffle": True, "seed": 1} | options
    )


def ids_of(batches):
    return [batch["n_id"].tolist() for batch in batches]


def test_features_are_not_copied_and_never_change(graph):
    loader = loader_of(graph)
    kept = list(loader)
    x = kept[0]["x"]
    assert any(0 <= x.data_ptr() - start < size for start, size in batch_memory())
    corner = kept[1]["x"][3:5, 1:]
    expected = corner.clone()
    del kept[1]
    for _ in range(2):
        for batch in loader:
            batch["x"].zero_()
    assert torch.equal(corner, expected)
    del loader
    assert all(torch.equal(batch["x"], graph.fetch("x", batch["n_id"])) for batch in kept)


def test_keeping_labels_keeps_no_features(graph):
    loader = loader_of(graph)
    largest = max(batch["x"].nbytes for batch in loader)
    steady = mapped_bytes()
    labels = [batch["y"] for _ in range(3) for batch in loader]
    assert mapped_bytes() < steady + 4 * largest < len(labels) * largest / 3
    kept = list(loader)
    assert mapped_bytes() > len(kept) * largest / 2
    del kept
    list(itertools.islice(loader, 3))
    assert mapped_bytes() < steady + 20 * largest


def test_each_seed_comes_once_in_an_order_that_only_the_seed_and_the_pass_decide(graph):
    loader = loader_of(graph)
    first, second = list(loader), list(loader)
    seeds = torch.cat([batch["seeds"] for batch in first])
    assert torch.equal(seeds.sort().values, graph.nodes("train"))
    assert ids_of(first) != ids_of(second)
    again = loader_of(graph, num_workers=3, prefetch_factor=1)
    assert [ids_of(again), ids_of(again)] == [ids_of(first), ids_of(second)]
    assert ids_of(loader_of(graph, seed=2)) != ids_of(first)


def test_dgl_4235_loaders_interleave_and_can_be_abandoned(graph):
    reference = loader_of(graph)
    passes = [ids_of(reference) for _ in range(4)]
    one, other = loader_of(graph), loader_of(graph)
    assert ids_of(itertools.islice(one, 3)) == passes[0][:3]
    together = list(zip(one, other, one, strict=True))
    assert [ids_of(column) for column in zip(*together, strict=True)] == [
        passes[1],
        passes[0],
        passes[2],
    ]
    assert ids_of(one) == passes[3]


def test_abandoned_passes_leave_nothing_with_any_sampler(graph):
    loader = loader_of(graph, num_workers=2)
    for _ in range(400):
        next(iter(loader))
    assert len(batch_memory()) < 100


def test_dropped_loaders_leave_no_descriptors_or_memory(graph):
    def use():
        for _ in range(40):
            next(iter(loader_of(graph)))
        return len(os.listdir("/proc/self/fd")), len(batch_memory())

    before, after = use(), use()
    assert after[0] < before[0] + 20 and after[1] < before[1] + 40


def test_a_position_is_restored(graph):
    loader = loader_of(graph)
    list(loader)
    batches = iter(loader)
    list(itertools.islice(batches, 5))
    fresh = loader_of(graph, seed=9)
    fresh.load_state_dict(loader.state_dict())
    assert ids_of(fresh) == ids_of(batches)
    assert ids_of(fresh) == ids_of(loader)


@pytest.mark.parametrize("drop_last", [False, True])
def test_all_ranks_get_as_many_batches_and_none_is_empty(drop_last):
    refused = 0
    for count, ranks, size in [
        *itertools.product(range(1, 40), range(2, 6), range(1, 9)),
        (4097, 4, 1024),
    ]:
        try:
            ends = [
                _schedule.batch_ends(count, rank, ranks, size, drop_last) for rank in range(ranks)
            ]
        except ValueError as error:
            assert "shard=False" in str(error)
            assert (
                count < ranks * size
                if drop_last
                else count < ranks or (size == 1 and count % ranks)
            )
            refused += 1
            continue
        sizes = [end - begin for own in ends for begin, end in itertools.pairwise([0, *own])]
        assert len({len(own) for own in ends}) == 1 and 0 < min(sizes) <= max(sizes) <= size
        assert set(sizes) == {size} if drop_last else sum(sizes) == count
        locations = torch.randperm(count)
        shares = [_schedule.own_share(locations, rank, ranks) for rank in range(ranks)]
        assert sorted(torch.cat(shares).tolist()) == list(range(count))
        assert drop_last or [len(share) for share in shares] == [own[-1] for own in ends]
    assert refused > 0


def test_a_signal_interrupts_a_loader_which_then_goes_on(graph):
    def interrupt(*_):
        raise KeyboardInterrupt

    expected = ids_of(loader_of(graph, batch_size=2048))
    batches = iter(loader_of(graph, batch_size=2048))
    before = signal.signal(signal.SIGALRM, interrupt)
    with pytest.raises(KeyboardInterrupt):
        batches._order_ahead()
        for stream, _ in batches._ordered:
            stream.receive()  # So that the answer never comes.
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        next(batches)
    signal.signal(signal.SIGALRM, before)
    assert ids_of(batches) == expected


class FakeCuda:
    """Events that are done only once they are waited for."""

    def __init__(self):
        self.awaited_by_compute = []

    class Event:
        done = False

        def record(self, stream):
            pass

        def query(self):
            return self.done

        def synchronize(self):
            self.done = True

    def Stream(self, device):
        return None

    def stream(self, stream):
        return contextlib.nullcontext()

    def current_stream(self, device):
        return self

    def wait_event(self, event):
        self.awaited_by_compute.append(event)


def test_host_memory_is_held_until_its_copy_is_done_and_compute_waits_for_that(graph):
    cuda, copies = FakeCuda(), []

    class Watched(_device.DeviceCopier):
        def start(self, arrays):
            moved, copied = super().start(arrays)
            largest = max(arrays, key=lambda key: len(arrays[key]))
            source = drover._native.bytes_of(arrays[largest])
            copies.append((copied, source, bytes(source)))
            return moved, copied

    batches = iter(loader_of(graph))
    batches._copier = Watched(torch.device("cpu"), cuda)
    for step, (batch, expected) in enumerate(zip(batches, loader_of(graph), strict=True)):
        assert torch.equal(batch["x"], expected["x"])
        assert cuda.awaited_by_compute[-1] is copies[step][0]
        assert len(copies) == min(step + 2, len(batches))
        assert all(copied.done or source == held for copied, source, held in copies)


def test_the_library_needs_only_the_c_library_and_loads_beside_others(generated):
    library = drover._native.PACKAGE / "libdrover_python.so"
    needed = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    names = {Path(line.split()[0]).name.split(".")[0] for line in needed.splitlines()}
    assert names <= {
        "libc",
        "libm",
        "libpthread",
        "libdl",
        "librt",
        "linux-vdso",
        "ld-linux-x86-64",
    }
    script = f"""
import importlib.util, drover
for name in ("grpc", "pyarrow"):
    if importlib.util.find_spec(name):
        __import__(name)
assert drover.open({str(generated)!r}).fetch("x", [0]).shape == (1, 64)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

import subprocess

import pytest
import torch

import drover


@pytest.fixture
def store(tmp_path):
    """Partitions a PyG graph, and opens it."""
    made = []

    def store(data, parts=1):
        made.append(tmp_path / f"graph-{len(made)}")
        drover.partition(data, made[-1], parts)
        return drover.open(made[-1])

    return store


@pytest.fixture
def from_files(tmp_path):
    """Has `drover partition` read files, given as name=text, and opens the graph."""

    def from_files(*arguments, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        command = ["drover", "partition", *arguments, "--out", "graph", "--force"]
        subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
        return drover.open(tmp_path / "graph")

    return from_files


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """The path of a graph from files, with 4,097 training nodes and batches too large to copy."""
    folder = tmp_path_factory.mktemp("generated")
    for command in (
        "generate --out raw --nodes 8194 --features 64 --train 0.5 --valid 0.1 --test 0.1",
        "partition raw --undirected --parts 3 --out graph",
    ):
        subprocess.run(["drover", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder / "graph"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)

"""Train your own PyTorch model on Drover's data path, on one machine or on a cluster.

    job = drover.init()
    graph = drover.open("data/shop")
    loader = drover.NeighborLoader(graph, [25, 10], input_nodes="train", batch_size=1024)

docs/python.md is the manual.
"""

import importlib
from typing import Any

from ._native import DroverError, release
from .dgl_loader import DGLLoader
from .embedding import Embedding
from .graph import EdgeExamples, Graph
from .job import Job, init, open
from .link_loader import LinkNeighborLoader
from .node_loader import NeighborLoader
from .partitioning import partition

__version__ = release()

__all__ = [
    "DGLLoader",
    "DroverError",
    "EdgeExamples",
    "Embedding",
    "Graph",
    "Job",
    "LinkNeighborLoader",
    "NeighborLoader",
    "init",
    "open",
    "partition",
]


def __getattr__(name: str) -> Any:
    if name == "nn":  # It imports PyG, which a script for DGL may lack.
        return importlib.import_module(".nn", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

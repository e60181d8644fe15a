"""Adds authors, institutions and fields to the papers that `drover generate --npy` has written, in
the proportions of ogbn-mag. Only papers have features.

usage: typed_graph.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

COUNTS = {"paper": 200_000, "author": 300_000, "institution": 2_400, "field": 16_000}
# Each relation's file. It has a source and a target in each row.
RELATIONS = {
    ("paper", "cites", "paper"): "raw/edge.npy",
    ("paper", "written_by", "author"): "written_by.npy",
    ("author", "affiliated_with", "institution"): "affiliated_with.npy",
    ("paper", "has_topic", "field"): "has_topic.npy",
}


def connect(communities: np.ndarray, targets: int, edges: int, seed: int) -> np.ndarray:
    """Target t is in the community t % 47, as are four fifths of its sources. Some are hubs."""
    random = np.random.default_rng(seed)
    sources = random.integers(len(communities), size=edges)
    stray = random.random(edges) < 0.2
    community = np.where(stray, random.integers(47, size=edges), communities[sources])
    places = (random.random(edges) ** 2 * (targets // 47)).astype(np.int64)
    return np.unique(np.stack([sources, 47 * places + community], 1), axis=0)


def main() -> None:
    folder = Path(sys.argv[1])
    communities = {
        "paper": np.loadtxt(folder / "raw/node-label.csv", dtype=np.int64),
        "author": np.arange(COUNTS["author"]) % 47,
    }
    edges = {"written_by": 1_950_000, "affiliated_with": 280_000, "has_topic": 2_040_000}
    text = ["[nodes.paper]", "features = 'raw/node-feat.npy'", "labels = 'raw/node-label.csv'"]
    text += [f"{split} = 'split/random/{split}.csv'" for split in ("train", "valid", "test")]
    for name in list(COUNTS)[1:]:
        text += [f"[nodes.{name}]", f"count = {COUNTS[name]}"]
    for seed, ((source, name, target), file) in enumerate(RELATIONS.items()):
        if name in edges:
            np.save(folder / file, connect(communities[source], COUNTS[target], edges[name], seed))
        text += [
            "[[edges]]",
            f"source = '{source}'",
            f"relation = '{name}'",
            f"target = '{target}'",
            f"file = '{file}'",
        ]
    (folder / "graph.toml").write_text("\n".join(text) + "\n")


if __name__ == "__main__":
    main()

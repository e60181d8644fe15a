"""Repeats a job of Drover's in plain PyTorch, and prints how far the two are apart, as JSON."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

graph, initial, trained, predicted = map(Path, sys.argv[1:5])
RANKS, BATCH, EPOCHS, LR, EMBEDDING_LR = 3, 7, 3, 0.01, 0.02
parts = range(len(json.loads((graph / "manifest.json").read_text())["parts"]))


def of_parts(name, dtype):
    return [np.fromfile(graph / f"part-{part}" / name, dtype) for part in parts]


def joined(name, dtype):
    return np.concatenate(of_parts(name, dtype))


def key(*path):
    """The runtime's counter-based random numbers."""
    bits, mask = 0, 2**64 - 1
    for index in path:
        bits = (bits + (index + 1) * 0x9E3779B97F4A7C15) & mask
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & mask
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & mask
        bits ^= bits >> 31
    return bits


def shuffled(nodes, epoch, rank):
    for count in range(len(nodes), 1, -1):
        other = key(0, 1, epoch, rank, count) * count >> 64
        nodes[count - 1], nodes[other] = nodes[other], nodes[count - 1]
    return nodes


def load(model):
    tables = [load_file(model / f"embeddings-{part}.safetensors") for part in parts]
    assert torch.cat([table["ids"] for table in tables]).tolist() == ids.tolist()
    return load_file(model / "model.safetensors"), torch.cat([t["embeddings"] for t in tables])


ids = joined("n0.ids", np.int64)
labels = torch.from_numpy(joined("n0.labels0", np.int32)).long()
features = torch.from_numpy(joined("n0.features0", np.float32)).view(len(ids), -1).double()
examples = joined("n0.train", np.uint32).tolist()
degrees = np.concatenate([np.diff(offsets) for offsets in of_parts("offsets", np.int64)])
mean = torch.zeros(len(ids), len(ids), dtype=torch.double)
mean[np.repeat(np.arange(len(ids)), degrees), joined("sources", np.uint32).astype(np.int64)] = 1
mean /= mean.sum(1, keepdim=True).clamp(min=1)

weights, first_rows = load(initial)
weights = {name: values.double().requires_grad_() for name, values in weights.items()}
table = torch.nn.Embedding.from_pretrained(first_rows.double(), freeze=False, sparse=True)
dense = torch.optim.Adam(weights.values(), lr=LR)
sparse = torch.optim.SparseAdam(table.parameters(), lr=EMBEDDING_LR)
squares = torch.zeros(len(ids), 1, dtype=torch.double)


def layer(number, rows):
    both = torch.cat([rows, mean @ rows], 1)
    return both @ weights[f"layer{number}_weight"] + weights[f"layer{number}_bias"]


def forward(rows):
    hidden = layer(0, torch.cat([features, rows], 1)).relu()
    return hidden, layer(1, hidden)


def reach(seeds):
    reached = torch.zeros(len(ids), dtype=torch.double)
    reached[seeds] = 1
    for _ in range(2):
        reached = reached + reached @ mean
    return reached.nonzero().squeeze(1)


def update_rows():
    if sys.argv[5] == "adam":
        sparse.step()
        return
    gradient = table.weight.grad.to_dense()
    squares.add_(gradient.square().mean(1, keepdim=True))
    table.weight.data -= EMBEDDING_LR * gradient / (squares.sqrt() + 1e-10)


touched = torch.zeros(len(ids), dtype=torch.bool)
shared = 0
cuts = [len(examples) * rank // RANKS for rank in range(RANKS + 1)]
for epoch in range(EPOCHS):
    shares = [shuffled(examples[cuts[r] : cuts[r + 1]], epoch, r) for r in range(RANKS)]
    for first in range(0, max(map(len, shares)), BATCH):
        batches = [share[first : first + BATCH] for share in shares]
        dense.zero_grad()
        sparse.zero_grad()
        uses = torch.zeros(len(ids))
        for seeds in filter(None, batches):
            inputs = reach(seeds)
            uses[inputs] += 1
            rows = torch.zeros_like(table.weight).index_copy(0, inputs, table(inputs))
            scores = forward(rows)[1][seeds]
            loss = torch.nn.functional.cross_entropy(scores, labels[seeds], reduction="sum")
            (loss / sum(map(len, batches))).backward()
        touched |= uses > 0
        shared += int((uses > 1).sum())
        dense.step()
        update_rows()


def apart(ours, theirs):
    return (torch.as_tensor(ours) - theirs).abs().max().item()


their_weights, their_rows = load(trained)
hidden, scores = forward(table.weight)
assert np.load(predicted / "ids.npy").tolist() == ids.tolist()
classes = torch.from_numpy(np.load(predicted / "predictions.npy"))
found = {
    "shared_rows": shared,
    "untouched_rows": int((~touched).sum()),
    "untouched_moved": apart(their_rows[~touched], first_rows[~touched]),
    "moved": apart(their_rows, first_rows),
    "embeddings": apart(their_rows, table.weight),
    "weights": max(apart(their_weights[name], values) for name, values in weights.items()),
    "outputs": apart(np.load(predicted / "embeddings.npy"), hidden),
    "probabilities": apart(np.load(predicted / "probabilities.npy"), scores.softmax(1).amax(1)),
    "other_predictions": int((scores[range(len(ids)), classes] < scores.amax(1) - 1e-4).sum()),
}
print(json.dumps(found))

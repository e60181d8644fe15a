"""Writes graphs with NumPy, SciPy and DGL into a directory, and prints what each holds as JSON."""

import contextlib
import json
import os
import sys
import zipfile

import dgl
import numpy as np
import scipy.sparse
import torch

NODES = 60
random = np.random.default_rng(0)
torch.manual_seed(0)
ends = np.unique(random.integers(NODES, size=(2, 200)), axis=1)
edges = [f"{source} {target}" for source, target in ends.T]
rows = random.integers(2, size=(NODES, 3))


def by_node(values, prefix=""):
    return {f"{prefix}{node}": value for node, value in enumerate(values) if value is not None}


def numpy_cases():
    np.save("edges.npy", ends)
    for number, dtype in enumerate(["?", "i1", "u2", ">i4", "u8", "f2", "f4", ">f4", "f8"]):
        for order in "CF":
            name = f"x{number}{order}.npy"
            np.save(name, np.asarray(rows, dtype=dtype, order=order))
            yield {
                "arguments": ["edges.npy", "--features", name],
                "edges": edges,
                "features": by_node(rows.tolist()),
            }
    names = np.array(["cat", "zoë", "wolf"])[rows.sum(1) % 3]
    mask = rows[:, 0] == 1
    # NumPy takes ZIP64's sizes and directory only past 2 GiB, unless it is told a lower limit.
    zipfile.ZIP64_LIMIT = 100
    np.savez_compressed("all.npz", edge_index=ends, x=rows.T.copy().T, y=names, train_mask=mask)
    yield {
        "arguments": ["all.npz"],
        "edges": edges,
        "features": by_node(rows.tolist()),
        "labels": by_node(names.tolist()),
        "splits": by_node("train" if member else None for member in mask),
    }
    matrix = scipy.sparse.coo_matrix((np.ones(len(edges)), ends), shape=(NODES, NODES))
    for form in ["coo", "csr", "csc"]:
        scipy.sparse.save_npz(f"{form}.npz", matrix.asformat(form))
        yield {"arguments": [f"{form}.npz"], "edges": edges}
    torch.save(torch.tensor(ends), "edges.pt")
    yield {"arguments": ["edges.pt"], "refusal": "saved by PyTorch"}


def dgl_case(name, graph, labelled, label="label", **options):
    data = graph.nodes[labelled].data
    count = graph.num_nodes(labelled)
    data["feat"] = torch.randn(count, 3)
    data["rooms"] = torch.arange(count) % 5
    data["size"] = torch.randn(count, 2)
    data[label] = torch.arange(count) % 4
    data["train_mask"] = torch.arange(count) % 3 == 0
    data["val_mask"] = torch.arange(count) % 3 == 1
    features = torch.cat([data["feat"], data["rooms"][:, None], data["size"]], 1)
    typed = len(graph.ntypes) > 1

    def prefix(node_type):
        return f"{node_type}/" if typed else ""

    expected = {
        "arguments": [f"{name}/g.json", "--parts", "3", "--node-map", f"{name}.npz"],
        "edges": [
            f"{prefix(kind[0])}{source} {kind[1] + ' ' if typed else ''}{prefix(kind[2])}{target}"
            for kind in graph.canonical_etypes
            for source, target in torch.stack(graph.edges(etype=kind), 1).tolist()
        ],
        "features": by_node(features.tolist(), prefix(labelled)),
        "labels": by_node(map(str, data[label].tolist()), prefix(labelled)),
        "splits": by_node((["train", "valid", None] * count)[:count], prefix(labelled)),
        "parts": {},
    }
    originals, _ = dgl.distributed.partition_graph(
        graph, "g", 3, name, part_method="random", return_mapping=True, **options
    )
    originals = originals if typed else {labelled: originals}
    np.savez(f"{name}.npz", **originals)
    book = dgl.distributed.load_partition_book(f"{name}/g.json", 0)[0]
    for node_type, ids in originals.items():
        parts = book.nid2partid(torch.arange(len(ids)), node_type)
        for node, part in zip(ids.tolist(), parts.tolist(), strict=True):
            expected["parts"][f"{prefix(node_type)}{node}"] = part
    return expected


def dgl_cases():
    def plain():
        return dgl.graph((ends[0], ends[1]), num_nodes=NODES)

    def typed():
        return dgl.heterograph(
            {
                ("user", "follows", "user"): (ends[0], ends[1]),
                ("user", "buys", "item"): (ends[0, ::2], ends[1, ::2] % 20),
                ("shop", "sells", "item"): (ends[1, ::3], ends[0, ::3] % 20),
            }
        )

    yield dgl_case("plain", plain(), "_N")
    # GraphStorm stores a label under its column's name.
    genre = dgl_case("genre", plain(), "_N", label="genre")
    yield {"arguments": genre["arguments"], "refusal": "--labels NAME"}
    labelled = genre | {"arguments": [*genre["arguments"], "--labels", "genre"]}
    yield labelled
    yield labelled | {
        "arguments": [*labelled["arguments"], "--features", "rooms"],
        "features": {node: row[3:4] for node, row in genre["features"].items()},
    }
    pairs = torch.arange(120)
    for name, formats in [("links", ["coo"]), ("links-csc", ["csc"])]:
        links = dgl.graph((pairs % 20, 20 + pairs // 6), num_nodes=NODES)
        links.edata["val_mask"] = pairs % 7 == 0
        links.edata["test_mask"] = pairs % 7 == 1
        case = dgl_case(name, links, "_N", graph_formats=formats)
        yield case | {"arguments": [*case["arguments"], "--split", "none"]}
        marks = ["valid: ", "test: "] + [""] * 5
        yield case | {"edges": [marks[at % 7] + edge for at, edge in enumerate(case["edges"])]}
    yield dgl_case("hops", plain(), "_N", num_hops=2, graph_formats=["csr"])
    yield dgl_case("typed", typed(), "user")
    yield dgl_case("typed-csc", typed(), "item", graph_formats=["coo", "csc"])


os.chdir(sys.argv[1])
with contextlib.redirect_stdout(sys.stderr):
    cases = [*numpy_cases(), *dgl_cases()]
print(json.dumps(cases))

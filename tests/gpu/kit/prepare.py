"""What the checks need first: the programs that link LibTorch, and the graphs."""

import os
import random
import shutil
import sys
from pathlib import Path

from machine import FOR_ONE, FOR_TWO, HERE, REHEARSAL, WORK, drover, run

SMALL_NODES = 4000
LARGE_NODES = 3000 if REHEARSAL else 1_000_000


def build():
    import torch

    options = {
        # A rehearsal's graphs are so small that optimising would cost more than it saves.
        "CMAKE_BUILD_TYPE": "None" if REHEARSAL else "Release",
        "TORCH_INSTALL_PREFIX": Path(torch.__file__).parent,
        "PYTHON_PREFIX": sys.prefix,
        "DROVER_CUDA": not REHEARSAL,
        # Joined files take less work in all, and apart they keep many cores busy.
        "CMAKE_UNITY_BUILD": REHEARSAL,
    }
    if not REHEARSAL:
        options["CMAKE_CUDA_ARCHITECTURES"] = "{}{}".format(*torch.cuda.get_device_capability())
    generator = ["-G", "Ninja"] if shutil.which("ninja") else []
    definitions = [f"-D{name}={value}" for name, value in options.items()]
    run("cmake", "-S", HERE, "-B", WORK / "cmake", *generator, *definitions)
    cores = len(os.sched_getaffinity(0))
    targets = ["drover-trainer", "gpu-checks", "sharing-trainer"]
    run("cmake", "--build", WORK / "cmake", "-j", cores, "--target", *targets)
    shutil.rmtree(FOR_TWO, ignore_errors=True)
    shutil.copytree(FOR_ONE, FOR_TWO, symlinks=True, copy_function=os.link)
    if torch.cuda.device_count() < 2:
        (FOR_TWO / "bin/sharing-trainer").replace(FOR_TWO / "bin/drover-trainer")
    device = "a stand-in for a GPU" if REHEARSAL else torch.cuda.get_device_name()
    print(f"{device}, {cores} cores, PyTorch {torch.__version__}")


def write_table(name, header, rows):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def partition(source, name, *options):
    drover("partition", source, "--parts", 1, "--out", WORK / name, "--force", *options)


def papers():
    """One type of node, in four groups that its edges and features show."""
    rng = random.Random(1)
    nodes = range(SMALL_NODES)
    cited = (
        (node, rng.randrange(SMALL_NODES // 4) * 4 + node % 4) for node in nodes for _ in range(5)
    )
    write_table("cites.csv", "source,target", cited)
    features = (
        [node, *(round(rng.gauss(column == node % 4, 1), 3) for column in range(18))]
        for node in nodes
    )
    write_table("features.csv", "id," + ",".join(f"f{at}" for at in range(18)), features)
    for kind, header, label in (
        ("class", "id,label", lambda node: [node % 4]),
        ("value", "id,label", lambda node: [round(1000 + rng.gauss(node % 4, 0.1), 3)]),
        ("multi-label", "id,odd,high", lambda node: [node % 2, node % 4 // 2]),
    ):
        write_table("labels.csv", header, ([node, *label(node)] for node in nodes))
        tables = ["--features", "features.csv", "--labels", "labels.csv", "--label-kind", kind]
        partition("cites.csv", kind, "--undirected", *tables, "--split-ratios", "0.5,0.25,0.25")


def shop():
    """Users and items, and ratings that have times and features."""
    rng = random.Random(2)
    for name, count in (("user", 600), ("item", 200)):
        rows = ([f"{name}{at}", round(rng.gauss(at % 2, 0.3), 3)] for at in range(count))
        write_table(f"{name}.csv", "id,taste", rows)
    ratings = []
    for time in range(8000):
        user = rng.randrange(600)
        item = rng.randrange(100) * 2 + (user + (rng.random() < 0.3)) % 2
        liked = int(user % 2 == item % 2)
        stars = round(rng.gauss(2 + 2 * liked, 0.3), 2)
        ratings.append([f"user{user}", f"item{item}", time, stars, liked, rng.randrange(9)])
    write_table("ratings.csv", "user,item,time,stars,liked,price", ratings)
    nodes = "".join(
        f'[nodes.{name}]\nfile = "{name}.csv"\nfeatures = {{ taste = "number" }}\n'
        for name in ("user", "item")
    )
    edges = (
        '[[edges]]\nsource = "user"\nrelation = "rates"\ntarget = "item"\nfile = "ratings.csv"\n'
        'columns = ["user", "item"]\n'
    )
    timed = 'time = "time"\nfeatures = { price = "number" }\n'
    for name, keys in (
        ("stars", timed + 'labels = "stars"\nlabel_kind = "value"\n'),
        ("liked", timed + 'labels = "liked"\n'),
        ("shop", ""),
    ):
        Path("shop.toml").write_text(nodes + edges + keys)
        partition("shop.toml", name, *(["--split-by-time", "0.8,0.1,0.1"] if keys else []))


def small_graphs():
    papers()
    shop()


def large_graph():
    """Every node is in a split, so that an evaluation is of the whole graph."""
    splits = ["--train", 0.2, "--valid", 0.1, "--test", 0.7]
    drover("generate", "--nodes", LARGE_NODES, "--degree", 25, *splits, "--npy", "--out", "raw")
    partition("raw", "large", "--undirected")

"""Whole jobs on the GPU, against the same on the CPU."""

import csv
import json
import os
import signal
import sys
import time

from machine import HERE, RANKS, WORK, drover, job_file, results, run, status, train_job

SMALL = {"hidden": 32, "fanout": [5, 5], "batch_size": 200, "epochs": 3, "eval_every": 1}
ENDLESS = SMALL | {"batch_size": 20, "epochs": 10**6, "eval_every": 10**6, "lr": 1e-4}
CACHES = ("off", "64KiB", "auto")
LINKS = {"task": "link-prediction", "batch_size": 2000}

# The graph, and the settings. The GPU caches the features of the graphs that have one node type.
CASES = {
    "sage": ("class", {}),
    "gcn": ("class", {"model": "gcn"}),
    "gat": ("class", {"model": "gat"}),
    "rgcn": ("class", {"model": "rgcn"}),
    "norm": ("class", {"residual": True, "layer_norm": True, "fanout": [3, 3, 3]}),
    "bf16": ("value", {"task": "node-regression", "precision": "bf16", "residual": True}),
    "gat-bf16": ("class", {"model": "gat", "precision": "bf16"}),
    "tf32": ("class", {"precision": "tf32"}),
    "embeddings": ("class", {"embedding_dim": 8}),
    "regression": ("value", {"task": "node-regression"}),
    "multi-label": ("multi-label", {}),
    "links": ("class", LINKS),
    "typed-links": ("shop", {**LINKS, "model": "rgcn", "target": "rates", "metric": "recall@10"}),
    "distmult": ("shop", {**LINKS, "decoder": "distmult", "fanout": [], "embedding_dim": 16}),
    "edge-classes": ("liked", {"task": "edge-classification", "model": "rgcn"}),
    "edge-values": ("stars", {"task": "edge-regression", "temporal": "last"}),
}


def difference(found, expected):
    """The largest relative one in an epoch's loss, and the largest in its metrics."""
    pairs = list(zip(found["epochs"], expected["epochs"], strict=True))
    return (
        max(abs(ours["loss"] / theirs["loss"] - 1) for ours, theirs in pairs),
        max(abs(ours[key] - theirs[key]) for ours, theirs in pairs for key in ("valid", "test")),
    )


def against_cpu(name):
    graph, settings = CASES[name]
    file = train_job(graph, **{**SMALL, **settings})
    drover("launch", file, "--set", "train.device=cpu", "--set", "train.precision=fp32")
    expected = results()
    assert expected["epochs"][-1]["loss"] < expected["epochs"][0]["loss"], "it learns nothing"
    differences = []
    for cache in CACHES if graph in ("class", "value", "multi-label") else ["auto"]:
        drover("launch", file, "--set", f"train.gpu_cache={cache}", "--set", "roles.samplers=2")
        differences.append(difference(results(), expected))
    loss, metric = map(max, zip(*differences, strict=True))
    print(f"the loss is within {loss:.1e} of the CPU's, and the metric within {metric:.1e}")
    assert loss < (0.03 if "precision" in settings else 0.002) and metric < 0.02


def await_steps(count, attempts):
    """Until the last of so many attempts has taken that many steps. Returns the last rank's pid."""
    while True:
        now = status()
        assert now["state"] in ("starting", "running"), f"the job is {now['state']} too soon"
        attempt = now["attempts"][-1] if len(now["attempts"]) == attempts else {}
        if attempt.get("first_step_seconds") is not None:
            trainer = [each for each in now["processes"] if each["role"] == "trainer"][-1]
            if (trainer["step"] or 0) >= (attempt["resumed_step"] or 0) + count:
                return trainer["pid"]
        time.sleep(0.05)


def resume():
    """A SIGKILL and a restart, and then `drover kill` and --resume."""
    file = train_job("class", **ENDLESS, checkpoint_steps=130)
    drover("launch", file, "--detach", "--set", "job.restarts=1")
    os.kill(await_steps(150, attempts=1), signal.SIGKILL)
    await_steps(150, attempts=2)
    drover("kill", "last")
    restarted, stopped = status()["attempts"][1]["resumed_step"], status()["checkpoint"]["step"]

    epochs = f"--set=train.epochs={stopped * RANKS // 100 + 2}"
    drover("launch", file, epochs, "--resume", "last")
    assert status()["attempts"][0]["resumed_step"] == stopped > restarted > 0
    found = results()["epochs"][-1]["loss"]
    drover("launch", file, epochs)
    expected = results()["epochs"][-1]["loss"]
    print(f"went on from steps {restarted} and {stopped}: loss {found:.5f}, for {expected:.5f}")
    assert abs(found / expected - 1) < 0.01


def predict():
    worst = 0.0
    for model in ("sage", "gat"):
        file = train_job("class", **SMALL, model=model)
        drover("launch", file)
        job = status()["job"]
        tables = []
        for device in ("cpu", "cuda"):
            out = f"{model}-{device}"
            drover("predict", file, "--model", job, "--out", out, "--set", f"train.device={device}")
            with open(f"{out}/predictions.csv") as table:
                tables.append(list(csv.DictReader(table)))
        for ours, theirs in zip(*tables, strict=True):
            assert ours["id"] == theirs["id"]
            keys = [f"probability_{number}" for number in range(4)]
            worst = max(worst, *(abs(float(ours[key]) - float(theirs[key])) for key in keys))
    print(f"every probability is within {worst:.1e} of the CPU's")
    assert worst < 1e-4


def loader():
    script = [sys.executable, str(HERE / "pyg_script.py")]
    drover("launch", job_file("class", f"roles.trainers = 1\ncommand.run = {json.dumps(script)}"))
    print("in a job:", status()["result"]["metrics"])
    if RANKS == 1:
        print("alone:", run(*script, WORK / "class").splitlines()[-1])

"""The kit's folders, and running its programs."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BIN = ROOT / "drover/bin"
WORK = ROOT / "work"
REHEARSAL = os.environ.get("DROVER_KIT_REHEARSAL") == "1"


def run(*argv, **options):
    """Returns what the program printed, which also goes to the check's log."""
    words = [str(word) for word in argv]
    print("$", *words, file=sys.stderr, flush=True)
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False, **options)
    print(done.stdout, file=sys.stderr, flush=True)
    assert done.returncode == 0, f"{Path(words[0]).name} {words[1]} gave {done.returncode}"
    return done.stdout


def drover(*argv):
    return run(BIN / "drover", *argv)


def status():
    return json.loads(drover("status", "last", "--json"))


def job_file(graph, text, **train):
    """Writes a job for this machine alone, and returns its name."""
    settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in train.items())
    Path("job.toml").write_text(
        'cluster = { hosts = ["here"], transport = "local", scratch = "scratch" }\n'
        f"graph.path = {json.dumps(str(WORK / graph))}\n{text}\n"
        + (f"[train]\n{settings}" if train else "")
    )
    return "job.toml"


def train_job(graph, **train):
    # Jobs on the small graphs run side by side.
    roles = "roles.trainers = 1\n" + ("" if graph == "large" else "roles.threads = 1")
    return job_file(graph, roles, **{"device": "cuda", **train})


def results():
    """The last job's metrics.json."""
    return json.loads((Path(status()["result"]["output"]) / "metrics.json").read_text())

"""The kit's folders, and running its programs."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
WORK = ROOT / "work"
REHEARSAL = os.environ.get("DROVER_KIT_REHEARSAL") == "1"
# Each rank is a host of its own. Two ranks run from a copy of the installation, whose trainer lets
# them share a GPU where there is only one.
RANKS = int(os.environ.get("DROVER_KIT_RANKS", 1))
FOR_ONE, FOR_TWO = ROOT / "drover", WORK / "for-two"
BIN = (FOR_ONE if RANKS == 1 else FOR_TWO) / "bin"
SHARES_GPU = RANKS > 1 and not (BIN / "sharing-trainer").exists()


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
    if SHARES_GPU:
        # NCCL refuses two ranks on one GPU of one host. Ranks on two hosts talk over sockets.
        text += "\njob.setup = 'export NCCL_HOSTID=$$'"
    Path("job.toml").write_text(
        f'cluster = {{ hosts = ["host[1-{RANKS}]"], transport = "local", scratch = "scratch" }}\n'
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

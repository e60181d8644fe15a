#!/usr/bin/env python3
"""Builds Drover's trainer with this Python's PyTorch, and checks it on the first GPU.

Each check has a process and a time limit of its own. Its result is added to RESULTS/summary.txt as
soon as it ends, and its log is RESULTS/NAME.log.
"""

import argparse
import fnmatch
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import faults
import jobs
import prepare
import speed
from machine import BIN, REHEARSAL, ROOT, WORK, run


@dataclass
class Check:
    work: Callable[[], object]
    seconds: int = 120
    needs: tuple[str, ...] = ("build", "small-graphs")
    alone: bool = False  # It measures, or takes the whole GPU.
    needs_gpu: bool = False
    ranks: int = 1


def parts(*names, tool=()):
    print(run(*tool, BIN / "gpu-checks", *["--cpu"] * REHEARSAL, *names), end="")


# Within one of PyTorch's cached blocks, an overrun would pass for a valid access.
UNCACHED = ("env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1")
SANITIZER = (*UNCACHED, "compute-sanitizer", "--report-api-errors", "no", "--error-exitcode", "1")
BUILT = ("build",)
LARGE = ("build", "large-graph")
PREPARATIONS = {
    "build": Check(prepare.build, 300, ()),
    "small-graphs": Check(prepare.small_graphs, needs=()),
    "large-graph": Check(prepare.large_graph, 200, ()),
}
CHECKS = {
    "sanitizer": Check(
        partial(parts, "kernels", "models", tool=SANITIZER), 200, BUILT, False, True
    ),
    "fault-skipped": Check(faults.skipped_call, 120, needs_gpu=True, ranks=2),
    "loader": Check(jobs.loader),
    "predict": Check(jobs.predict),
    **{
        name: Check(partial(parts, name), needs=BUILT)
        for name in ("kernels", "models", "pipeline", "training")
    },
    **{f"job-{name}": Check(partial(jobs.against_cpu, name)) for name in jobs.CASES},
    "speed-kernels": Check(partial(parts, "timings"), 60, BUILT, True, True),
    "speed-pytorch": Check(speed.baseline, 60, ("large-graph",), True),
    **{
        f"speed-{name}": Check(partial(speed.measure, name), 90, LARGE, True)
        for name in speed.CASES
    },
    "resume": Check(jobs.resume, alone=True),  # A restart waits for the GPU's memory to be free.
    **{
        f"ranks-{name}": Check(partial(jobs.against_cpu, name), ranks=2)
        for name in ("gat", "embeddings", "typed-links")
    },
    "ranks-loader": Check(jobs.loader, ranks=2),
    "ranks-resume": Check(jobs.resume, 90, alone=True, ranks=2),
    "fault-frozen": Check(faults.frozen_rank, 60, ranks=2),
    "fault-index": Check(faults.bad_index, 60, needs_gpu=True, ranks=2),
    "fault-same-gpu": Check(faults.one_gpu_twice, 60, needs_gpu=True, ranks=2),
    "fault-nccl": Check(faults.nccl_refusal, 90, needs_gpu=True, ranks=2),
    "fault-memory": Check(faults.out_of_memory, 60, LARGE, True, True),
}
ALL = PREPARATIONS | CHECKS


def run_check(name, results, rehearse):
    """Runs it in a process and a folder of its own, and returns whether it passed."""
    folder = WORK / "checks" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    environment = os.environ | {
        "DROVER_KIT_REHEARSAL": str(int(rehearse)),
        "DROVER_KIT_RANKS": str(ALL[name].ranks),
        "DROVER_STATE_DIR": str(folder / "state"),
        "PYTHONPATH": str(ROOT / "drover/lib/drover/python"),
        "PYTHONUNBUFFERED": "1",
    }
    # A rehearsal has few cores, and may share them.
    limit = ALL[name].seconds * (20 if rehearse else 1)
    start = time.monotonic()
    with open(results / f"{name}.log", "w") as log:
        process = subprocess.Popen(
            [sys.executable, ROOT / "run", "--within", name],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
        try:
            said = process.communicate(timeout=limit)[0]
            outcome = "passed" if process.returncode == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            said, outcome = process.communicate()[0], "TIMED OUT"
    if outcome != "passed":
        said += "".join((results / f"{name}.log").read_text().splitlines(keepends=True)[-25:])
        # A detached job is in no group of ours.
        kill = [BIN / "drover", "kill", "last"]
        subprocess.run(kill, env=environment, capture_output=True, timeout=60, check=False)
    details = "".join(f"    {line[:300]}\n" for line in said.splitlines())
    report(results, f"{outcome}: {name} ({time.monotonic() - start:.0f} s)\n{details}")
    return outcome == "passed"


def report(results, text):
    print(text, end="", flush=True)
    with open(results / "summary.txt", "a") as summary:
        summary.write(text)


def run_all(names, results, rehearse):
    start = time.monotonic()
    results.mkdir(parents=True, exist_ok=True)
    (results / "summary.txt").write_text("")
    check = partial(run_check, results=results, rehearse=rehearse)
    with ThreadPoolExecutor(len(PREPARATIONS)) as preparing:
        needed = {need for name in names for need in CHECKS[name].needs}
        prepared = {name: preparing.submit(check, name) for name in needed}

        def when_prepared(name):
            return all(prepared[need].result() for need in CHECKS[name].needs) and check(name)

        with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 2, 2)) as pool:
            passed = list(pool.map(when_prepared, [n for n in names if not CHECKS[n].alone]))
    passed += [when_prepared(name) for name in names if CHECKS[name].alone]
    seconds = time.monotonic() - start
    report(results, f"{sum(passed)} of {len(passed)} checks passed, in {seconds:.0f} s\n")
    return all(passed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Checks: " + ", ".join(CHECKS))
    parser.add_argument("names", nargs="*", default=["*"], help="checks, or patterns as 'job-*'")
    parser.add_argument("--results", type=Path, default=ROOT / "results")
    parser.add_argument("--rehearse", action="store_true", help="let the CPU stand in for the GPU")
    parser.add_argument("--within", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.within:
        ALL[options.within].work()
        return 0
    for pattern in options.names:
        if not fnmatch.filter(CHECKS, pattern):
            parser.error(f"no check is named {pattern}")
    names = [
        name
        for name, check in CHECKS.items()
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.names)
        and not (options.rehearse and check.needs_gpu)
    ]
    return 0 if run_all(names, options.results.resolve(), options.rehearse) else 1


if __name__ == "__main__":
    sys.exit(main())

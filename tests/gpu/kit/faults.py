"""Jobs that really fail on the GPU, and the verdicts that they get."""

import json
import os
import signal
import subprocess
import sys

from jobs import ENDLESS, await_steps
from machine import BIN, HERE, job_file, status, train_job


def start(file, *settings):
    """A job that fails at once makes `launch` fail too."""
    argv = [BIN / "drover", "launch", file, "--detach", *(f"--set={each}" for each in settings)]
    subprocess.run(argv, stdout=sys.stderr, check=False)


def expect_verdict(cause, *phrases):
    """Of the last job, once it has ended. Its processes must be gone by then."""
    subprocess.run([BIN / "drover", "wait", "last"], stdout=sys.stderr, check=False)
    now = status()
    verdict = now["verdict"]
    assert now["state"] == "failed", f"the job {now['state']}"
    print(f"{verdict['cause']}: {verdict['summary']}", *verdict["evidence"], sep="\n")
    print("try", verdict["advice"])
    assert verdict["cause"] == cause
    assert all(phrase in json.dumps(verdict) for phrase in phrases)
    assert not any(os.path.exists(f"/proc/{process['pid']}") for process in now["processes"])


def start_script(fault, *settings):
    script = [sys.executable, str(HERE / "failing_script.py"), fault]
    start(job_file("class", f"roles.trainers = 1\ncommand.run = {json.dumps(script)}"), *settings)


def out_of_memory():
    """Another tenant leaves the job 3 GiB of the GPU."""
    import torch

    tenant = torch.empty(torch.cuda.mem_get_info()[0] - (3 << 30), dtype=torch.uint8, device="cuda")
    start(train_job("large", hidden=1024, fanout=[5, 10, 15], batch_size=20_000, epochs=1))
    expect_verdict("device", "out of memory", "train.gpu_cache")
    del tenant


def bad_index():
    start_script("index")
    expect_verdict("device", "trainer-1", "device-side assert")


def skipped_call():
    # PyTorch would wait a minute for a dump of its calls.
    start_script("skipped", "env.TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC=0")
    expect_verdict("stalled", "operation timeout", "never made the same call")


def frozen_rank():
    """The other rank waits for it in NCCL."""
    start(train_job("class", **ENDLESS), "timeouts.stall=15s", "timeouts.paused=off")
    os.kill(await_steps(20, attempts=1), signal.SIGSTOP)
    expect_verdict("stalled", "trainer-1 on host2 held up the job")


def nccl_refusal():
    """NCCL finds no network with any setting, so the launcher climbs its whole ladder."""
    start(train_job("class", **ENDLESS), "env.NCCL_SOCKET_IFNAME==none", "env.NCCL_IB_DISABLE=1")
    expect_verdict("network", "NCCL's all-reduce fails", "failed again with NCCL_P2P_DISABLE=1")


def one_gpu_twice():
    start_script("same-gpu")
    expect_verdict("device", "give each rank a GPU of its own")

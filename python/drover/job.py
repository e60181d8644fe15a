"""A script's part in its job: joining it, progress, checkpoints and results."""

import atexit
import ctypes
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from . import _launcher, _loader, _metrics, _native, _process_group, _results
from ._group import Group
from ._training import Training
from .graph import Graph


class Job:
    """What `drover.init` returns. Alone, it is a job of one process, with no checkpoints."""

    rank: int
    world_size: int
    device: torch.device

    def __init__(self, device: torch.device | str | None) -> None:
        is_alone = _launcher.HANDOVER not in os.environ
        if is_alone and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise _native.DroverError(
                "several ranks need Drover's servers: start them with `drover launch`, from a file "
                "that has a [graph] beside its [command]"
            )
        self.rank = 0 if is_alone else int(os.environ["RANK"])
        self.world_size = 1 if is_alone else int(os.environ["WORLD_SIZE"])
        self._state: dict[str, Any] = {}
        group = Group(self.rank, self.world_size)
        self._launcher = None if is_alone else _launcher.Launcher(group)
        self._settings = self._launcher.settings if self._launcher else {}
        self.device = _process_group.choose_device(device, self._settings.get("gpu"))
        self._graph = self._join(group)
        results = self._settings.get("results_path")
        self._results = _results.Results(Path(results) if results else None, self.rank)
        self._training = Training(self._launcher, group, self.device)
        self._pid = os.getpid()
        atexit.register(self._at_exit)

    @property
    def state(self) -> dict[str, Any]:
        """For a best score, running sums and the like. Checkpoints hold it."""
        return self._state

    @state.setter
    def state(self, values: dict[str, Any]) -> None:
        values = dict(values)
        self._state.clear()
        self._state.update(values)

    def _join(self, group: Group) -> Graph | None:
        if self._launcher is None:
            _process_group.make_default_group(self.device, is_alone=True)
            return None
        self._launcher.show("joining_group")
        with self._launcher.connecting():
            _process_group.make_default_group(self.device, is_alone=False)
            group.connect()
            self._launcher.close_ports()
            self._launcher.show("reducing_probe")
            _process_group.probe(self.device)
        return Graph(self._launcher.await_barrier(), os.environ["DROVER_GRAPH"])

    def restore(self, **objects: Any) -> bool:
        """Names what checkpoints hold, and loads the last one if there is any. Returns whether so.

        It takes anything with `state_dict()`, and `torch.Generator`s. Checkpoints also hold all
        loaders' positions, the global random generators, `job.state`, embeddings, and the results
        so far. All ranks call it, once, before `job.epochs`.
        """
        return self._training.restore(objects, self.state)

    def epochs(self, count: int) -> Iterator[int]:
        """Yields 0 to `count` - 1; after a restart, from the epoch that was interrupted."""
        return self._training.epochs(count)

    def step(self, **values: Any) -> None:
        """Counts a training step. All ranks call it, after `optimizer.step`.

        It updates any `drover.Embedding`, and shows the values on the progress line; their means
        over the epoch go to metrics.json. When a checkpoint is due, that is written before the
        loop's next batch. When the job is told to stop, `SystemExit` is raised after that.
        """
        self._training.step(values)

    def log(self, *, weight: Any = 1.0, **values: Any) -> dict[str, float]:
        """Records each value's mean over the ranks, by `weight`, and returns the means.

        All ranks call it and get the same means, so they can decide by them, as to stop early.
        """
        own = float(_metrics.as_number("weight", weight))
        numbers = {name: float(_metrics.as_number(name, value)) for name, value in values.items()}
        return self._training.log({name: (value * own, own) for name, value in numbers.items()})

    def save(self, **models: Any) -> None:
        """Writes each as NAME.safetensors among the job's results, in place of any earlier one.

        It takes modules, which it unwraps from DDP, tensors, and dicts of tensors. Rank 0 does the
        work, so it must call this, and the others need not.
        """
        for name, model in models.items():
            _results.check_name(name)
            if not self._training.is_replaying:
                self._training.show("saving")
                # By the others' empty pieces, the launcher can tell if rank 0's is missing.
                piece = _results.model_file(name, model) if self.rank == 0 else ()
                self._results.replace(f"{name}.safetensors", piece)
        self._training.show("computing")

    def write(
        self, name: str, ids: torch.Tensor | Sequence[int] | Sequence[str], /, **columns: Any
    ) -> None:
        """Adds rows to the result NAME.parquet, which has those of all ranks and calls.

        Args:
            name: The file's.
            ids: The column `id`: numbers, or the texts of `graph.ids`.
            **columns: A tensor of one or two dimensions, or a list, with a row for each id.
        """
        name = name.removesuffix(".parquet")
        _results.check_name(name)
        if "id" in columns:
            raise ValueError("the column 'id' is the one that has the ids")
        if not self._training.is_replaying:
            self._results.append_rows(name, {"id": ids, **columns})
        self._training.show("computing")

    def finish(self) -> Path | None:
        """Alone, completes the results and returns their directory, as a notebook needs.

        A script need not call it: that happens at its exit. In a job, the launcher does it.
        """
        if self._launcher is not None:
            return None
        reporter = self._training.reporter
        text = json.dumps({"metrics": reporter.final(), "epochs": reporter.history})
        finite = json.loads(text, parse_constant=lambda _: None)
        return self._results.complete(finite)

    def _at_exit(self) -> None:
        if os.getpid() != self._pid:
            return
        has_failed = self._training.is_over or hasattr(sys, "last_value")
        self._training.close()
        _process_group.close_default_group(self.device)
        if self._launcher is None:
            if directory := self.finish():
                what = "what the script had saved is" if has_failed else "the results are"
                print(f"drover: {what} in {directory}", file=sys.stderr)
        elif not has_failed and self._training.is_replaying:
            self._launcher.send(
                "failure",
                message="the script ended before job.epochs reached the restored checkpoint",
                advice="resume with the script as it was, or launch it afresh",
            )
        elif not has_failed:
            self._launcher.finish(self._training.reporter.final() if self.rank == 0 else {})


_job: Job | None = None


def init(device: torch.device | str | None = None) -> Job:
    """Joins the job, and makes PyTorch's default process group. Later calls return the same job.

    Args:
        device: By default this rank's GPU, if PyTorch sees any, and otherwise the CPU.
    """
    global _job
    if _job is None:
        _job = Job(device)
        _loader.host = _job._training
    elif device is not None and torch.device(device).type != _job.device.type:
        raise ValueError(f"the job is on {_job.device} already; call drover.init first")
    return _job


def _may_be(path: str | os.PathLike[str], graph: str | os.PathLike[str]) -> bool:
    if os.path.realpath(path) == os.path.realpath(graph):
        return True
    # From a snapshot of the workspace, "../graphs/shop" leads nowhere.
    relative = os.path.normpath(path)
    tail = "/".join(name for name in relative.split("/") if name != "..")
    leaves_snapshot = relative.startswith("../") and not os.path.exists(path)
    return leaves_snapshot and os.path.normpath(graph).endswith("/" + tail)


def open(path: str | os.PathLike[str] | None = None) -> Graph:
    """Opens a graph that `drover.partition` or `drover partition` has made.

    In a job that is the job's graph, through its servers, and `path` may be left out. Alone, this
    process maps all of the parts.
    """
    if _launcher.HANDOVER in os.environ:
        job = init()
        assert job._graph is not None
        known = [job._graph.path, job._settings["graph_path"]]
        if path is not None and not any(_may_be(path, own) for own in known):
            raise ValueError(
                f"this job serves {job._graph.path}, and the script opens {os.path.abspath(path)}; "
                "set graph.path to that, or call drover.open() with no path"
            )
        return job._graph
    if path is None:
        raise ValueError("outside a job, drover.open needs the graph's path")
    if not os.path.exists(path):
        raise FileNotFoundError(f"there is no graph at {os.fspath(path)}")
    handle = ctypes.c_void_p()
    _native.ask_patiently("graph_open", os.fsencode(path), ctypes.byref(handle))
    return Graph(handle, os.fspath(path))

"""A trainer's link to the launcher of its job."""

import contextlib
import ctypes
import json
import math
import os
import signal
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._group import Group

HANDOVER = "DROVER_HANDOVER"


def _as_json(value: Any) -> Any:
    """JSON has no NaN or infinity, and the launcher reads null as NaN."""
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Launcher:
    """The messages are those of protocol/runtime.hpp."""

    def __init__(self, group: Group) -> None:
        """Returns once all of the job's processes run."""
        if os.environ["DROVER_RELEASE"] != _native.release():
            raise _native.DroverError(
                f"the package at {_native.PACKAGE} is Drover {_native.release()}, and the launcher "
                f"is {os.environ['DROVER_RELEASE']}; keep the PYTHONPATH that the launcher sets, "
                "which has its own package, or install the same version"
            )
        self._group = group
        self._handle = group.job
        path = os.fsencode(os.environ[HANDOVER])
        out = ctypes.byref(self._handle)
        self.settings: dict[str, Any] = json.loads(
            _native.ask_patiently("job_open", path, group.callback, out)
        )
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            _native.call("job_pass_on_termination", self._handle)

    @contextlib.contextmanager
    def connecting(self) -> Iterator[None]:
        """Around the making of process groups, whose ports only the job's hosts may reach."""
        try:
            yield
        except Exception:
            _native.call("job_blame_strangers", self._handle)
            raise

    def close_ports(self) -> None:
        """Once Gloo has connected all ranks. A later group still needs the store's port."""
        if "TORCH_GLOO_LAZY_INIT" not in os.environ:
            _native.call("job_close_ports", self._handle, int(os.environ["MASTER_PORT"]))

    def await_barrier(self) -> ctypes.c_void_p:
        """Returns the graph's handle."""
        graph = ctypes.c_void_p()
        _native.ask_patiently("job_await_barrier", self._handle, ctypes.byref(graph))
        return graph

    def send(self, kind: str, **fields: object) -> None:
        message = json.dumps(_as_json({"type": kind, "attempt": 0, **fields}))
        _native.call("job_send", self._handle, message.encode())

    def requests(self) -> tuple[bool, bool]:
        """Whether a checkpoint has been asked for since the last call, and a stop ever."""
        save, stop = ctypes.c_int(), ctypes.c_int()
        _native.call("job_requests", self._handle, ctypes.byref(save), ctypes.byref(stop))
        return bool(save), bool(stop)

    def show(
        self, activity: str, steps: int = 0, collectives: int = 0, unsaved: bool = False
    ) -> None:
        """Updates the progress page, which counts as progress."""
        _native.call("job_show", self._handle, activity.encode(), steps, collectives, unsaved)

    def save(self, steps: int, epochs: int, state: bytes) -> dict[str, Any]:
        saved: dict[str, Any] = json.loads(
            self._group.through_library(
                lambda: _native.ask("job_save", self._handle, steps, epochs, state, len(state))
            )
        )
        return saved

    def restore(self) -> tuple[list[str], bytes]:
        """The warnings, and the last checkpoint's state, which is empty if there is none."""
        text = self._group.through_library(lambda: _native.ask("job_restore", self._handle))
        warnings, _, state = text.partition(b"\n")
        return json.loads(warnings), state

    def finish(self, logged: Mapping[str, float]) -> None:
        _native.call("job_finish", self._handle, json.dumps(_as_json(logged)).encode())

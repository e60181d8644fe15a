"""What a checkpoint holds, and how a script gets back to where it was.

A script cannot jump into its loop, so a restart runs it from the top. A checkpoint from the middle
of an epoch therefore has two states:

- *the epoch's start*: the generators, the loaders' positions and `job.state`. With these the work
  at the top of the epoch is replayed, and builds what it built before.
- *the moment of the checkpoint*: those again, and the user's objects. They are loaded when the
  script begins the pass that was interrupted, which undoes whatever the replay has changed.
"""

import inspect
import random
import sys
from collections.abc import Mapping
from typing import Any

import torch

from . import _ddp, _loader, _state
from ._group import Group


def _generators(device: torch.device) -> dict[str, Any]:
    states = {"torch": torch.get_rng_state(), "python": random.getstate()}
    if numpy := sys.modules.get("numpy"):
        states["numpy"] = numpy.random.get_state()
    if device.type == "cuda":
        states["cuda"] = torch.cuda.get_rng_state(device)
    return states


def _set_generators(states: Mapping[str, Any], device: torch.device) -> None:
    torch.set_rng_state(states["torch"])
    random.setstate(states["python"])
    if "numpy" in states:
        import numpy

        numpy.random.set_state(states["numpy"])
    if "cuda" in states and device.type == "cuda":
        torch.cuda.set_rng_state(states["cuda"], device)


def _set_loaders(states: list[dict[str, Any]]) -> None:
    """Loaders have no names, so each takes a state with its seeds; the newest takes the newest."""
    for loader in reversed(_loader.live_loaders()):
        for at in reversed(range(len(states))):
            if states[at]["identity"] == loader._identity:
                state = states.pop(at)
                # Only a generator that cycles through the loader would go on with an old pass.
                goes_on = state["is_cycled"] or loader._open_pass() is not None
                loader.load_state_dict(state if goes_on else state | {"position": 0})
                break


def _without_functions(state: Any) -> Any:
    """Some schedulers list their own functions, which they keep when a state lacks them."""
    if type(state) is not dict:
        return state
    return {key: value for key, value in state.items() if not inspect.isroutine(value)}


def _assign(own: dict[Any, Any], saved: Mapping[Any, Any]) -> None:
    """Dicts and lists stay the same objects, since the script may hold them under other names."""
    before = dict(own)
    own.clear()
    for key, value in saved.items():
        kept = before.get(key)
        if isinstance(kept, dict) and isinstance(value, dict):
            _assign(kept, value)
        elif isinstance(kept, list) and isinstance(value, list):
            kept[:] = value
        else:
            kept = value
        own[key] = kept


class Recovery:
    def __init__(
        self, objects: Mapping[str, Any], state: dict[str, Any], device: torch.device
    ) -> None:
        """`state` is `job.state`. Raises if something could not be saved."""
        self._objects = {}
        for name, given in objects.items():
            if not hasattr(given, "load_state_dict") and not isinstance(given, torch.Generator):
                raise TypeError(
                    f"job.restore takes objects with state_dict() and load_state_dict(), and {name}"
                    f" is a {type(given).__name__}; plain values go in job.state"
                )
            if not isinstance(given, _loader.Loader):
                self._objects[name] = _ddp.unwrap(given)
        self.state = state
        self._device = device
        self._epoch_start: dict[str, Any] = {}
        for key, value in (self._object_states() | {"job.state": state}).items():
            _state.Encoder().encode(value, key)

    def _object_states(self) -> dict[str, Any]:
        return {
            name: given.get_state()
            if isinstance(given, torch.Generator)
            else _without_functions(given.state_dict())
            for name, given in self._objects.items()
        }

    def _surroundings(self) -> dict[str, Any]:
        return {
            "generators": _generators(self._device),
            "loaders": [loader.state_dict() for loader in _loader.live_loaders()],
            "state": self.state,
        }

    def begin_epoch(self) -> None:
        # By way of the encoding, which copies tensors that are part of a computation too.
        self._epoch_start = _state.copy(self._surroundings(), "at epoch start")

    def pack(self, progress: Mapping[str, Any], group: Group, mid_epoch: bool) -> bytes:
        """`progress` is the job's own account. Drover's keys have a space, and the user's none."""
        now = self._surroundings()
        own = {"at checkpoint": now, "at epoch start": self._epoch_start if mid_epoch else now}
        return _state.pack(self._object_states() | own | {"job progress": progress}, group)

    def load_objects(self, saved: _state.Packed) -> None:
        names = [key for key in saved.keys if " " not in key]
        if sorted(names) != sorted(self._objects):
            raise ValueError(
                f"the checkpoint has {sorted(names)}, and job.restore names {sorted(self._objects)}"
            )
        for name, given in self._objects.items():
            if isinstance(given, torch.Generator):
                given.set_state(saved[name])
            else:
                given.load_state_dict(saved[name])

    def load_surroundings(self, saved: _state.Packed, when: str, with_state: bool = True) -> None:
        """`when` is "at checkpoint" or "at epoch start"."""
        surroundings = saved[when]
        if saved.has_own:  # A new rank keeps its own, or its dropout would be rank 0's.
            _set_generators(surroundings["generators"], self._device)
        _set_loaders(surroundings["loaders"])
        if with_state:
            _assign(self.state, surroundings["state"])

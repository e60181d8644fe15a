"""The values that a script passes to `job.step` and `job.log`."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

import torch

# By name: a weighted sum, and the sum of the weights.
Sums = Mapping[str, tuple[float, float]]


def as_number(name: str, value: Any) -> float | torch.Tensor:
    """A tensor stays on its device, since reading it would wait for the GPU."""
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        return value.detach().reshape(()).float() if value.is_cuda else float(value.detach())
    if isinstance(value, torch.Tensor | str | bytes) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be one number, not {value!r}")
    return float(value)


def means(all_sums: Iterable[Sums]) -> dict[str, float]:
    """Sums without weight are left out, so that a rank with no examples may pass NaN."""
    totals: dict[str, tuple[float, float]] = {}
    for sums in all_sums:
        for name, (value, weight) in sums.items():
            before = totals.setdefault(name, (0.0, 0.0))
            if weight != 0:
                totals[name] = before[0] + value, before[1] + weight
    return {
        name: value / weight if weight else math.nan for name, (value, weight) in totals.items()
    }


class EpochMetrics:
    """One rank's account of the epoch so far."""

    def __init__(self) -> None:
        self.steps = 0
        self.seeds = 0
        self.waiting_seconds = 0.0
        self.logged: dict[str, float] = {}
        self.step_means: dict[str, float] | None = None
        """Over all ranks; None if there have been steps since they were exchanged."""
        self._sums: dict[str, tuple[Any, float]] = {}
        self._began = time.monotonic()
        self._last_step = self._began

    def count_step(self, values: Mapping[str, Any], seeds: int) -> None:
        for name, value in values.items():
            total, weight = self._sums.get(name, (0.0, 0))
            self._sums[name] = (
                total + as_number(name, value) * max(seeds, 1),
                weight + max(seeds, 1),
            )
        self.steps += 1
        self.seeds += seeds
        self.step_means = None
        self._last_step = time.monotonic()

    def sums(self) -> Sums:
        return {name: (float(total), weight) for name, (total, weight) in self._sums.items()}

    def values(self) -> dict[str, float]:
        steps = means([self.sums()]) if self.step_means is None else self.step_means
        return steps | self.logged

    @property
    def seconds(self) -> float:
        """Up to the last step."""
        return self._last_step - self._began

    def state_dict(self) -> dict[str, Any]:
        counts = [self.steps, self.seeds, self.waiting_seconds, self.seconds]
        return {"counts": counts, "sums": self.sums(), "logged": self.logged}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.steps, self.seeds, self.waiting_seconds, seconds = state["counts"]
        self._sums, self.logged, self.step_means = state["sums"], state["logged"], None
        self._last_step = time.monotonic()
        self._began = self._last_step - seconds

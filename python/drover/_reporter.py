"""Tells of training's progress: to the launcher, or alone to the terminal."""

import sys
import time
from typing import Any

from ._launcher import Launcher
from ._loader import Pass
from ._metrics import EpochMetrics

_SECONDS_APART = 0.25


class Reporter:
    def __init__(self, launcher: Launcher | None, rank: int, ranks: int) -> None:
        self.metrics = EpochMetrics()
        self.epochs_done = 0
        """Over all of the script's loops."""
        self.epochs_planned = 0
        self.logged: dict[str, float] = {}
        """The last value of each name."""
        self.history: list[dict[str, Any]] = []
        """Of each epoch, if there is no launcher to keep it."""
        self._launcher = launcher
        self._speaker = launcher if rank == 0 else None
        self._ranks = ranks
        self._next_step_at = 0.0

    def warn(self, text: str) -> None:
        if self._speaker:
            self._speaker.send("warning", text=text)

    def step(self, training: Pass[Any] | None) -> None:
        if self._speaker is None or time.monotonic() < self._next_step_at:
            return
        self._next_step_at = time.monotonic() + _SECONDS_APART
        self._speaker.send(
            "step",
            epoch=self.epochs_done + 1,
            epochs=self.epochs_planned,
            step=training.position if training else self.metrics.steps,
            steps=len(training) if training else 0,
            samples_per_second=self._rate(),
            logged=self.logged | self.metrics.values(),
        )

    def epoch(self) -> None:
        self.epochs_done += 1
        values, seconds = self.metrics.values(), self.metrics.seconds
        self.logged |= values
        if self._launcher is None:
            self.history.append(values | {"epoch": self.epochs_done, "seconds": seconds})
            shown = "".join(f"  {name} {value:.4g}" for name, value in values.items())
            print(f"epoch {self.epochs_done}/{self.epochs_planned}{shown}", file=sys.stderr)
        elif self._speaker:
            waiting = min(self.metrics.waiting_seconds, seconds)
            self._speaker.send(
                "epoch",
                epoch=self.epochs_done,
                seconds=seconds,
                samples_per_second=self._rate(),
                costs={"waiting_seconds": waiting, "compute_seconds": seconds - waiting},
                logged=values,
            )
        self.metrics = EpochMetrics()

    def final(self) -> dict[str, float]:
        return self.logged | self.metrics.values()

    def _rate(self) -> float:
        seconds = self.metrics.seconds
        return self.metrics.seeds * self._ranks / seconds if seconds > 0 else 0

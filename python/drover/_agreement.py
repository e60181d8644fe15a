"""How the ranks keep in step, and agree on when to save and to stop."""

import enum
import time
from collections.abc import Callable

import torch

from ._group import Group
from ._launcher import Launcher
from ._native import DroverError


class Reason(enum.IntFlag):
    """Why a checkpoint is to be written."""

    NONE = 0
    DUE = 1
    ASKED = 2
    STOP = 4


class Call(enum.IntEnum):
    """The calls that all ranks make together."""

    STEP = 0
    LOG = 1
    EPOCH_END = 2
    CHECKPOINT = 3


_DOING = ("calls job.step", "calls job.log", "ends an epoch", "takes its next batch")


class Agreement:
    def __init__(self, group: Group, launcher: Launcher | None) -> None:
        self.reasons = Reason.NONE
        """Those that all ranks know of."""
        self.exchanges = 0
        self.passes = 0
        """Begun over loaders that divide their seeds."""
        self._group = group
        self._launcher = launcher
        self._pending: Callable[[], torch.Tensor] | None = None
        self._asked = False
        self._due_at = 0.0
        self.note_saved()

    def note_saved(self) -> None:
        self.reasons = Reason.NONE
        interval = self._launcher.settings["checkpoint_ms"] if self._launcher else None
        self._due_at = float("inf") if interval is None else time.monotonic() + interval / 1000

    def is_told_to_stop(self) -> bool:
        """Whether this rank has heard of a stop. The others may not have yet."""
        save, stop = self._launcher.requests() if self._launcher else (False, False)
        self._asked |= save
        return stop

    def exchange(self, call: Call, wait: bool) -> None:
        """Unless it waits, the answer comes at the next call, and no rank holds up another."""
        self.settle()
        own = Reason.STOP if self.is_told_to_stop() else Reason.NONE
        if self._asked:
            own |= Reason.ASKED
        if self._group.rank == 0 and time.monotonic() >= self._due_at:
            own |= Reason.DUE
            self._due_at = float("inf")
        self._asked = False
        self.exchanges += 1
        self._pending = self._group.start_gather(torch.tensor([call, own, self.passes]))
        if wait:
            self.settle()

    def settle(self) -> None:
        pending, self._pending = self._pending, None
        said = pending().tolist() if pending else []
        for rank, (call, reasons, passes) in enumerate(said):
            if call != said[0][0]:
                raise DroverError(
                    f"rank 0 {_DOING[said[0][0]]} where rank {rank} {_DOING[call]}. All ranks must "
                    "take the same steps and call job.log together; to evaluate on one rank, give "
                    "its loader shard=False, and have the others log with weight=0"
                )
            if passes != said[0][2]:
                raise DroverError(
                    f"rank 0 has iterated loaders {said[0][2]} times, and rank {rank} {passes}. A "
                    "loader divides its seeds among the ranks, so all must iterate it, unless it "
                    "has shard=False"
                )
            self.reasons |= Reason(reasons)

"""The course of one rank's training: its epochs, steps and checkpoints, and a restart's way back.

_recovery.py explains how a restart replays the top of an epoch.
"""

import contextlib
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import torch

from . import _ddp, _metrics, _native, _state
from ._agreement import Agreement, Call, Reason
from ._epoch import Epoch
from ._group import Group
from ._launcher import Launcher
from ._loader import Pass
from ._recovery import Recovery
from ._reporter import Reporter
from .embedding import Embedding

_STOPPED = 130  # The launcher's own exit code for a job that was stopped.


def _caller() -> str:
    """The innermost place in the script, or in a library other than this one."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith(f"{_native.PACKAGE}/"):
            return f"{Path(frame.f_code.co_filename).name}:{line}"
    return ""


class Training:
    def __init__(self, launcher: Launcher | None, group: Group, device: torch.device) -> None:
        self.rank, self.world_size, self.device = group.rank, group.size, device
        self.group = group
        self.reporter = Reporter(launcher, group.rank, group.size)
        self.is_over = False
        self.scaler: torch.amp.GradScaler | None = None
        self._launcher = launcher
        self._settings = launcher.settings if launcher else {}
        self.samplers: int = self._settings.get("samplers", 0)
        self._agreement = Agreement(group, launcher)
        self._tables: list[Embedding] = []
        self._steps = 0
        self._loops = 0
        self._epoch: Epoch | None = None
        self._number = 0  # Of the epoch that a restart would yield first.
        self._asked_at = 0.0
        self._recovery: Recovery | None = None
        self._saved: _state.Packed | None = None  # Until the script is back where that was made.
        # The passes that the checkpoint interrupted, which the script has yet to begin again.
        self._interrupted: list[dict[str, Any]] = []
        self.show("computing")

    @property
    def is_replaying(self) -> bool:
        """Whether the script is doing again what it did before the checkpoint."""
        return self._saved is not None

    def show(self, activity: str, entering: int = 0) -> None:
        if self._launcher is not None:
            unsaved = self._recovery is not None and self._epoch is not None
            self._launcher.show(
                activity, self._steps, self._agreement.exchanges + entering, unsaved
            )

    def close(self) -> None:
        self.is_over = True
        with contextlib.suppress(RuntimeError):  # Another rank has failed, and that is the verdict.
            self._agreement.settle()
        self.group.close()

    def add_table(self, table: Embedding) -> None:
        if self._recovery is not None and self._launcher is not None:
            raise _native.DroverError("create every drover.Embedding before job.restore")
        self._tables.append(table)

    # The script's calls.

    def restore(self, objects: Mapping[str, Any], state: dict[str, Any]) -> bool:
        # Alone, a notebook's cell may run again.
        if self._launcher and (self._recovery is not None or self._loops > 0 or self._steps > 0):
            raise _native.DroverError("call job.restore once, before job.epochs and job.step")
        self._recovery = Recovery(objects, state, self.device)
        scalers = [each for each in objects.values() if isinstance(each, torch.amp.GradScaler)]
        if self._tables and len(scalers) > 1:
            raise _native.DroverError("with a drover.Embedding, scale all losses by one GradScaler")
        self.scaler = scalers[0] if scalers else None
        if self._launcher is None:
            return False
        warnings, contents = self._launcher.restore()
        if contents:
            self._saved = _state.Packed(contents, self.rank)
            self._load_progress(self._saved["job progress"])
            self._recovery.load_objects(self._saved)
            self._recovery.load_surroundings(self._saved, "at epoch start")
        if contents and self.rank == 0:
            done = self.reporter.epochs_done
            self._launcher.send("restored", step=self._steps, epochs=done, warnings=warnings)
        self.show("computing")
        return bool(contents)

    def epochs(self, count: int) -> Iterator[int]:
        if self._epoch is not None:
            raise _native.DroverError("job.epochs cannot be nested")
        self._loops += 1
        first = self._find_first_epoch()
        if first is None:
            return
        self.reporter.epochs_planned = self.reporter.epochs_done + count - first
        for number in range(first, count):
            self._epoch, self._number = Epoch(), number
            self.reporter.metrics = _metrics.EpochMetrics()
            if self._recovery is not None and self._launcher is not None:
                self._recovery.begin_epoch()
            self.show("computing")
            try:
                yield number
            except GeneratorExit:
                # The script has left the loop, perhaps by an exception and on this rank alone.
                self._epoch = None
                if self.is_replaying:
                    self._give_up_replay()
                elif not self.is_over:
                    self.reporter.epoch()
                    self.show("computing")
                raise
            self._end_epoch(is_last=number == count - 1)
        self._saved, self._interrupted = None, []

    def step(self, values: Mapping[str, Any]) -> None:
        if self._epoch is None and self._recovery is not None:
            raise _native.DroverError(
                "with job.restore, steps must be inside `for epoch in job.epochs(n)`, which is how "
                "a restart finds its place"
            )
        if self._steps == 0 and self._loops == 0:
            self._warn_if_afresh()
        seeds = self._epoch.count_step() if self._epoch else 0
        if self.is_replaying:
            for table in self._tables:
                table._gradients.clear()
            return self.show("computing")
        self._interrupted = []
        self.reporter.metrics.count_step(values, seeds)
        self._steps += 1
        for table in self._tables:
            table._push()
        self._exchange(Call.STEP, wait=bool(self._tables))
        every = self._settings.get("checkpoint_steps")
        if every and self._steps % every == 0:
            self._agreement.reasons |= Reason.DUE
        self.reporter.step(next(iter(self._epoch.training if self._epoch else []), None))
        if self._recovery is None and Reason.STOP in self._agreement.reasons:
            self._stop_unsaved()

    def log(self, sums: _metrics.Sums) -> dict[str, float]:
        self._exchange(Call.LOG, wait=True)
        means = self._gather_means(sums)
        self.reporter.metrics.logged |= means
        self.reporter.logged |= means
        return means

    # The loaders' calls.

    def begin_pass(self, begun: Pass[Any]) -> None:
        for table in self._tables:
            table._check_stepped()
        if self._launcher is not None and begun.loader._ranks > 1:
            seeds = begun.loader._identity + begun.loader._layout
            self._launcher.send("pass", seeds=seeds, where=_caller())
            self._agreement.passes += 1
        if self._epoch is None:
            return
        next_up = self._interrupted[0] if self._interrupted else None
        if next_up and not self.is_replaying and next_up["identity"] == begun.loader._identity:
            return self._continue_pass(begun, self._epoch)
        ordinal = self._epoch.count_pass(begun)
        if next_up and self.is_replaying and next_up["ordinal"] == ordinal:
            self._resume(begun, self._epoch)

    def before_batch(self, asking: Pass[Any]) -> None:
        if self._epoch is None or self._recovery is None or self.is_replaying:
            if self._agreement.is_told_to_stop():
                self._stop_unsaved()
        elif self._agreement.reasons and self._epoch.is_at_top_of_loop(asking):
            self._exchange(Call.CHECKPOINT, wait=True)
            self._checkpoint(self._epoch)
        self._asked_at = time.monotonic()

    def after_batch(self, giving: Pass[Any], seeds: int) -> None:
        if self._epoch is None:
            return
        self._epoch.count_batch(giving, seeds)
        if giving in self._epoch.training:
            self.reporter.metrics.waiting_seconds += time.monotonic() - self._asked_at

    # Keeping in step.

    def _exchange(self, call: Call, wait: bool) -> None:
        self.show("exchanging_progress")
        self._agreement.settle()
        self.show("exchanging_progress", entering=1)
        self._agreement.exchange(call, wait)
        self.show("computing")

    def _gather_means(self, sums: _metrics.Sums) -> dict[str, float]:
        """Exchanges the steps' values too, since the script may leave its loop next."""
        metrics = self.reporter.metrics
        said = self.group.gather([sums, metrics.sums()])
        metrics.step_means = _metrics.means(steps for _, steps in said)
        return _metrics.means(own for own, _ in said)

    def _end_epoch(self, is_last: bool) -> None:
        if self.is_replaying:
            raise _native.DroverError(
                "the script did not iterate the loader in which its checkpoint was written; resume "
                "with the script as it was, or launch it afresh"
            )
        self._exchange(Call.EPOCH_END, wait=True)
        self._gather_means({})
        self.reporter.epoch()
        self._number += 1
        if is_last and any(map(self._settings.get, ("checkpoint_ms", "checkpoint_steps"))):
            self._agreement.reasons |= Reason.DUE
        if self._recovery is not None and self._agreement.reasons:
            self._checkpoint(None)
        self._epoch = None
        self.show("computing")
        if Reason.STOP in self._agreement.reasons:
            self._stop_unsaved()

    # Checkpoints and restarts.

    def _checkpoint(self, epoch: Epoch | None) -> None:
        """`epoch` is None at the end of one."""
        assert self._launcher is not None and self._recovery is not None
        self.show("checkpointing")
        progress = {
            "steps": self._steps,
            "epochs done": self.reporter.epochs_done,
            "loop": self._loops,
            "epoch": self._number,
            "passes begun": epoch.begun if epoch else 0,
            "interrupted": [
                each.loader.state_dict()
                | {
                    "ordinal": epoch.ordinals[each],
                    "number": each.number,
                    "position": each.position,
                }
                for each in epoch.training
            ]
            if epoch
            else [],
            "metrics": self.reporter.metrics.state_dict(),
            "logged": self.reporter.logged,
            "tables": [(table._steps, table._updates, table.lr) for table in self._tables],
        }
        state = self._recovery.pack(progress, self.group, mid_epoch=epoch is not None)
        saved = self._launcher.save(self._steps, self.reporter.epochs_done, state)
        reasons = self._agreement.reasons
        saved |= {"asked": Reason.ASKED in reasons, "stopping": Reason.STOP in reasons}
        if self.rank == 0 or saved["stopping"]:
            self._launcher.send("saved", **saved)
        self._agreement.note_saved()
        if saved["stopping"]:
            self._stop()
        self.show("computing")

    def _load_progress(self, progress: dict[str, Any]) -> None:
        self._steps = progress["steps"]
        self.reporter.epochs_done, self.reporter.logged = (
            progress["epochs done"],
            progress["logged"],
        )
        for table, (steps, updates, lr) in zip(self._tables, progress["tables"], strict=False):
            table._steps, table._updates, table.lr = steps, updates, lr
            table._gradients.clear()

    def _find_first_epoch(self) -> int | None:
        """None for a loop that was over when the checkpoint was written."""
        if self._loops == 1:
            self._warn_if_afresh()
        if self._recovery is not None and self.world_size > 2:
            _ddp.make_repeatable()
        if self._saved is None or self._recovery is None:
            return 0
        progress = self._saved["job progress"]
        if self._loops < progress["loop"]:
            return None
        # Again, since the work before the loop has run again, such as reset_parameters().
        self._recovery.load_objects(self._saved)
        self._recovery.load_surroundings(self._saved, "at epoch start")
        self._load_progress(progress)
        self._interrupted = progress["interrupted"]
        if not self._interrupted:
            self._saved = None
        return int(progress["epoch"])

    def _resume(self, begun: Pass[Any], epoch: Epoch) -> None:
        assert self._saved is not None and self._recovery is not None
        saved, self._saved = self._saved, None
        progress = saved["job progress"]
        goes_on = begun.loader._has_same_batches(self._interrupted[0])
        self._recovery.load_objects(saved)
        # If the epoch begins again, so do the running sums in job.state.
        self._recovery.load_surroundings(saved, "at checkpoint", with_state=goes_on)
        self._load_progress(progress)
        self._continue_pass(begun, epoch)
        epoch.begun = progress["passes begun"]
        if goes_on:
            return self.reporter.metrics.load_state_dict(progress["metrics"])
        self.reporter.warn(
            f"epoch {self.reporter.epochs_done + 1} begins again with the saved weights, since its "
            "seeds were cut into other batches, or for another number of trainers"
        )

    def _continue_pass(self, begun: Pass[Any], epoch: Epoch) -> None:
        was, loader = self._interrupted.pop(0), begun.loader
        epoch.ordinals[begun], loader._passes = was["ordinal"], was["passes"]
        begun._seek(was["number"], was["position"] if loader._has_same_batches(was) else 0)

    def _give_up_replay(self) -> None:
        """The script has left its loop at the top of the interrupted epoch."""
        assert self._saved is not None and self._recovery is not None
        self._recovery.load_objects(self._saved)
        self._saved, self._interrupted = None, []

    def _warn_if_afresh(self) -> None:
        if self._recovery is None and self._settings.get("is_restart"):
            self.reporter.warn("the script does not call job.restore, so training begins afresh")

    def _stop_unsaved(self) -> NoReturn:
        assert self._launcher is not None
        why = "does not call job.restore" if self._recovery is None else "is outside job.epochs"
        why = "has taken no step since its last" if self.is_replaying else why
        self._launcher.send("saved", step=self._steps, failure=f"the script {why}", stopping=True)
        self._stop()

    def _stop(self) -> NoReturn:
        self.is_over, self._epoch = True, None
        self.show("finished")
        raise SystemExit(_STOPPED)

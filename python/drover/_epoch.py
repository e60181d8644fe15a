"""Where in an epoch a checkpoint can be."""

import weakref
from typing import Any

from ._loader import Pass


class Epoch:
    """The passes of the current epoch, which say where in it a checkpoint can be."""

    def __init__(self) -> None:
        self.passes: weakref.WeakKeyDictionary[Pass[Any], int] = weakref.WeakKeyDictionary()
        """Each with the number of those that were begun before it."""
        self.begun = 0
        self.feeding: weakref.WeakKeyDictionary[Pass[Any], int] = weakref.WeakKeyDictionary()
        """Those that have given batches since the last step, each with the seeds of them."""
        self.training: weakref.WeakSet[Pass[Any]] = weakref.WeakSet()
        """Those that fed the last step."""
        self.can_resume = True

    def count_step(self) -> int:
        """Returns the step's seeds."""
        fed = {each: seeds for each, seeds in self.feeding.items() if not each.is_over}
        self.feeding.clear()
        self.training = weakref.WeakSet(fed)
        # A restart could not tell how many batches this epoch has had of a pass that began earlier.
        self.can_resume &= all(each in self.passes for each in fed)
        return sum(fed.values())

    def resume_point(self, asking: Pass[Any]) -> int | None:
        """The pass at whose start a restart would load a checkpoint of now, if any."""
        training = list(self.training)
        if not self.can_resume or asking not in training or self.feeding:
            return None
        if any(each.position >= len(each) for each in training):
            return None
        return min(self.passes[each] for each in training)

"""Where in an epoch a checkpoint can be.

Only at the top of the training loop's body, as in `for batch in loader`, does a loader's position
say all that has been done. A loop that is not plainly of that kind gets its checkpoints at the
epoch's end. Every rank must come to the same answer.
"""

import threading
import weakref
from typing import Any

from ._loader import Pass


class Epoch:
    def __init__(self) -> None:
        self.begun = 0
        """How many passes."""
        self.ordinals: weakref.WeakKeyDictionary[Pass[Any], int] = weakref.WeakKeyDictionary()
        """For each of them, how many were begun before it."""
        self._given: weakref.WeakKeyDictionary[Pass[Any], list[int]] = weakref.WeakKeyDictionary()
        """The sizes of the batches that each pass has given since the last step."""
        self._training: weakref.WeakKeyDictionary[Pass[Any], int] = weakref.WeakKeyDictionary()
        """The passes that the loop is over, each with the batches that it gave the first step."""
        self._is_steady = False
        self._has_old_pass = False
        self._thread = threading.get_ident()

    @property
    def training(self) -> list[Pass[Any]]:
        return sorted(self._training, key=self.ordinals.__getitem__)

    def count_pass(self, begun: Pass[Any]) -> int:
        self.ordinals[begun] = self.begun
        self.begun += 1
        return self.ordinals[begun]

    def count_batch(self, giving: Pass[Any], seeds: int) -> None:
        self._given.setdefault(giving, []).append(seeds)

    def _open_givers(self) -> dict[Pass[Any], list[int]]:
        """Beside passes that all ranks share, those of one rank do not count."""
        givers = {each: sizes for each, sizes in self._given.items() if not each.is_over}
        is_shared = any(each.loader._ranks > 1 for each in (*givers, *self._training))
        return {each: v for each, v in givers.items() if each.loader._ranks > 1 or not is_shared}

    def count_step(self) -> int:
        """Returns the step's seeds."""
        givers = self._open_givers()
        self._given.clear()
        batches = {each: len(sizes) for each, sizes in givers.items() if each in self.ordinals}
        # A restart could not tell how many batches this epoch has had of a pass that began earlier.
        self._has_old_pass |= bool(givers) and not batches
        if any(each in batches for each in self._training):
            # A wrapper that reads ahead takes more batches for its first step than for the others.
            self._is_steady = all(batches.get(each) == n for each, n in self._training.items())
        else:
            self._training, self._is_steady = weakref.WeakKeyDictionary(batches), False
        return max(map(sum, givers.values()), default=0)

    def is_at_top_of_loop(self, asking: Pass[Any]) -> bool:
        """Whether a restart could go on from here, and would have a batch to go on with."""
        return (
            self._is_steady
            and not self._has_old_pass
            and asking in self._training
            and threading.get_ident() == self._thread
            and not self._open_givers()
            and all(each.position < len(each) for each in self._training)
        )

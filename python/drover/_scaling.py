"""Loss scaling for embeddings. A GradScaler unscales only what an optimizer of PyTorch's holds."""

import gc

from torch.amp import GradScaler

from . import _native


def _has_scaled(scaler: GradScaler) -> bool:
    return getattr(scaler, "_scale", None) is not None


def scale_of(scaler: GradScaler | None) -> float:
    """What the losses were multiplied by."""
    return scaler.get_scale() if scaler is not None and _has_scaled(scaler) else 1.0


def _is_another_in_use(known: GradScaler | None) -> bool:
    # isinstance would ask each object for its class, which runs the code of lazy proxies.
    return any(
        issubclass(type(each), GradScaler) and each is not known and _has_scaled(each)
        for each in gc.get_objects()
    )


class ScalerGuard:
    """Refuses gradients that a scaler has scaled without Drover's knowledge.

    A gradient does not tell whether it was scaled, so this searches the heap for a scaler. That is
    too slow for every step. It is done for the first gradient, and whenever the norm has doubled
    since the last search: a scaler that starts late multiplies it by 65536 by default.
    """

    def __init__(self) -> None:
        self._norm_at_search = 0.0

    def check(self, norm: float, known: GradScaler | None) -> None:
        if norm <= 2 * self._norm_at_search:
            return
        if _is_another_in_use(known):
            gc.collect()  # It may be garbage.
            if _is_another_in_use(known):
                raise _native.DroverError(
                    "pass your GradScaler to job.restore, so that the gradients of a "
                    "drover.Embedding are unscaled too; if it does not scale their loss, delete "
                    "it before this step"
                )
        self._norm_at_search = norm

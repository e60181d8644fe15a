"""Loss scaling for embeddings. A GradScaler unscales only what an optimizer of PyTorch's holds."""

import gc

from torch.amp import GradScaler

from . import _native


def _has_scaled(scaler: GradScaler) -> bool:
    return getattr(scaler, "_scale", None) is not None


def scale_of(scaler: GradScaler | None) -> float:
    """What the losses were multiplied by."""
    return scaler.get_scale() if scaler is not None and _has_scaled(scaler) else 1.0


def _is_any_in_use() -> bool:
    # isinstance would ask each object for its class, which runs the code of lazy proxies.
    return any(
        issubclass(type(each), GradScaler) and _has_scaled(each) for each in gc.get_objects()
    )


def refuse_unknown_scalers() -> None:
    """A gradient does not tell whether it was scaled, so this looks for a scaler itself."""
    if not _is_any_in_use():
        return
    gc.collect()
    if _is_any_in_use():
        raise _native.DroverError(
            "pass your GradScaler to job.restore, so that the gradients of a drover.Embedding are "
            "unscaled too; if it does not scale their loss, delete it before this step"
        )

"""A learned row for each node, kept by the servers that hold the nodes."""

import ctypes
import math
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from . import _native, _safetensors, _scaling
from .graph import Graph, Ids, as_ids

UPDATES = "updates"
"""The one key of its state_dict, by which a stale state is told."""
_OPTIMIZERS = ("adam", "adagrad")


class _Lookup(torch.autograd.Function):
    """`anchor` stands for the rows in autograd. Their gradient is kept for the next step."""

    @staticmethod
    def forward(
        context: Any, anchor: torch.Tensor, table: "Embedding", ids: torch.Tensor, to: torch.device
    ) -> torch.Tensor:
        context.table, context.ids = table, ids
        return table._pull(ids).to(to)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        rows = gradient.detach().to("cpu", torch.float32, copy=True)
        if (scale := _scaling.scale_of(context.table._training.scaler)) != 1:
            rows /= scale
        context.table._gradients.append((context.ids.flatten(), rows.reshape(-1, rows.size(-1))))
        return torch.zeros_like(context.table.anchor), None, None, None


class Embedding(torch.nn.Module):
    """A table with a row for each node of one type, which may be larger than any host's memory.

    It has its own optimizer, which `job.step` runs on the mean of the ranks' gradients. Its one
    parameter is a zero that stands for the rows, so `requires_grad_(False)` freezes them. All ranks
    create their tables in the same order, before `job.restore`. Its gradients are unscaled by the
    `GradScaler` that `job.restore` is given.

    `state_dict()` does not have the rows. Checkpoints do, with the optimizer's state. `job.save`
    writes them, and `load_state_dict`, on all ranks together, takes what that has written.

    Args:
        graph: From `drover.open`.
        dim: The width of a row.
        node_type: Needed in a graph that has several.
        lr: The learning rate, which may be changed between steps as `embedding.lr`.
        optimizer: "adam", which is `torch.optim.SparseAdam`; or "adagrad", which keeps one sum for
            each row and so needs a third of the memory.
        seed: For the first values. By default it is drawn from rank 0's PyTorch generator.
    """

    def __init__(
        self,
        graph: Graph,
        dim: int,
        node_type: str | None = None,
        *,
        lr: float = 0.01,
        optimizer: str = "adam",
        seed: int | None = None,
    ) -> None:
        from .job import init

        super().__init__()
        if not isinstance(dim, int) or not 1 <= dim <= 65536:
            raise ValueError(f"dim must be from 1 to 65536, not {dim!r}")
        if optimizer not in _OPTIMIZERS:
            raise ValueError(f"optimizer must be one of {_OPTIMIZERS}, not {optimizer!r}")
        self.embedding_dim = dim
        self.lr = lr
        self.anchor = torch.nn.Parameter(torch.zeros(1))
        self._graph = graph
        self._nodes = graph._type(node_type)
        self.num_embeddings = self._nodes.num_nodes
        self._gradients: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._steps = 0
        self._updates = 0  # The steps that have had gradients.
        self._scaler_guard = _scaling.ScalerGuard()

        self._training = training = init()._training
        self._group = group = training.group
        training.add_table(self)
        seed = int(torch.randint(2**62, ())) if seed is None else seed
        self._table, on_disk = ctypes.c_uint32(), ctypes.c_int()
        wanted = self._nodes._number, dim, _OPTIMIZERS.index(optimizer), seed
        out = ctypes.byref(self._table), ctypes.byref(on_disk)
        group.through_library(
            lambda: _native.ask_patiently("table_create", graph._handle, *wanted, *out)
        )
        if on_disk:
            warnings.warn(
                "this host's share of the embeddings would take more than half of its free "
                "memory, so it is kept in a file, which is slower",
                stacklevel=2,
            )

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}"

    def forward(self, n_id: Ids) -> torch.Tensor:
        """The nodes' rows, on the device of `n_id`."""
        device = n_id.device if isinstance(n_id, torch.Tensor) else torch.device("cpu")
        rows: torch.Tensor = _Lookup.apply(self.anchor, self, as_ids(n_id).clone(), device)  # type: ignore[no-untyped-call]
        return rows

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("a drover.Embedding cannot be copied or pickled; job.save writes its rows")

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[prefix + UPDATES] = torch.tensor(self._updates)

    def _load_from_state_dict(self, state: Any, prefix: str, *arguments: Any) -> None:
        _, _, missing, _, errors = arguments
        if prefix + "weight" in state:
            self._assign(state[prefix + "weight"], state.get(prefix + "n_id"))
        elif prefix + UPDATES not in state:
            missing.append(prefix + "weight")
        elif state[prefix + UPDATES] != self._updates:
            errors.append(
                f"the rows of {prefix[:-1] or 'the drover.Embedding'} have changed since this "
                "state was taken, and it does not have them; keep a best model with job.save"
            )

    def _assign(self, weight: torch.Tensor, n_id: torch.Tensor | None) -> None:
        ids = torch.arange(len(weight)) if n_id is None else as_ids(n_id)
        if weight.shape != (self.num_embeddings, self.embedding_dim) or len(ids) != len(weight):
            raise ValueError(f"the weight has the shape {list(weight.shape)}, for {self}")
        rows = _safetensors.plain(weight.float())
        self._group.gather(None)  # No rank may be reading meanwhile.
        _native.ask_patiently("table_assign", self._graph._handle, self._table, ids, len(ids), rows)
        self._group.gather(None)

    def _check_stepped(self) -> None:
        if len(self._gradients) > 1 and self._steps == 0:
            raise _native.DroverError("a drover.Embedding learns only if the loop calls job.step()")

    def _pull(self, ids: torch.Tensor) -> torch.Tensor:
        rows = torch.empty((*ids.shape, self.embedding_dim), dtype=torch.float32)
        _native.ask_patiently(
            "table_pull", self._graph._handle, self._table, ids, ids.numel(), rows
        )
        return rows

    def _push(self) -> None:
        """Once all ranks have returned from this, the step's update is in the rows."""
        taken, self._gradients = self._gradients, []
        norms = [float(torch.linalg.vector_norm(rows)) for _, rows in taken]
        largest = max(filter(math.isfinite, norms), default=0.0)
        self._scaler_guard.check(largest, self._training.scaler)
        self._updates += bool(taken)
        # A gradient that overflows or has a NaN would spoil its rows for good.
        taken = [each for each, norm in zip(taken, norms, strict=True) if math.isfinite(norm)]
        taken = taken or [(torch.empty(0, dtype=torch.int64), torch.empty(0, dtype=torch.float32))]
        ids, rows = (
            torch.cat(some) if len(some) > 1 else some[0] for some in zip(*taken, strict=True)
        )
        rows = rows.div_(self._group.size).contiguous()
        self._steps += 1
        _native.ask_patiently(
            "table_push",
            self._graph._handle,
            self._table,
            self._steps,
            self.lr,
            ids,
            len(ids),
            rows,
        )

    def _entries(self) -> dict[str, _safetensors.Entry]:
        """The rows in order of number; and the numbers too, if they have gaps."""
        self._check_stepped()
        numbers = self._graph.nodes(None, self._nodes.name)

        def pieces() -> Iterator[torch.Tensor]:
            yield from map(self._pull, numbers.split(2**22 // self.embedding_dim))

        shape = len(numbers), self.embedding_dim
        entries = {"weight": _safetensors.Entry(torch.float32, shape, pieces())}
        if len(numbers) > 0 and numbers[-1] != len(numbers) - 1:
            entries["n_id"] = _safetensors.Entry.of(numbers)
        return entries

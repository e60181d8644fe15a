"""A learned row for each node, kept by the servers that hold the nodes."""

import ctypes
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from . import _native, _safetensors
from .graph import Graph, Ids, as_ids

_OPTIMIZERS = ("adam", "adagrad")


class _Lookup(torch.autograd.Function):
    """`anchor` only makes autograd call backward, which keeps the gradient for the next step."""

    @staticmethod
    def forward(
        context: Any, anchor: torch.Tensor, table: "Embedding", ids: torch.Tensor, to: torch.device
    ) -> torch.Tensor:
        context.table, context.ids = table, ids
        return table._pull(ids).to(to)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[None, None, None, None]:
        rows = gradient.detach().to("cpu", torch.float32, copy=True)
        context.table._gradients.append((context.ids.flatten(), rows.reshape(-1, rows.size(-1))))
        return None, None, None, None


class Embedding(torch.nn.Module):
    """A table with a row for each node of one type, which may be larger than any host's memory.

    It has no parameters and its own optimizer, which `job.step` runs on the mean of the ranks'
    gradients. Checkpoints hold the rows and the optimizer's state, and `job.save` writes the rows.
    All ranks create their tables in the same order, before `job.restore`.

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
        self._graph = graph
        self._nodes = graph._type(node_type)
        self.num_embeddings = self._nodes.num_nodes
        self._gradients: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._steps = 0

        training = init()._training
        self._group = group = training.group
        training.add_table(self)
        seed = int(torch.randint(2**62, ())) if seed is None else seed
        self._table, on_disk = ctypes.c_uint32(), ctypes.c_int()
        wanted = self._nodes._number, dim, _OPTIMIZERS.index(optimizer), seed
        out = ctypes.byref(self._table), ctypes.byref(on_disk)
        group.through_library(
            lambda: _native.ask_patiently(
                "table_create", graph._handle, *wanted, group.callback, group.size, *out
            )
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
        anchor = torch.empty(0, requires_grad=True)
        rows: torch.Tensor = _Lookup.apply(anchor, self, as_ids(n_id).clone(), device)  # type: ignore[no-untyped-call]
        return rows

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("a drover.Embedding cannot be copied or pickled; job.save writes its rows")

    def _pull(self, ids: torch.Tensor) -> torch.Tensor:
        rows = torch.empty((*ids.shape, self.embedding_dim), dtype=torch.float32)
        _native.ask_patiently(
            "table_pull", self._graph._handle, self._table, ids, ids.numel(), rows
        )
        return rows

    def _push(self) -> None:
        """Once all ranks have returned from this, the step's update is in the rows."""
        taken, self._gradients = self._gradients, []
        # Such a gradient would spoil its rows for good. GradScaler skips such steps too.
        taken = [(ids, rows) for ids, rows in taken if rows.sum().isfinite()]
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
        numbers = self._graph.nodes(None, self._nodes.name)

        def pieces() -> Iterator[torch.Tensor]:
            yield from map(self._pull, numbers.split(2**22 // self.embedding_dim))

        shape = len(numbers), self.embedding_dim
        entries = {"weight": _safetensors.Entry(torch.float32, shape, pieces())}
        if len(numbers) > 0 and numbers[-1] != len(numbers) - 1:
            entries["n_id"] = _safetensors.Entry.of(numbers)
        return entries

"""Drover's kernels for the CPU, as autograd functions of float32 matrices.

A PyG layer gives a row for every node of a batch, but most nodes are at the last hop: they have no
edges, and their rows get no gradient. They come last, so these functions stop where that begins.
"""

import ctypes
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from ctypes import byref, c_bool, c_float, c_size_t, c_void_p
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function

from ._native import call


# These four mirror the structures of dist-runtime/kernels.
class _IndexedRows(ctypes.Structure):
    _fields_ = (("matrix", c_void_p), ("sources", c_void_p))


class _Sums(ctypes.Structure):
    _fields_ = (
        *(("offsets", c_void_p), ("count", c_size_t), ("weights", c_void_p)),
        *(("means", c_bool), ("share_edges", c_bool), ("with_own", c_bool)),
    )


class _AttentionLayer(ctypes.Structure):
    _fields_ = (
        *(("rows", _IndexedRows), ("offsets", c_void_p)),
        *(("inputs", c_size_t), ("heads", c_size_t), ("outputs", c_size_t)),
        *(("weights", c_void_p), ("scoring", c_void_p), ("slope", c_float)),
        *(("logits", c_void_p), ("coefficients", c_void_p)),
    )


class _AttentionGradients(ctypes.Structure):
    _fields_ = tuple(
        (name, c_void_p) for name in ("of_out", "of_logits", "of_sums", "of_weights", "of_scoring")
    )


@functools.cache
def available() -> bool:
    """Whether this CPU has the instructions for them."""
    answer = ctypes.c_int()
    call("has_layer_kernels", byref(answer))
    return bool(answer.value)


def _address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def _in_memory(tensor: Tensor) -> Tensor:
    """PyTorch can mark a tensor as all zeros, or as negated, without storing its values so."""
    return (tensor.clone() if tensor._is_zerotensor() else tensor.resolve_neg()).contiguous()


@functools.cache
def _workers(pid: int) -> ThreadPoolExecutor:
    """By process, since a forked one has none of the threads."""
    return ThreadPoolExecutor(os.cpu_count(), "drover-kernels")


def _count_shares(rows: int) -> int:
    return max(min(rows // 1024, torch.get_num_threads()), 1)


def _in_shares(begin: int, end: int, work: Callable[[int, int, int], object]) -> None:
    """Calls `work` with each share's number and rows, on as many threads as PyTorch uses."""
    count = _count_shares(end - begin)
    ends = [begin + (end - begin) * share // count for share in range(count + 1)]
    others = [_workers(os.getpid()).submit(work, at, *ends[at : at + 2]) for at in range(1, count)]
    try:
        work(0, *ends[:2])
    finally:
        wait(others)
    for other in others:
        other.result()


def _first_order(backward: Callable[[Any, Tensor], Any]) -> Callable[[Any, Tensor], Any]:
    """PyTorch's once_differentiable would let a gradient penalty be left out in silence."""

    def checked(ctx: Any, of_out: Tensor) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "drover.nn has no second derivative; with create_graph=True, use PyG's layers"
            )
        return backward(ctx, _in_memory(of_out))

    return checked


def _used_rows(gradient: Tensor) -> int:
    used = c_size_t()
    call("count_used", gradient, gradient.numel(), byref(used))
    return -(-used.value // gradient.size(1))


class Edges:
    """A layer's edges, by target. It has only the targets up to the last one with an edge."""

    def __init__(self, edge_index: Any, sources: int, targets: int, loops: bool) -> None:
        """With `loops`, each of those has exactly one self-loop."""
        plain = edge_index if type(edge_index) is Tensor else edge_index.as_tensor()
        ends = plain.long().contiguous()
        self.targets = 0
        if ends.size(1) > 0:
            lowest, highest = zip(*(map(int, row.aminmax()) for row in ends), strict=True)
            if min(lowest) < 0 or highest[0] >= sources or highest[1] >= targets:
                raise IndexError(
                    f"edge_index has nodes from {min(lowest)} to {max(highest)}, and there are "
                    f"{sources} sources and {targets} targets"
                )
            self.targets = highest[1] + 1
        offsets = ends.new_zeros(self.targets + 2, dtype=torch.int32)
        found = ends.new_empty(ends.size(1) + self.targets, dtype=torch.int32)
        call("group_edges", ends[0], ends[1], ends.size(1), self.targets, loops, offsets, found)
        self.offsets, self.sources = offsets[:-1], found[: int(offsets[-2])]

    def sums(self, weights: Tensor | None, means: bool = False) -> _Sums:
        """`weights` has one for each edge, or a row with one for each sum."""
        shared = weights is not None and weights.dim() == 2
        count = weights.size(1) if weights is not None and shared else 1
        return _Sums(_address(self.offsets), count, _address(weights), means, shared, False)

    def gradient(self, sums: _Sums, of_sums: Tensor, targets: int, rows: int) -> Tensor:
        """Of all `rows`, from that of the first targets' sums."""
        width = of_sums.size(-1)
        out = of_sums.new_empty(rows, width)
        given = (self.sources, byref(sums), targets, of_sums, width)
        _in_shares(0, rows, lambda _, *some: call("sum_gradient", *given, *some, out))
        return out


class _Sum(Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, edges: Edges, weights: Tensor | None, means: bool
    ) -> Tensor:
        out = rows.new_empty(edges.targets, rows.size(1))
        sums = edges.sums(weights, means)
        given = (byref(_IndexedRows(_address(rows), _address(edges.sources))), byref(sums))
        _in_shares(0, len(out), lambda _, *some: call("sum", *given, rows.size(1), *some, out))
        ctx.save_for_backward(weights)
        ctx.edges, ctx.means, ctx.rows = edges, means, len(rows)
        return out

    @staticmethod
    @_first_order
    def backward(ctx: Any, of_out: Tensor) -> Any:
        (weights,) = ctx.saved_tensors
        sums = ctx.edges.sums(weights, ctx.means)
        return ctx.edges.gradient(sums, of_out, _used_rows(of_out), ctx.rows), None, None, None


def sum_rows(
    rows: Tensor, edges: Edges, weights: Tensor | None = None, means: bool = False
) -> Tensor:
    """For each of the edges' targets, the sum of its sources' rows. `weights` get no gradient."""
    return _Sum.apply(_in_memory(rows), edges, weights, means)


class _Dense(Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, head: Tensor | None, skip: bool
    ) -> Tensor:
        out = rows.new_empty(len(rows), weight.size(1))
        ctx.head = None if head is None else len(head)
        ctx.first = ctx.head if skip else 0
        given = (rows, weight, *weight.shape, bias)
        _in_shares(ctx.first, len(rows), lambda _, *some: call("dense", *given, *some, out))
        if head is not None:
            (Tensor.copy_ if skip else Tensor.add_)(out[: len(head)], head)
        ctx.save_for_backward(rows, weight)
        return out

    @staticmethod
    @_first_order
    def backward(ctx: Any, of_out: Tensor) -> Any:
        rows, weight = ctx.saved_tensors
        end = max(_used_rows(of_out), ctx.first)
        of_rows = None
        if ctx.needs_input_grad[0]:
            of_rows = torch.empty_like(rows)
            of_rows[: ctx.first] = of_rows[end:] = 0
        sums = rows.new_empty(_count_shares(end - ctx.first), len(weight) + 1, weight.size(1))
        given = (rows, weight, *weight.shape, of_out)
        _in_shares(
            ctx.first,
            end,
            lambda at, *some: call("dense_gradient", *given, *some, of_rows, sums[at]),
        )
        total = sums.sum(0)
        of_head = None if ctx.head is None else of_out[: ctx.head]
        return of_rows, total[:-1], total[-1], of_head, None


def dense(
    rows: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    head: Tensor | None = None,
    skip: bool = False,
) -> Tensor:
    """`rows @ weight + bias`. `head` is added to the first rows, or with `skip` replaces them."""
    bias = weight.new_zeros(weight.size(1)) if bias is None else bias
    return _Dense.apply(_in_memory(rows), _in_memory(weight), _in_memory(bias), head, skip)


def _describe_attention(edges: Edges, slope: float, *tensors: Tensor) -> Any:
    rows, scoring, weights, by_edge = tensors
    heads, inputs, outputs = weights.shape
    return byref(
        _AttentionLayer(
            *(_IndexedRows(_address(rows), _address(edges.sources)), _address(edges.offsets)),
            *(inputs, heads, outputs, _address(weights), _address(scoring), slope),
            *map(_address, by_edge),
        )
    )


class _Attend(Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, scoring: Tensor, weights: Tensor, edges: Edges, slope: float
    ) -> Tensor:
        by_edge = rows.new_empty(2, len(edges.sources), len(weights))  # Logits and coefficients.
        out = rows.new_empty(edges.targets, len(weights) * weights.size(2))
        layer = _describe_attention(edges, slope, rows, scoring, weights, by_edge)
        _in_shares(0, len(out), lambda _, *some: call("attend", layer, *some, out))
        ctx.save_for_backward(rows, scoring, weights, by_edge)
        ctx.edges, ctx.slope = edges, slope
        return out

    @staticmethod
    @_first_order
    def backward(ctx: Any, of_out: Tensor) -> Any:
        rows, scoring, weights, by_edge = ctx.saved_tensors
        layer = _describe_attention(ctx.edges, ctx.slope, rows, scoring, weights, by_edge)
        targets = _used_rows(of_out)
        of_logits = torch.empty_like(by_edge[0])
        of_sums = rows.new_empty(targets, *weights.shape[:2]) if ctx.needs_input_grad[0] else None
        of_weights = rows.new_empty(_count_shares(targets), *weights.shape)
        of_scoring = rows.new_empty(_count_shares(targets), *scoring.shape)

        def work(share: int, *some: int) -> None:
            arrays = (of_out, of_logits, of_sums, of_weights[share], of_scoring[share])
            call(
                "attend_gradient", layer, byref(_AttentionGradients(*map(_address, arrays))), *some
            )

        _in_shares(0, targets, work)
        of_rows = None
        if of_sums is not None:
            of_scores = rows.new_empty(len(rows), len(scoring))
            given = (layer, targets, of_logits)
            _in_shares(
                0, len(rows), lambda _, *some: call("score_gradient", *given, *some, of_scores)
            )
            of_rows = ctx.edges.gradient(ctx.edges.sums(by_edge[1]), of_sums, targets, len(rows))
            of_rows.addmm_(of_scores, scoring)
        return of_rows, of_scoring.sum(0), of_weights.sum(0), None, None


def attend(rows: Tensor, scoring: Tensor, weights: Tensor, edges: Edges, slope: float) -> Tensor:
    """For each of the edges' targets, its heads' outputs side by side.

    `scoring` is [2 x heads, inputs]: what gives each head's score for a row as a source, and then
    as a target. `weights` is [heads, inputs, outputs].
    """
    return _Attend.apply(_in_memory(rows), _in_memory(scoring), _in_memory(weights), edges, slope)


class _Dropout(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float, key: int) -> Tensor:
        ctx.rate, ctx.key = rate, key
        values = _in_memory(values)
        out = torch.empty_like(values)
        _in_shares(0, out.numel(), lambda _, *some: call("dropout", values, rate, key, *some, out))
        return out

    @staticmethod
    def backward(ctx: Any, of_out: Tensor) -> Any:
        return _Dropout.apply(of_out, ctx.rate, ctx.key), None, None


def dropout(values: Tensor, rate: float) -> Tensor:
    return _Dropout.apply(values, rate, int(torch.randint(2**63 - 1, (), device="cpu")))

"""PyG's layers on Drover's kernels.

Each is a subclass of PyG's, with its arguments, parameters and results. The kernels are for float32
on the CPU. Anything else, and any option that they lack, goes to PyG's own code.
"""

from typing import Any

import torch
import torch_geometric.nn as pyg
from torch import Tensor
from torch_geometric import EdgeIndex

from . import _kernels

__all__ = ["Dropout", "GATConv", "GCNConv", "SAGEConv", "dropout"]

_STEPS = ("message", "aggregate", "update", "edge_update", "message_and_aggregate")


def _is_plain(tensor: Any) -> bool:
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and tensor.layout == torch.strided
        # These follow PyTorch's own operations, and would not see the kernels.
        and not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and not torch._C._are_functorch_transforms_active()
        and torch.autograd.forward_ad._current_level < 0
    )


def _suits_kernels(layer: Any, ours: type, edge_index: Any, *inputs: tuple[Any, Any]) -> bool:
    """`inputs` are matrices, each with the linear layer that takes it."""
    return (
        all(map(_is_plain, layer.parameters()))
        and all(
            _is_plain(rows) and rows.shape[1:] == linear.weight.shape[1:] and len(rows) < 2**30
            for rows, linear in inputs
        )
        and all(linear.weight.numel() > 0 for _, linear in inputs)
        and type(edge_index) in (Tensor, EdgeIndex)
        and edge_index.layout == torch.strided
        and edge_index.is_cpu
        and edge_index.dtype in (torch.int64, torch.int32)
        and edge_index.shape[:-1] == (2,)
        and edge_index.size(1) < 2**30
        and layer.flow == "source_to_target"
        and not layer.explain
        and not _is_customised(layer, ours, [linear for _, linear in inputs])
        and not torch._C._is_any_autocast_enabled()
        and _kernels.available()
    )


def _is_customised(layer: Any, ours: type, linears: list[Any]) -> bool:
    """Whether a subclass or a hook takes part in the steps that the kernels leave out."""
    # PyG gives each class a generated `propagate` and `edge_updater`, in a module of that name.
    drivers = [getattr(type(layer), name).__module__ for name in ("propagate", "edge_updater")]
    hooks = [
        f"_{step}_forward_{kind}"
        for step in ("propagate", *_STEPS)
        for kind in ("pre_hooks", "hooks")
    ]
    modules = [*linears, layer.aggr_module]
    aggregation = pyg.aggr.MeanAggregation if layer.aggr == "mean" else pyg.aggr.SumAggregation
    return (
        not all(
            name.endswith((".message_passing", "_propagate", "_edge_updater")) for name in drivers
        )
        or any(
            step in vars(layer) or getattr(type(layer), step) is not getattr(ours, step)
            for step in _STEPS
        )
        or any(getattr(layer, name, None) for name in hooks)
        or [type(module) for module in modules] != [*[pyg.Linear] * len(linears), aggregation]
        or any(module._forward_hooks or module._forward_pre_hooks for module in modules)
    )


def _projects_first(x: Tensor, outputs: int, edges: _kernels.Edges) -> bool:
    """A sampled batch has few targets, whose sums are best taken first. A whole graph has not."""
    return outputs < x.size(1) and 2 * edges.targets > len(x)


# PyG reads the comments in these classes that give types. It would not look for those of its own
# classes, which have the same names.
class SAGEConv(pyg.SAGEConv):
    """The kernels take `aggr="mean"` and `"sum"`, and bipartite graphs too."""

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        sources, targets = (x, x) if isinstance(x, Tensor) else x
        if not (
            self.aggr in ("mean", "sum", "add")
            and self.root_weight
            and not self.project
            and _suits_kernels(
                self, SAGEConv, edge_index, (sources, self.lin_l), (targets, self.lin_r)
            )
            and (size is None or tuple(size) == (len(sources), len(targets)))
        ):
            # propagate_type: (x: OptPairTensor)
            return super().forward(x, edge_index, size)
        edges = _kernels.Edges(edge_index, len(sources), len(targets), loops=False)
        weight, means = self.lin_l.weight.t(), self.aggr == "mean"
        if _projects_first(sources, self.out_channels, edges):
            neighbours = _kernels.sum_rows(_kernels.dense(sources, weight), edges, means=means)
        else:
            neighbours = _kernels.dense(_kernels.sum_rows(sources, edges, means=means), weight)
        out = _kernels.dense(targets, self.lin_r.weight.t(), self.lin_l.bias, neighbours)
        return torch.nn.functional.normalize(out, dim=-1) if self.normalize else out


class GCNConv(pyg.GCNConv):
    """The kernels take the default normalisation, without `edge_weight` or `cached`."""

    def forward(self, x: Any, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        if not (
            edge_weight is None
            and self.aggr in ("sum", "add")
            and self.normalize
            and self.add_self_loops
            and not (self.improved or self.cached)
            and _suits_kernels(self, GCNConv, edge_index, (x, self.lin))
        ):
            # propagate_type: (x: Tensor, edge_weight: OptTensor)
            return super().forward(x, edge_index, edge_weight)
        edges = _kernels.Edges(edge_index, len(x), len(x), loops=True)
        degrees = edges.offsets.diff()
        roots = x.new_ones(len(x))
        roots[: edges.targets] = degrees.float().rsqrt()
        weights = roots.index_select(0, edges.sources)
        weights *= roots[: edges.targets].repeat_interleave(degrees, output_size=len(weights))
        weight = self.lin.weight.t()
        if _projects_first(x, self.out_channels, edges):
            head = _kernels.sum_rows(_kernels.dense(x, weight), edges, weights)
            head = head if self.bias is None else head + self.bias
        else:
            head = _kernels.dense(_kernels.sum_rows(x, edges, weights), weight, self.bias)
        # The other nodes have only their loops.
        return _kernels.dense(x, weight, self.bias, head, skip=True)


class GATConv(pyg.GATConv):
    """The kernels take one matrix of nodes with self-loops, without `edge_attr`,
    `return_attention_weights` or, in training, `dropout`."""

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        if not (
            all(option is None for option in (edge_attr, size, return_attention_weights))
            and self.aggr in ("sum", "add")
            and self.add_self_loops
            and self.lin is not None
            and not (self.training and self.dropout > 0)
            and _suits_kernels(self, GATConv, edge_index, (x, self.lin))
        ):
            # edge_updater_type: (alpha: OptPairTensor, edge_attr: OptTensor)
            # propagate_type: (x: OptPairTensor, alpha: Tensor)
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)
        edges = _kernels.Edges(edge_index, len(x), len(x), loops=True)
        weight = self.lin.weight.t()
        rows, by_head = x, weight
        if _projects_first(x, weight.size(1), edges):
            rows, by_head = _kernels.dense(x, weight), torch.eye(weight.size(1), out=x.new_empty(0))
        by_head = by_head.unflatten(1, (self.heads, -1))
        scoring = torch.cat([(by_head * self.att_src).sum(2), (by_head * self.att_dst).sum(2)], 1)
        head = _kernels.attend(
            rows, scoring.t(), by_head.transpose(0, 1), edges, self.negative_slope
        )
        if not self.concat:
            head, weight = (both.unflatten(1, (self.heads, -1)).mean(1) for both in (head, weight))
        head = head if self.bias is None else head + self.bias
        # The other nodes attend only to themselves.
        out = _kernels.dense(x, weight, self.bias, head, skip=True)
        residual = getattr(self, "res", None)
        return out if residual is None else out + residual(x)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """As `torch.nn.functional.dropout`. It draws one number from PyTorch's generator, and not one
    for each element, so it drops other elements than PyTorch would."""
    if training and 0 < p < 1 and not inplace and _is_plain(input):
        return _kernels.dropout(input, p)
    return torch.nn.functional.dropout(input, p, training, inplace)


class Dropout(torch.nn.Dropout):
    """`dropout` as a module."""

    def forward(self, input: Tensor) -> Tensor:
        if isinstance(input, torch.fx.Proxy):
            # fx traces into any module but PyTorch's own, and would keep `training` as it is now.
            tracer: Any = input.tracer
            if tracer.root is not self:
                return tracer.create_proxy("call_module", tracer.path_of_module(self), (input,), {})
        return dropout(input, self.p, self.training, self.inplace)

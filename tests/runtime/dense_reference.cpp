#include "tests/runtime/dense_reference.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

namespace drover::testing {
namespace {

using namespace catalog;
using namespace client;
using namespace graph;

at::Tensor doubles(std::vector<float> values, at::IntArrayRef shape) {
  return at::from_blob(values.data(), shape).to(at::kDouble);
}

/// [relations, targets, sources]: how many edges there are.
at::Tensor adjacency(const ServedGraph& graph) {
  const auto nodes = static_cast<int64_t>(graph.manifest.nodes());
  const at::Tensor counts =
      at::zeros({std::ssize(graph.manifest.edge_types), nodes, nodes}, at::kDouble);
  auto count = counts.accessor<double, 3>();
  for (const Part& part : graph.whole.parts()) {
    const EdgeLists& edges = part.edges();
    for (uint32_t row = 0; row < part.nodes().size(); ++row) {
      for (uint64_t edge = edges.offsets[row]; edge < edges.offsets[row + 1]; ++edge) {
        ++count[edges.relation(edge)][part.nodes().begin + row][index(edges.sources[edge])];
      }
    }
  }
  return graph.manifest.undirected ? counts : at::cat({counts, counts.transpose(1, 2)});
}

at::Tensor means(const at::Tensor& counts, const at::Tensor& rows) {
  return (counts / counts.sum(-1, true).clamp_min(1)).matmul(rows);
}

at::Tensor attention(const at::Tensor& looped, const at::Tensor& values, const at::Tensor& vectors,
                     bool last) {
  std::vector<at::Tensor> heads = values.chunk(vectors.size(1), 1);
  for (int64_t number = 0; number < std::ssize(heads); ++number) {
    at::Tensor& head = heads[number];
    const at::Tensor scores =
        head.mv(vectors[0][number]).unsqueeze(0) + head.mv(vectors[1][number]).unsqueeze(1);
    head = (at::leaky_relu(scores, 0.2) + looped.log()).softmax(1).mm(head);
  }
  return last ? at::stack(heads).mean(0) : at::cat(heads, 1);
}

at::Tensor relational(const at::Tensor& counts, const at::Tensor& rows, const at::Tensor& weight,
                      const at::Tensor& coefficients) {
  const at::Tensor matrices = weight.view({-1, rows.size(1), weight.size(1)});
  at::Tensor by_relation = matrices.slice(0, 1);
  if (coefficients.defined())
    by_relation = coefficients.mm(by_relation.flatten(1)).view({-1, rows.size(1), weight.size(1)});
  return rows.mm(matrices[0]) + means(counts, rows).bmm(by_relation).sum(0);
}

}  // namespace

DenseReference::DenseReference(const ServedGraph& graph, const TrainSpec& shape,
                               const ModelSpec& spec, const std::vector<NamedArray>& weights,
                               bool normalize) {
  for (const NamedArray& array : weights)
    parameters[array.name] = doubles(array.values, array.shape).requires_grad_();
  const auto parameter = [&](const char* kind, auto number, const char* name) {
    const auto found = parameters.find(kind + std::to_string(number) + "_" + name);
    return found == parameters.end() ? at::Tensor() : found->second;
  };

  std::vector<at::Tensor> inputs;
  for (const Part& part : graph.whole.parts()) {
    for (size_t type = 0; type < graph.manifest.node_types.size(); ++type) {
      const auto values = part.array<float>(array::features(type), ElementType::f32);
      at::Tensor rows = doubles(
          {values.begin(), values.end()},
          {part.nodes_of(type).size(), static_cast<int64_t>(graph.manifest.feature_width(type))});
      if (normalize) rows = rows / rows.abs().sum(1, true);
      if (graph.manifest.has_node_types())
        rows = rows.mm(parameter("input", type, "weight")) + parameter("input", type, "bias");
      inputs.push_back(rows);
    }
  }
  out = at::cat(inputs);

  const at::Tensor by_relation = adjacency(graph);
  const at::Tensor counts = by_relation.sum(0);
  const at::Tensor looped = counts + at::eye(counts.size(0));
  const at::Tensor roots = looped.sum(1, true).rsqrt();
  for (int number = 0; number < spec.layers; ++number) {
    const auto own = [&](const char* name) { return parameter("layer", number, name); };
    const at::Tensor rows = out;
    if (shape.model == "sage") out = at::cat({rows, means(counts, rows)}, 1).mm(own("weight"));
    if (shape.model == "gcn") out = (roots * looped * roots.t()).mm(rows).mm(own("weight"));
    if (shape.model == "gat")
      out = attention(looped, rows.mm(own("weight")), own("attention"), spec.is_last(number));
    if (shape.model == "rgcn")
      out = relational(by_relation, rows, own("weight"), own("coefficients"));
    out = out + own("bias");
    if (shape.residual) out = out + (own("residual").defined() ? rows.mm(own("residual")) : rows);
    if (spec.is_last(number)) break;
    if (shape.layer_norm) {
      const at::Tensor centred = out - out.mean(1, true);
      out = centred * (centred.square().mean(1, true) + 1e-5).rsqrt() * own("scale") + own("shift");
    }
    out = out.relu();
  }
}

}  // namespace drover::testing

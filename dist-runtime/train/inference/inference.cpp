#include "dist-runtime/train/inference/inference.hpp"

#include <cmath>

#include "base/text.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/data/rpc/original_ids.hpp"
#include "dist-runtime/train/inference/layerwise.hpp"
#include "dist-runtime/train/inference/sampled.hpp"
#include "protocol/fault.hpp"

namespace drover::train {

std::vector<graph::NodeId> WantedNodes::on_host(const Rank& rank) const {
  const catalog::TaskSpec& task = rank.train().task;
  const bool links = catalog::task_kind(task).ranks_edges;
  std::vector<graph::NodeId> nodes;
  if (listed) {
    std::ranges::copy_if(*listed, std::back_inserter(nodes), [&](graph::NodeId node) {
      return rank.graph.shard.nodes().contains(node);
    });
    return data::distinct(std::move(nodes));
  }
  for (const graph::Part& part : rank.graph.shard.parts()) {
    if (links || splits.empty()) {
      const graph::NodeRange all = links ? part.nodes() : part.nodes_of(task.target);
      for (uint32_t node = all.begin; node < all.end; ++node) nodes.push_back(graph::NodeId{node});
      continue;
    }
    for (const graph::Split split : splits)
      std::ranges::copy(part.split(split, task.target), std::back_inserter(nodes));
  }
  return data::distinct(std::move(nodes));
}

std::unique_ptr<NodeInference> make_inference(const Rank& rank, WantedNodes wanted) {
  if (rank.train().evaluates_examples()) return std::make_unique<SampledInference>(rank, wanted);
  return std::make_unique<LayerwiseInference>(rank, std::move(wanted));
}

void write_rows(const Rank& rank, const std::string& table, std::span<const graph::NodeId> nodes,
                std::span<const float> rows) {
  const graph::ColumnId column = rank.graph.shard.find(table);
  for (size_t at = 0; at < nodes.size(); ++at) {
    const std::span<float> row = rank.data.shard.writable_row(column, nodes[at]);
    std::ranges::copy(rows.subspan(at * row.size(), row.size()), row.begin());
  }
}

void check_finite(const Rank& rank, std::string_view what, std::span<const graph::NodeId> nodes,
                  std::span<const float> out) {
  const auto odd = std::ranges::find_if_not(out, [](float value) { return std::isfinite(value); });
  if (odd == out.end()) return;
  const auto node = nodes.subspan((odd - out.begin()) / (out.size() / nodes.size()), 1);
  throw protocol::Fault(protocol::Cause::exit,
                        strf("the output of {} is {} for node {}", what, std::abs(*odd),
                             in_quotes(data::fetch_original_ids(
                                 rank.graph, rank.graph.book.type_of(node[0]), node)[0])),
                        rank.train().predicts
                            ? "check that the features of that node and its neighbours "
                              "are in the units that the model was trained on"
                            : "a smaller train.lr, or features of a smaller scale");
}

}  // namespace drover::train

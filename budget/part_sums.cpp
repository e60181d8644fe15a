#include "budget/part_sums.hpp"

#include <algorithm>

namespace drover::budget {

PartSums::PartSums(const graph::Manifest& graph) {
  for (const graph::PartSpec& part : graph.parts) {
    nodes_.push_back(nodes() + part.node_count());
    messages_.push_back(messages() + part.message_count());
  }
  for (const bool with_columns : {false, true}) {
    const std::vector<std::string> names = graph.message_arrays(with_columns);
    std::vector<uint64_t>& sums = message_bytes_.at(with_columns ? 1 : 0);
    for (const graph::PartSpec& part : graph.parts) {
      sums.push_back(sums.back());
      for (const std::string& name : names)
        sums.back() += (part.arrays.at(name).bytes() + 7) / 8 * 8;
    }
  }
  for (size_t type = 0; type < graph.edge_types.size(); ++type) {
    if (!graph.edge_types[type].timed && graph.edge_types[type].labels.empty()) continue;
    for (const auto split : graph::splits_and_rest)
      examples_[{type, split}] = graph.example_count(type, split);
  }
  cacheable_.resize(graph.parts.size() + 1);
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    std::vector<uint64_t>& sums = by_type_.emplace_back(1, 0);
    for (const graph::PartSpec& part : graph.parts) sums.push_back(sums.back() + part.nodes[type]);
    if (graph.cached_column(type))
      std::ranges::transform(cacheable_, sums, cacheable_.begin(), std::plus());
    training_nodes_.push_back(graph.split_size(graph::Split::train, type));
    evaluated_nodes_.push_back(graph.split_size(graph::Split::valid, type) +
                               graph.split_size(graph::Split::test, type));
  }
  for (const graph::Split split : graph::all_splits)
    held_out_edges_ += graph.rows(graph::array::held_out_edges(split)) +
                       graph.rows(graph::array::withheld_edges(split));
}

}  // namespace drover::budget

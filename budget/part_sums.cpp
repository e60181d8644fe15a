#include "budget/part_sums.hpp"

namespace drover::budget {

PartSums::PartSums(const graph::Manifest& graph) {
  for (const graph::PartSpec& part : graph.parts) {
    nodes_.push_back(nodes() + part.node_count());
    messages_.push_back(messages() + part.message_count());
  }
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    training_nodes_.push_back(graph.split_size(graph::Split::train, type));
    evaluated_nodes_.push_back(graph.split_size(graph::Split::valid, type) +
                               graph.split_size(graph::Split::test, type));
  }
  for (const graph::Split split : graph::all_splits)
    held_out_edges_ += graph.rows(graph::array::held_out_edges(split)) +
                       graph.rows(graph::array::withheld_edges(split));
}

}  // namespace drover::budget

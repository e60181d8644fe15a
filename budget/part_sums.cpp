#include "budget/part_sums.hpp"

namespace drover {

PartSums::PartSums(const Manifest& graph) {
  for (const PartSpec& part : graph.parts) {
    nodes_.push_back(nodes() + part.node_count());
    messages_.push_back(messages() + part.message_count());
  }
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    training_nodes_.push_back(graph.split_size(Split::train, type));
    evaluated_nodes_.push_back(graph.split_size(Split::valid, type) +
                               graph.split_size(Split::test, type));
  }
  for (const Split split : all_splits)
    held_out_edges_ +=
        graph.rows(array::held_out_edges(split)) + graph.rows(array::withheld_edges(split));
}

}  // namespace drover

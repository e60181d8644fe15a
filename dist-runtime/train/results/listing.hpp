#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// Nodes, or pairs of them, in the order in which results are written.
struct ListedRows {
  std::array<std::vector<graph::NodeId>, 2> ends;  ///< The second only for pairs.
  std::vector<graph::Time> times;                  ///< Empty if the rows have none.
  std::vector<uint64_t> lines;                     ///< Empty unless they are from the user's file.

  size_t size() const { return ends[0].size(); }
  ListedRows slice(graph::Share share) const;
  /// The sources, and then the targets.
  std::vector<graph::NodeId> all_ends() const;
  std::vector<graph::Time> times_of_ends() const;
};

/// Finds the nodes of the user's file, whose columns are of these node types. All ranks call it
/// together, and get all rows. Throws, naming the line, for an id that the graph lacks.
ListedRows read_listing(const Rank& rank, const protocol::Listing& listing,
                        std::initializer_list<size_t> node_types);

}  // namespace drover::train

#pragma once

#include <memory>
#include <span>

#include "dist-runtime/client/command/subgraph_stream.hpp"
#include "dist-runtime/data/loaders/id_index.hpp"

namespace drover::client {

/// The graph as the user's command has it, in a job or alone. Nodes are named by their type and
/// their original numbers. open_stream() and ids() are for any thread, and the rest for one at a
/// time.
class CommandGraph {
 public:
  struct Resources {
    data::GraphAccess graph;
    const graph::Manifest& manifest;
    const data::IdIndex& ids;
    std::span<const LocalSocket> links;  ///< To each of the rank's samplers.
    int rank = 0;
    protocol::Progress progress;
  };

  explicit CommandGraph(Resources resources) : resources_(resources) {}

  const Resources& resources() const { return resources_; }
  const graph::Manifest& manifest() const { return resources_.manifest; }
  const data::IdIndex& ids() const { return resources_.ids; }
  /// Throws std::out_of_range for a number that no node of the type has.
  std::vector<graph::NodeId> find(size_t node_type, std::span<const int64_t> numbers) const;

  /// Streams are spread over the samplers by their numbers.
  std::unique_ptr<SubgraphStream> open_stream(const data::SubgraphSpec& spec, size_t number) const;
  /// Writes the nodes' rows, side by side.
  void fetch(graph::ColumnId column, std::span<const graph::NodeId> nodes, std::byte* out) const;
  std::vector<std::string> original_ids(size_t node_type,
                                        std::span<const graph::NodeId> nodes) const;

 private:
  Resources resources_;
};

}  // namespace drover::client

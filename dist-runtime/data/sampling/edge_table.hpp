#pragma once

#include "dist-runtime/data/rpc/graph_access.hpp"
#include "dist-runtime/graph/share.hpp"

namespace drover::data {

/// Some edges that are examples. A field that their type lacks is empty.
struct EdgeRows {
  std::vector<std::array<graph::NodeId, 2>> ends;  ///< Source and target.
  std::vector<uint32_t> ids;
  std::vector<graph::Time> times;
  std::vector<std::byte> labels;
  std::vector<float> features;

  size_t size() const { return ends.size(); }
  /// Adds one of another's rows.
  void append(const EdgeRows& from, size_t row);
};

/// One split of the examples that the graph stores for an edge type, wherever they lie. They are
/// numbered part by part.
class EdgeTable {
 public:
  EdgeTable(GraphAccess graph, size_t edge_type, std::optional<graph::Split> split);

  uint64_t count() const { return ends_.back(); }
  /// The positions of a part's examples.
  graph::Share share_of(int part) const;
  /// `positions` are ascending.
  EdgeRows fetch(std::span<const uint64_t> positions) const;
  /// Hands a run of them to `visit`, some thousands at a time, until that returns false.
  void for_each(graph::Share run, const std::function<bool(const EdgeRows&)>& visit) const;

 private:
  template <class Element>
  void fetch_field(graph::array::ExampleField field, std::span<const uint64_t> positions,
                   std::vector<Element>& out) const;

  GraphAccess graph_;
  size_t type_;
  std::optional<graph::Split> split_;
  std::vector<uint64_t> ends_;  ///< By part.
};

}  // namespace drover::data

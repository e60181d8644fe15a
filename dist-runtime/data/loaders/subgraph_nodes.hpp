#pragma once

#include <span>
#include <vector>

#include "dist-runtime/data/sampling/id_map.hpp"

namespace drover::data {

/// One type's nodes in a subgraph, numbered in the order in which they come.
///
/// Each seed has a place of its own, even one that is repeated. In a disjoint subgraph each seed is
/// also a component, and a node has a place in every component that reaches it.
class SubgraphNodes {
 public:
  SubgraphNodes(uint32_t graph_nodes, bool disjoint)
      : disjoint_(disjoint), distinct_(graph_nodes) {}

  /// Forgets the last subgraph. The seeds' components count from `first_component`.
  void begin(std::span<const graph::NodeId> seeds, uint32_t first_component);
  /// Replaces each node by its place. For a subgraph that is not disjoint.
  void relabel(std::span<graph::LocalId> words);
  /// The node's place, or -1. For a subgraph that is not disjoint.
  graph::LocalId place_of(graph::NodeId node);
  /// The node's place in the component, for a disjoint subgraph.
  graph::LocalId insert(graph::NodeId node, uint32_t component);

  std::span<const graph::NodeId> nodes() const { return is_listed() ? nodes_ : distinct_.nodes(); }
  std::span<const uint32_t> components() const { return components_; }

 private:
  /// Whether `nodes_` is in use, because a node may have several places.
  bool is_listed() const { return disjoint_ || repeats_ > 0; }
  graph::LocalId place_after_repeats(graph::LocalId number) const {
    return number < std::ssize(first_place_) ? first_place_[number] : number + repeats_;
  }
  graph::LocalId& slot_of(graph::NodeId node, uint32_t component);

  bool disjoint_;
  IdMap distinct_;
  graph::LocalId repeats_ = 0;               ///< Among the seeds.
  std::vector<graph::LocalId> first_place_;  ///< Of each distinct seed.
  std::vector<graph::NodeId> nodes_;
  std::vector<uint32_t> components_;
  std::vector<graph::LocalId> slots_ =
      std::vector<graph::LocalId>(1024);  ///< A hash table of places, or -1.
};

}  // namespace drover::data

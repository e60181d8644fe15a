#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

/// For each node, the sources of the edges that end in it, in ascending order. The offsets are in
/// memory and the rest is on disk, so it is read from start to end.
struct Adjacency {
  explicit Adjacency(const Workspace& workspace) : sources(workspace), tags(workspace) {}

  size_t nodes() const { return offsets.size() - 1; }
  uint64_t degree(size_t node) const { return offsets[node + 1] - offsets[node]; }

  /// Calls `visit` with each node and its sources.
  template <class Visit>
  void for_each(const Workspace& workspace, std::string_view doing, Visit visit) const {
    Spill<graph::InputId>::Reader reader(sources);
    for (uint32_t node = 0; node < nodes(); ++node) {
      visit(node, reader.take(degree(node)));
      if (node % 16384 == 0) workspace.progress(doing, offsets[node], offsets.back());
    }
  }

  std::vector<uint64_t> offsets;
  Spill<graph::InputId> sources;
  Spill<EdgeTag> tags;  ///< One for each source, or none if they would all be 0.

  uint64_t loops = 0;
  uint64_t repeats = 0;  ///< Edges that are the same as another in ends, type and split.
  uint64_t pairs = 0;    ///< Distinct (source, target), leaving out loops.
};

enum class Directions {
  as_given,  ///< Repeats are kept.
  /// Each edge and its reverse once each, and a loop once. Edges with attributes stay apart.
  both,
  /// As `both`, but ignoring types and splits.
  both_untagged,
  /// The edges as given, plus each edge's inverse under a type of its own.
  with_inverses,
};

/// Gives each type of edge between two node types a type for its reverse, as Directions::both
/// needs.
void add_reverse_types(std::vector<graph::EdgeType>& types);

/// How the edges of one type become arcs between InputIds.
struct ArcType {
  uint32_t source = 0;  ///< The first InputId of each end's type.
  uint32_t target = 0;
  size_t reverse = 0;
  bool keeps_repeats = false;
};

std::vector<ArcType> arc_types(const InputGraph& graph, Directions directions);
/// Sorts the edges, as many at a time as `room` bytes hold.
Adjacency build_adjacency(const InputGraph& graph, Directions directions, uint64_t room,
                          const Workspace& workspace);

}  // namespace drover::prepare

#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/graph/times.hpp"

namespace drover::data {

/// Numbers distinct pairs of a node and a time, in the order in which they first come. A node that
/// is seen from two times has two neighbourhoods, and so two places in a batch.
class TimedIdMap {
 public:
  graph::LocalId insert(graph::NodeId node, graph::Time time) {
    if (2 * nodes_.size() >= slots_.size()) grow();
    graph::LocalId& slot = find(node, time);
    if (slot < 0) {
      slot = static_cast<graph::LocalId>(nodes_.size());
      nodes_.push_back(node);
      times_.push_back(time);
    }
    return slot;
  }

  // In order of the pairs' numbers. Valid until more are inserted.
  std::span<const graph::NodeId> nodes() const { return nodes_; }
  std::span<const graph::Time> times() const { return times_; }

  void clear() {
    std::ranges::fill(slots_, -1);
    nodes_.clear();
    times_.clear();
  }

 private:
  graph::LocalId& find(graph::NodeId node, graph::Time time) {
    size_t at = Key().at(index(node)).at(static_cast<uint64_t>(time)).below(slots_.size());
    while (slots_[at] >= 0 && (nodes_[slots_[at]] != node || times_[slots_[at]] != time))
      at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void grow() {
    slots_.assign(std::max<size_t>(2 * slots_.size(), 1024), -1);
    for (size_t at = 0; at < nodes_.size(); ++at)
      find(nodes_[at], times_[at]) = static_cast<graph::LocalId>(at);
  }

  std::vector<graph::LocalId> slots_;
  Buffer<graph::NodeId> nodes_;
  Buffer<graph::Time> times_;
};

}  // namespace drover::data

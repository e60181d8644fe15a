#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "dist-runtime/graph/ids.hpp"

namespace drover {

/// Numbers distinct nodes in the order in which they first come. Its size follows the batch and not
/// the graph; once it has a slot for every node of a small graph, nothing collides.
class IdMap {
 public:
  explicit IdMap(uint32_t graph_nodes) : graph_nodes_(graph_nodes) { rebuild(1024); }

  LocalId insert(NodeId node) {
    Slot* slot = find(node);
    if (slot->node == node) return slot->local;
    if (nodes_.size() >= grow_at_) {
      rebuild(slots_.size() * 2);
      slot = find(node);
    }
    *slot = {.node = node, .local = static_cast<LocalId>(nodes_.size())};
    nodes_.push_back(node);
    return slot->local;
  }

  /// By their numbers. Valid until the next insert().
  std::span<const NodeId> nodes() const { return nodes_; }

  void clear() {
    std::ranges::fill(slots_, Slot{});
    nodes_.clear();
  }

 private:
  struct Slot {
    NodeId node = NodeId{UINT32_MAX};
    LocalId local = 0;
  };

  Slot* find(NodeId node) {
    // An odd multiplier permutes the ids, and its high bits scatter runs of them.
    size_t at = (index(node) * multiplier_) >> shift_;
    while (slots_[at].node != node && slots_[at].node != Slot().node) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return &slots_[at];
  }

  void rebuild(size_t capacity) {
    const bool direct = capacity >= graph_nodes_;
    multiplier_ = direct ? 1 : 0x9e3779b1;
    shift_ = direct ? 0 : 32 - std::countr_zero(capacity);
    grow_at_ = direct ? SIZE_MAX : capacity / 3;
    slots_.assign(capacity, Slot{});
    for (size_t local = 0; local < nodes_.size(); ++local) {
      *find(nodes_[local]) = {.node = nodes_[local], .local = static_cast<LocalId>(local)};
    }
  }

  uint32_t graph_nodes_;
  uint32_t multiplier_ = 1;
  int shift_ = 0;
  size_t grow_at_ = 0;
  std::vector<Slot> slots_;
  std::vector<NodeId> nodes_;
};

}  // namespace drover

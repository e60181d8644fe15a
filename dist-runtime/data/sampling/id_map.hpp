#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "dist-runtime/graph/ids.hpp"

namespace drover::data {

/// Numbers distinct nodes in the order in which they first come. It is a hash table whose size
/// follows the batch, until a plain array with a place for every node of the graph is not much
/// larger.
class IdMap {
 public:
  explicit IdMap(uint32_t graph_nodes) : graph_nodes_(graph_nodes) { rebuild(1024); }

  graph::LocalId insert(graph::NodeId node) {
    auto word = static_cast<graph::LocalId>(index(node));
    relabel({&word, 1});
    return word;
  }

  /// Replaces each node by its number.
  void relabel(std::span<graph::LocalId> words) {
    constexpr size_t lookahead = 16;
    while (!words.empty() && by_node_.empty()) {
      if (words.size() > lookahead) __builtin_prefetch(&slots_[home(node_in(words[lookahead]))]);
      Slot& slot = find(node_in(words[0]));
      if (slot.node == no_node) {
        if (count_ >= slots_.size() / 3) {
          rebuild(2 * slots_.size());
          continue;
        }
        slot = {.node = node_in(words[0]), .local = static_cast<graph::LocalId>(count_)};
        nodes_[count_++] = slot.node;
      }
      words[0] = slot.local;
      words = words.subspan(1);
    }
    // Whether a node is new is unpredictable, so this loop does not branch on it.
    graph::LocalId* const by_node = by_node_.data();
    size_t count = count_;
    for (size_t at = 0; at < words.size(); ++at) {
      __builtin_prefetch(by_node +
                         index(node_in(words[std::min(at + 2 * lookahead, words.size() - 1)])));
      graph::LocalId& word = words[at];
      const graph::NodeId node = node_in(word);
      const graph::LocalId known = by_node[index(node)];
      const graph::LocalId is_new = known >> 31;  // All ones, or 0.
      by_node[index(node)] = word = known + (is_new & static_cast<graph::LocalId>(count + 1));
      nodes_[count] = node;
      count -= is_new;
    }
    count_ = count;
  }

  /// -1 for a node that has not been inserted.
  graph::LocalId number_of(graph::NodeId node) {
    if (!by_node_.empty()) return by_node_[index(node)];
    const Slot& slot = find(node);
    return slot.node == no_node ? -1 : slot.local;
  }

  /// The nodes, in order of their numbers. Valid until more are inserted.
  std::span<const graph::NodeId> nodes() const { return std::span(nodes_).first(count_); }

  void clear() {
    std::ranges::fill(slots_, Slot{});
    std::ranges::fill(by_node_, -1);
    count_ = 0;
  }

 private:
  static constexpr graph::NodeId no_node{UINT32_MAX};

  struct Slot {
    graph::NodeId node = no_node;
    graph::LocalId local = 0;
  };

  static graph::NodeId node_in(graph::LocalId word) { return static_cast<graph::NodeId>(word); }

  /// An odd multiplier permutes the ids, and its high bits scatter runs of them.
  size_t home(graph::NodeId node) const { return (index(node) * 0x9e3779b1U) >> shift_; }

  Slot& find(graph::NodeId node) {
    size_t at = home(node);
    while (slots_[at].node != node && slots_[at].node != no_node)
      at = (at + 1) & (slots_.size() - 1);
    return slots_[at];
  }

  void rebuild(size_t capacity) {
    const bool plain = 4 * capacity >= graph_nodes_;
    shift_ = 32 - std::countr_zero(capacity);
    slots_ = std::vector<Slot>(plain ? 0 : capacity);
    by_node_.assign(plain ? graph_nodes_ : 0, -1);
    nodes_.resize(plain ? size_t{graph_nodes_} + 1 : capacity / 3);
    for (graph::LocalId local = 0; std::cmp_less(local, count_); ++local) {
      if (plain) {
        by_node_[index(nodes_[local])] = local;
      } else {
        find(nodes_[local]) = {.node = nodes_[local], .local = local};
      }
    }
  }

  uint32_t graph_nodes_;
  int shift_ = 0;
  size_t count_ = 0;
  std::vector<Slot> slots_;
  std::vector<graph::LocalId> by_node_;  ///< -1 for a node that has not been inserted.
  Buffer<graph::NodeId> nodes_;
};

}  // namespace drover::data

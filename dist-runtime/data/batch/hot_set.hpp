#pragma once

#include <bit>
#include <cstddef>
#include <optional>
#include <span>

#include "dist-runtime/graph/ids.hpp"

namespace drover::data {

/// Which nodes' rows a trainer keeps on its GPU, and where: a node's row number there is the count
/// of hot nodes before it. It takes two bits a node.
class HotSet {
 public:
  static constexpr size_t bytes(uint64_t nodes) { return (nodes / 32 + 1) * sizeof(Word); }

  /// `memory` is zeroed, or has a set already.
  explicit HotSet(std::span<std::byte> memory)
      : words_(reinterpret_cast<Word*>(memory.data()), memory.size() / sizeof(Word)) {}

  /// Fills the set with these nodes, which are in ascending order.
  void assign(std::span<const graph::NodeId> nodes) {
    for (const graph::NodeId node : nodes)
      words_[index(node) / 32].members |= 1U << index(node) % 32;
    uint32_t before = 0;
    for (Word& word : words_) {
      word.before = before;
      before += std::popcount(word.members);
    }
  }

  std::optional<int32_t> row_of(graph::NodeId node) const {
    const Word word = words_[index(node) / 32];
    const uint32_t bit = 1U << index(node) % 32;
    if ((word.members & bit) == 0) return std::nullopt;
    return static_cast<int32_t>(word.before + std::popcount(word.members & (bit - 1)));
  }

 private:
  struct Word {
    uint32_t members;
    uint32_t before;
  };
  std::span<Word> words_;
};

}  // namespace drover::data

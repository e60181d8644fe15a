#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dist-runtime/graph/part.hpp"

namespace drover::graph {

/// Numbers the messages to a host's nodes, in order of target: all of them, or one relation's.
class MessageIndex {
 public:
  /// With a relation, this reads every edge's type once, and keeps a bit for each.
  MessageIndex(std::span<const Part> parts, std::optional<uint32_t> relation);

  uint64_t count() const { return ends_.empty() ? 0 : ends_.back(); }
  Triple operator[](uint64_t position) const;

 private:
  static constexpr uint64_t stretch = 64;

  std::span<const Part> parts_;
  std::optional<uint32_t> relation_;
  std::vector<uint64_t> ends_;  ///< By part.
  /// By part: how many of the relation's edges come before each stretch of edges.
  std::vector<std::vector<uint64_t>> before_;
};

}  // namespace drover::graph

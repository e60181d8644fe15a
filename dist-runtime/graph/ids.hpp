#pragma once

#include <compare>
#include <cstdint>

namespace drover::graph {

/// A node's number in a partitioned graph. Each part's nodes are consecutive.
enum class NodeId : uint32_t {};
/// A node's number before the graph is cut: type by type, in the order in which its files name
/// them.
enum class InputId : uint32_t {};
/// A node's number within one batch. It is a plain integer because tensors hold it.
using LocalId = int32_t;

/// The largest 32-bit number is kept free, to mean "no node".
inline constexpr uint64_t max_nodes = UINT32_MAX - 1;
inline constexpr int max_parts = 4096;

constexpr uint32_t index(NodeId node) {
  return static_cast<uint32_t>(node);
}

constexpr uint32_t index(InputId node) {
  return static_cast<uint32_t>(node);
}

/// An edge of a partitioned graph, as the arrays of held-out edges store it.
struct Triple {
  NodeId source;
  uint32_t relation;
  NodeId target;

  auto operator<=>(const Triple&) const = default;
};

struct NodeRange {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t size() const { return end - begin; }
  bool contains(NodeId node) const { return index(node) - begin < end - begin; }
};

}  // namespace drover::graph

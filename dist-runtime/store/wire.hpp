#pragma once

// The servers' gRPC methods. Requests and replies are plain little-endian arrays and not protobuf,
// which would cost several times the CPU for each byte.

#include <array>
#include <cstdint>
#include <string_view>

#include "base/units.hpp"
#include "dist-runtime/graph/shard.hpp"
#include "dist-runtime/kernels/random.hpp"

namespace drover::wire {

enum class Method { hello, sample, rows, sums, split, gradients, edges };

inline constexpr std::array<std::string_view, 7> method_paths{
    "/drover.Store/Hello", "/drover.Store/Sample",    "/drover.Store/Rows", "/drover.Store/Sums",
    "/drover.Store/Split", "/drover.Store/Gradients", "/drover.Store/Edges"};

/// The metadata key under which every call carries the job's secret.
inline constexpr const char* secret_key = "drover-secret";

inline constexpr size_t max_request_bytes = 4 * mib;
inline constexpr size_t max_reply_bytes = gib;

/// Replies of about 1 MiB stay in the CPU's cache between gRPC's copies.
constexpr size_t rows_per_call(size_t row_bytes) {
  return mib / std::max(row_bytes, sizeof(NodeId)) + 1;
}

// Hello takes nothing, and answers with the graph's id.

/// What is told of a node.
enum class Detail : uint32_t {
  neighbours,
  relations,  ///< The neighbours in order of relation, and then each one's relation.
  degree,     ///< That alone.
};

/// Followed by `left_out` of LeftOut, and then by node ids. The reply has, for each node, a count
/// and that many words.
struct Sample {
  Key key;
  int32_t fanout = 0;
  Detail detail = Detail::neighbours;
  uint64_t left_out = 0;
};

/// Followed by node ids, and the reply is their rows. For Sums it is followed by runs of a count
/// and that many ids, and the reply has the sum of each run's rows.
struct Rows {
  ColumnId column{};
};

/// The reply is `count` node ids of one part's share of a split.
struct SplitSlice {
  int32_t part = 0;
  int32_t split = 0;
  uint32_t first = 0;
  uint32_t count = 0;
  uint32_t node_type = 0;
};

// Edges takes 64-bit positions among the host's edges that carry messages, and answers with a
// Triple for each. To no positions it answers with the 64-bit count of those edges.

/// One of the `pieces` in which a rank sends a step's gradients of a server's embeddings. It is
/// followed by node ids, and then by a gradient for each. The reply is empty.
struct Gradients {
  uint64_t step = 0;  ///< From 1.
  uint32_t rank = 0;
  uint32_t piece = 0;
  uint32_t pieces = 0;
  uint32_t unused = 0;
};

}  // namespace drover::wire

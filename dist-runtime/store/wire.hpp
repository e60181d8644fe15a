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

enum class Method { hello, sample, rows, sums, split };

inline constexpr std::array<std::string_view, 5> method_paths{
    "/drover.Store/Hello", "/drover.Store/Sample", "/drover.Store/Rows", "/drover.Store/Sums",
    "/drover.Store/Split"};

/// The metadata key under which every call carries the job's secret.
inline constexpr const char* secret_key = "drover-secret";

inline constexpr size_t max_request_bytes = 4 * mib;
inline constexpr size_t max_reply_bytes = gib;

/// Replies of about 1 MiB stay in the CPU's cache between gRPC's copies.
constexpr size_t rows_per_call(size_t row_bytes) {
  return mib / std::max(row_bytes, sizeof(NodeId)) + 1;
}

// Hello takes nothing, and answers with the graph's id.

/// Followed by node ids. The reply has, for each, a count and that many neighbours.
struct Sample {
  Key key;
  int64_t fanout = 0;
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
};

}  // namespace drover::wire

#pragma once

#include <cstdint>

namespace drover::protocol {

/// Where an epoch's training time went. Times are means over the ranks, and counts are sums.
struct EpochCosts {
  double waiting_seconds = 0;  ///< For batches.
  double compute_seconds = 0;
  double all_reduce_seconds =
      0;                       ///< What the backward pass did not hide, and waits for slower ranks.
  uint64_t remote_rows = 0;    ///< Rows that batches used from other hosts.
  uint64_t cached_rows = 0;    ///< Remote rows that were found in the cache.
  uint64_t network_bytes = 0;  ///< Requests to servers and their replies.
};

}  // namespace drover::protocol

#pragma once

#include <string_view>

namespace drover::protocol {

/// Why a job failed. Scripts and job records have these names, with dashes.
enum class Cause {
  exit,
  signal,
  out_of_memory,
  shm_full,
  disk_full,
  stopped,
  stalled,
  rendezvous,
  network,
  unreachable,
  host_lost,
  supervisor_lost,
  preflight,
  bad_data,
  device,
};

std::string_view name(Cause cause);

}  // namespace drover::protocol

#pragma once

#include "base/write_behind.hpp"
#include "protocol/runtime.hpp"

namespace drover::data {

class ControlChannel;

/// A process's place in the job, as the launcher assigned it.
struct RankInfo {
  const protocol::HostLayout& host() const { return job.hosts.at(self.host); }
  int ranks() const { return job.hosts.back().ranks.end; }
  /// The trainer that reads and writes a part's files.
  int owner_of(int part) const;
  /// Limits the dirty pages of writes to the host's embeddings.
  WriteBehind embeddings_disk() const;

  protocol::Assignment self;
  protocol::JobConfig job;
  const ControlChannel* channel = nullptr;  ///< It has the process's descriptors.
  std::vector<std::string> servers;         ///< "address:port" by server, from the first gate on.
};

}  // namespace drover::data

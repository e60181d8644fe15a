#pragma once

// The two files of a DistDGL job. DGL reads them too, so they are held to its rules and not to
// ours.

#include <string>
#include <vector>

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover::launcher {

/// Each machine's address, and its first server's port.
std::vector<protocol::Endpoint> read_ip_config(const fs::path& path);

struct DglPartition {
  struct Part {
    std::string graph;
    std::vector<std::string> features;
  };
  std::string graph_name;
  std::vector<Part> parts;
};

DglPartition read_part_config(const fs::path& path);

}  // namespace drover::launcher

#pragma once

// The kernel's tables of TCP sockets.

#include <map>
#include <set>

#include "base/procfs.hpp"
#include "protocol/control.hpp"

namespace drover {

struct Socket {
  Endpoint local;
  Endpoint remote;
  bool listening = false;
};

/// Those that listen or are established, by inode. An IPv4 address is spelled as one in both
/// tables.
std::map<uint64_t, Socket> read_sockets(const ProcFs& proc);
std::vector<uint64_t> socket_inodes(const ProcFs& proc, pid_t pid);

/// Which of the servers the process is connected to, or is itself.
std::vector<int> servers_reached(const ProcFs& proc, const std::map<uint64_t, Socket>& sockets,
                                 pid_t pid, const std::vector<Endpoint>& servers);

}  // namespace drover

#pragma once

// The kernel's tables of TCP sockets.

#include <array>
#include <map>
#include <set>

#include "base/procfs.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {

struct Socket {
  protocol::Endpoint local;
  protocol::Endpoint remote;
  bool listening = false;
};

/// Formats the kernel's 32-bit words. An IPv4 address is spelled as one, even on an IPv6 socket.
std::string spell_address(const std::array<uint32_t, 4>& address, bool six);

/// The listening and established sockets, by inode.
std::map<uint64_t, Socket> read_sockets(const ProcFs& proc);
std::vector<uint64_t> socket_inodes(const ProcFs& proc, pid_t pid);

/// Which of the servers the process is connected to, or is itself.
std::vector<int> servers_reached(const ProcFs& proc, const std::map<uint64_t, Socket>& sockets,
                                 pid_t pid, const std::vector<protocol::Endpoint>& servers);

}  // namespace drover::supervisor

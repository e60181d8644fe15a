#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

namespace drover::client {

/// Keeps strangers from the ports that Gloo, NCCL and c10d's store open. Gloo takes any connection
/// that begins with a small number for a peer's, and aborts when it runs out of descriptors.
///
/// Those libraries give no access to their sockets. So while a guard lives, its thread looks for
/// the process's new listening sockets, and gives each a filter that drops connections from other
/// addresses than the job's. The filters stay. This is for robustness, and is no authentication.
class PortGuard {
 public:
  explicit PortGuard(const std::set<std::string>& job_addresses);
  PortGuard(const PortGuard&) = delete;
  PortGuard& operator=(const PortGuard&) = delete;
  ~PortGuard();

  /// For when all peers have connected: the new ports take no further connection, but for `kept`.
  void close_ports(uint16_t kept = 0);
  /// For when the trainers could not connect: throws a Fault if a stranger came in before the
  /// filter.
  void blame_strangers();

 private:
  void scan(std::optional<uint16_t> close_all_but = std::nullopt);

  std::set<uint32_t> admitted_;  ///< The last 32 bits of each address.
  std::mutex mutex_;
  std::set<uint16_t> earlier_;  ///< The ports that were open before, which are the user's own.
  std::set<uint16_t> guarded_;
  std::map<std::string, uint16_t> strangers_;  ///< With the port that each has reached.
  std::jthread thread_;
};

}  // namespace drover::client

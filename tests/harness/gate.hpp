#pragma once

#include "tests/harness/cluster.hpp"

namespace drover::testing {

/// Holds one transfer between the launcher and a host after its first 20,000 bytes, so that a test
/// can strike exactly then. It needs namespaces.
class TransferGate {
 public:
  enum class Transfer { upload, copy, fetch };

  /// For the cluster's sshd_settings.
  std::string sshd_settings() const;

  /// The next such transfer is held.
  void close_on(Transfer transfer) const;
  /// The number of the host whose transfer is being held, if one is.
  std::optional<int> held() const;
  /// Kills the processes of that transfer.
  void break_transfer(const Cluster& cluster) const;
  void open() const;

 private:
  TemporaryDirectory files_;
};

/// Kills the host's ends of all its SSH connections.
void break_connections(const FakeHost& host);

}  // namespace drover::testing

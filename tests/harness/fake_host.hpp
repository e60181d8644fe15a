#pragma once

#include <memory>

#include "tests/harness/network.hpp"

namespace drover::testing {

/// A real sshd. With a hub it has its own network, mount and PID namespaces and its own /dev/shm;
/// without one it listens on a loopback port.
class FakeHost {
 public:
  /// `directory` has the cluster's keys. `settings` are further lines for sshd_config.
  FakeHost(int number, const TemporaryDirectory& directory, const NetworkNamespace* hub,
           const std::string& settings);
  FakeHost(const FakeHost&) = delete;
  FakeHost& operator=(const FakeHost&) = delete;
  ~FakeHost();

  void await_sshd();
  const std::string& name() const { return name_; }
  const std::string& address() const { return address_; }
  int port() const { return port_; }
  const std::string& home() const { return home_; }
  std::string sshd_log() const { return sshd_->err(); }

  /// The processes that logins have started and that still run, by their pids outside.
  std::vector<pid_t> processes() const;
  /// From the pid that a process has on the host.
  pid_t outer_pid(pid_t inner) const;

  // These need namespaces.
  /// Runs a shell command on the host, and returns its output.
  std::string shell(const std::string& command) const;
  Words shm_files() const;
  /// One kernel has one table for all that ARP finds, and it is too small for many hosts' pairs.
  void know_neighbours(int hosts) const;
  void set_link(bool up) const;
  /// Drops the incoming packets that an nftables expression matches.
  void drop_packets(const std::string& match) const;
  /// The host's first process, which is sshd.
  pid_t init() const;

 private:
  std::string name_;
  std::string address_ = "127.0.0.1";
  int port_ = 22;
  std::string home_;
  std::string mark_;
  const NetworkNamespace* hub_;
  std::optional<NetworkNamespace> network_;
  std::unique_ptr<Program> sshd_;
};

/// The living processes with this "NAME=value" in their environment.
std::vector<pid_t> processes_marked(const std::string& mark);

}  // namespace drover::testing

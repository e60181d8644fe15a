#pragma once

#include "launcher/job/events.hpp"

namespace drover::launcher {

/// The start-up gates that end in the barrier, and the key-value store through which trainers find
/// each other. A user's command has only the last gate, and reaches it by being executed.
class Barrier {
 public:
  explicit Barrier(const Plan& plan);

  /// Returns the release if this was the last process missing at the gate.
  std::optional<protocol::Release> arrive(size_t process, const protocol::Reached& reached);
  bool open() const { return open_; }
  /// Opens the barrier for trainers that finished before they were seen to arrive.
  void lift() { open_ = true; }
  protocol::Gate gate() const { return gate_; }
  bool has_arrived(size_t process) const { return open_ || arrived_.contains(process); }
  std::vector<size_t> missing() const;

  /// Returns the processes that were waiting for the key.
  std::vector<size_t> set(const std::string& key, const std::string& value);
  /// If the key has no value yet, notes that the process waits for it.
  std::optional<std::string> get(size_t process, const std::string& key);

 private:
  const Plan& plan_;
  protocol::Gate gate_;
  bool open_ = false;
  std::set<size_t> arrived_;
  std::vector<std::string> servers_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::vector<size_t>> waiting_;
};

}  // namespace drover::launcher

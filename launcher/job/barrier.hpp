#pragma once

#include "launcher/job/events.hpp"

namespace drover {

/// The row of gates that ends in the barrier, and the keys through which trainers find each other.
/// A user's command has only the last gate, and reaches it by being executed.
class Barrier {
 public:
  explicit Barrier(const Plan& plan);

  /// Returns the release if that was the last process to be missing.
  std::optional<Release> arrive(size_t process, const Reached& reached);
  bool open() const { return open_; }
  /// For trainers that have finished before anybody saw them arrive.
  void lift() { open_ = true; }
  Gate gate() const { return gate_; }
  bool has_arrived(size_t process) const { return open_ || arrived_.contains(process); }
  std::vector<size_t> missing() const;

  /// Returns those that were waiting for the key.
  std::vector<size_t> set(const std::string& key, const std::string& value);
  /// With no value yet, the process is noted as waiting for it.
  std::optional<std::string> get(size_t process, const std::string& key);

 private:
  const Plan& plan_;
  Gate gate_;
  bool open_ = false;
  std::set<size_t> arrived_;
  std::vector<std::string> servers_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::vector<size_t>> waiting_;
};

}  // namespace drover

#pragma once

#include <span>
#include <string>

#include "protocol/progress.hpp"

namespace drover::client {

/// Where ranks leave their addresses for one another.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;
  virtual void set(const std::string& key, const std::string& value) = 0;
  /// Waits until the key is set.
  virtual std::string get(const std::string& key) = 0;
};

/// What the client needs of the trainers' process group. It is not encrypted, so nothing of the
/// graph may go through it: use Collectives for that.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  /// All ranks call this together. `label` is what the progress page shows meanwhile.
  virtual void sum(std::span<int64_t> values, protocol::Activity label) = 0;
  /// Each of these two waits for the other rank's call of the other.
  virtual void signal(int rank) = 0;
  virtual void await_signal(int rank) = 0;
};

}  // namespace drover::client

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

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

/// What the client needs of the trainers' process group. All ranks make each collective call
/// together, and `label` is what the progress page shows meanwhile.
class Collectives {
 public:
  virtual ~Collectives() = default;

  /// All-gather: returns every rank's `own`, by rank.
  virtual std::vector<std::string> gather(std::string_view own, protocol::Activity label) = 0;

  /// Gives every rank the `bytes` of `root`, with no second copy.
  virtual void broadcast(std::string& bytes, int root, protocol::Activity label) = 0;
  virtual void send(std::span<std::byte> bytes, int rank) = 0;
  virtual void receive(std::span<std::byte> bytes, int rank) = 0;
  virtual int rank() const = 0;
};

}  // namespace drover::client

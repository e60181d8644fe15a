#pragma once

#include <mutex>

#include "base/range.hpp"
#include "dist-runtime/data/rpc/calls.hpp"

namespace drover::data {

/// The messages that a host's trainers have left for other ranks; see client/collectives.hpp.
class Mailboxes {
 public:
  explicit Mailboxes(Range ranks) : ranks_(ranks), messages_(ranks.size() * PostMessage::slots) {}

  void post(const PostMessage& call);
  Buffer<std::byte> read(const ReadMessage& call);

 private:
  Buffer<std::byte>& find(int sender, uint32_t slot);

  Range ranks_;
  std::mutex mutex_;
  std::vector<Buffer<std::byte>> messages_;
};

}  // namespace drover::data

#include "dist-runtime/data/rpc/mailboxes.hpp"

#include "base/error.hpp"

namespace drover::data {

Buffer<std::byte>& Mailboxes::find(int sender, uint32_t slot) {
  if (!ranks_.contains(sender) || slot >= PostMessage::slots) fail("there is no such mailbox");
  return messages_[(sender - ranks_.begin) * PostMessage::slots + slot];
}

void Mailboxes::post(const PostMessage& call) {
  if (call.bytes.size() > PostMessage::most_bytes) fail("the message is too large");
  const std::scoped_lock lock(mutex_);
  find(call.sender, call.slot).assign(call.bytes.begin(), call.bytes.end());
}

Buffer<std::byte> Mailboxes::read(const ReadMessage& call) {
  const std::scoped_lock lock(mutex_);
  const std::span<const std::byte> message = find(call.sender, call.slot);
  if (call.offset > message.size() || call.bytes > message.size() - call.offset)
    fail("the slice runs past the message");
  const auto slice = message.subspan(call.offset, call.bytes);
  return {slice.begin(), slice.end()};
}

}  // namespace drover::data

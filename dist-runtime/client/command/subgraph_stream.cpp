#include "dist-runtime/client/command/subgraph_stream.hpp"

#include "dist-runtime/data/rpc/relay.hpp"

namespace drover::client {

LocalSocket connect_to_sampler(const LocalSocket& link, data::ConnectionKind kind,
                               const std::string& name) {
  std::optional<LocalSocket> socket = data::open_connection(link, kind);
  if (!socket) data::lose_sampler(name);
  return std::move(*socket);
}

SubgraphStream::SubgraphStream(const LocalSocket& link, const data::SubgraphSpec& spec, int sampler,
                               std::string name, protocol::Progress progress)
    : name_(std::move(name)),
      socket_(connect_to_sampler(link, data::ConnectionKind::loader, name_)),
      sampler_(sampler),
      progress_(progress) {
  check(data::send_spec(socket_, spec));
}

void SubgraphStream::check(bool connected) const {
  if (!connected) data::lose_sampler(name_);
}

void SubgraphStream::order(const data::BatchOrder& order) const {
  data::send_order(socket_, order);  // If the sampler has closed, receive() tells why.
}

std::optional<SubgraphStream::Batch> SubgraphStream::receive(Duration patience) {
  const protocol::Waiting waiting(progress_, protocol::Activity::awaiting_batch, sampler_);
  if (!socket_.is_readable(patience)) return std::nullopt;
  data::BatchReply reply;
  check(socket_.receive_value(reply));
  if (reply.error_bytes > 0) {
    std::string text(reply.error_bytes, 0);
    check(socket_.receive(std::as_writable_bytes(std::span(text))));
    throw Error(text);
  }
  Batch batch{.common_buffer = reply.common_buffer,
              .arrays = std::vector<data::SubgraphArray>(reply.arrays)};
  for (uint32_t number = 0; batch.new_buffers.size() < reply.new_buffers;) {
    check(socket_.receive_value(number));
    Mapping memory(socket_.take_descriptor().get(), Mapping::Access::write, "a batch");
    memory.populate();
    batch.new_buffers.emplace_back(number, std::move(memory));
  }
  check(socket_.receive(std::as_writable_bytes(std::span(batch.arrays))));
  progress_.beat();
  return batch;
}

}  // namespace drover::client

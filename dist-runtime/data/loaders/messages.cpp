#include "dist-runtime/data/loaders/messages.hpp"

#include <unistd.h>

#include <cstring>

#include "protocol/reflection.hpp"

namespace drover::data {
namespace {

bool send_message(const LocalSocket& socket, std::string_view bytes) {
  const Fd memory = make_memfd("drover-message");
  write_all(memory.get(), bytes, "a message");
  lseek(memory.get(), 0, SEEK_SET);
  return socket.send_value('m', memory.get());
}

std::optional<std::string> receive_message(LocalSocket& socket) {
  char carrier = 0;
  if (!socket.receive_value(carrier)) return std::nullopt;
  return read_to_end(socket.take_descriptor().get(), "a message");
}

template <class Element>
void write_list(std::string& bytes, const std::vector<Element>& list) {
  const uint64_t size = list.size();
  bytes.append(reinterpret_cast<const char*>(&size), sizeof size);
  bytes.append(reinterpret_cast<const char*>(list.data()), size * sizeof(Element));
}

template <class Element>
std::vector<Element> read_list(std::string_view& bytes) {
  uint64_t size = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&size), sizeof size));
  std::vector<Element> list(size);
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(list.data()), size * sizeof(Element)));
  return list;
}

}  // namespace

std::optional<LocalSocket> open_connection(const LocalSocket& link, ConnectionKind kind) {
  auto [ours, theirs] = make_socket_pair();
  if (!link.send_value(kind, theirs.get())) return std::nullopt;
  return LocalSocket(std::move(ours));
}

bool send_spec(const LocalSocket& socket, const SubgraphSpec& spec) {
  return send_message(socket, dump(protocol::reflect(spec)));
}

bool send_order(const LocalSocket& socket, const BatchOrder& order) {
  std::string bytes;
  write_list(bytes, std::vector{order.key});
  write_list(bytes, order.released);
  write_list(bytes, order.discarded);
  write_list(bytes, order.times);
  for (const auto& seeds : order.seeds) write_list(bytes, seeds);
  return send_message(socket, bytes);
}

std::optional<SubgraphSpec> receive_spec(LocalSocket& socket) {
  const auto message = receive_message(socket);
  if (!message) return std::nullopt;
  SubgraphSpec spec;
  protocol::read_reflected(Json::parse(*message), spec);
  return spec;
}

std::optional<BatchOrder> receive_order(LocalSocket& socket) {
  const auto message = receive_message(socket);
  if (!message) return std::nullopt;
  std::string_view bytes = *message;
  BatchOrder order{.key = read_list<uint64_t>(bytes).at(0)};
  order.released = read_list<uint32_t>(bytes);
  order.discarded = read_list<uint32_t>(bytes);
  order.times = read_list<graph::Time>(bytes);
  while (!bytes.empty()) order.seeds.push_back(read_list<graph::NodeId>(bytes));
  return order;
}

}  // namespace drover::data

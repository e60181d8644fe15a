#include "dist-runtime/data/rpc/handlers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "dist-runtime/data/embedding/tables.hpp"
#include "dist-runtime/data/rpc/mailboxes.hpp"
#include "dist-runtime/data/sampling/edge_picker.hpp"
#include "dist-runtime/data/sampling/neighbours.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::data {

namespace {

void check_nodes(const graph::Shard& shard, std::span<const graph::NodeId> nodes) {
  for (const graph::NodeId node : nodes) {
    if (!shard.nodes().contains(node)) fail("node {} is not on this host", index(node));
  }
}

/// Returns the column, once it is known to have a row for each of the nodes.
const graph::Column& check_rows(const graph::Shard& shard, graph::ColumnId id,
                                std::span<const graph::NodeId> nodes) {
  if (static_cast<size_t>(id) >= shard.columns().size())
    fail("there is no column {}", static_cast<size_t>(id));
  for (const graph::NodeId node : nodes) {
    if (shard.has(id, node)) continue;
    check_nodes(shard, {&node, 1});
    fail("node {} has no row in the column {}", index(node), shard.column(id).name);
  }
  return shard.column(id);
}

const graph::Part& find_part(const graph::Shard& shard, int number) {
  const auto part = std::ranges::find(shard.parts(), number, &graph::Part::number);
  if (part == shard.parts().end()) fail("part {} is not on this host", number);
  return *part;
}

template <class Element>
Buffer<Element> room_for(size_t rows, size_t width) {
  if (rows * width * sizeof(Element) > max_reply_bytes) fail("the reply would be too large");
  return Buffer<Element>(rows * width);
}

Buffer<char> handle(const ServerData& served, GetGraphId /*call*/) {
  return {served.manifest.id.begin(), served.manifest.id.end()};
}

Buffer<uint32_t> handle(const ServerData& served, const SampleNeighbours& call) {
  if (call.options.fanout < -1) fail("{} is not a fanout", call.options.fanout);
  if (call.options.detail > SampleDetail::degree) fail("there is no such detail");
  check_nodes(served.shard, call.nodes);
  Buffer<uint32_t> reply;
  sample_neighbours(served.shard, nullptr, call.nodes, call.options,
                    max_reply_bytes / sizeof(uint32_t), reply, call.left_out);
  return reply;
}

Buffer<std::byte> handle(const ServerData& served, const GetRows& call) {
  const graph::Shard& shard = served.shard;
  const auto [id, nodes] = call;
  const graph::Column& column = check_rows(shard, id, nodes);
  const size_t bytes = column.row_bytes();
  auto reply = room_for<std::byte>(nodes.size(), bytes);
  constexpr size_t lookahead = 8;
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (at + lookahead < nodes.size())
      kernels::prefetch(shard.row(id, nodes[at + lookahead]), bytes);
    std::copy_n(shard.row(id, nodes[at]), bytes, reply.data() + at * bytes);
  }
  return reply;
}

Buffer<float> handle(const ServerData& served, const SumRows& call) {
  const graph::Column& column = check_rows(served.shard, call.column, call.nodes);
  if (!is_feature_type(column.type)) fail("the column {} cannot be summed", column.name);
  if (!call.weights.empty() && call.weights.size() != call.nodes.size())
    fail("the request lacks a weight for each node");
  std::vector<int32_t> offsets{0};
  for (const uint32_t length : call.lengths) {
    if (length > call.nodes.size() - offsets.back()) fail("the request ends within a sum");
    offsets.push_back(offsets.back() + static_cast<int32_t>(length));
  }
  Buffer<const float*> terms(call.nodes.size());
  for (size_t at = 0; at < terms.size(); ++at)
    terms[at] = reinterpret_cast<const float*>(served.shard.row(call.column, call.nodes[at]));
  auto reply = room_for<float>(call.lengths.size(), column.width);
  kernels::row_kernels().sum_scattered(
      {.sources = terms.data(), .type = column.type},
      {.offsets = offsets.data(), .weights = call.weights.empty() ? nullptr : call.weights.data()},
      {.end = call.lengths.size()}, column.width, reply.data());
  return reply;
}

Buffer<graph::NodeId> handle(const ServerData& served, const GetSplit& call) {
  const graph::Part& part = find_part(served.shard, call.part);
  if (std::ranges::count(graph::all_splits, call.split) == 0) fail("there is no such split");
  const auto nodes = part.split(call.split, call.node_type);
  if (uint64_t{call.first} + call.count > nodes.size()) fail("the slice runs past the split");
  const auto slice = nodes.subspan(call.first, call.count);
  return {slice.begin(), slice.end()};
}

const graph::MessageIndex& messages_of(const ServerData& served, uint32_t relation) {
  if (relation == all_relations) return served.shard.messages(std::nullopt);
  if (relation >= served.manifest.relations()) fail("there is no relation {}", relation);
  return served.shard.messages(relation);
}

Buffer<uint64_t> handle(const ServerData& served, CountEdges call) {
  return {messages_of(served, call.relation).count()};
}

Buffer<graph::Triple> handle(const ServerData& served, const GetEdges& call) {
  const graph::MessageIndex& messages = messages_of(served, call.relation);
  Buffer<graph::Triple> found;
  found.reserve(call.positions.size());
  for (const uint64_t position : call.positions) {
    if (position >= messages.count()) fail("this host has no edge {}", position);
    found.push_back(messages[position]);
  }
  return found;
}

Buffer<std::byte> handle(const ServerData& served, const GatherRows& call) {
  const graph::Part& part = find_part(served.shard, call.part);
  const std::string name(call.name.begin(), call.name.end());
  const auto& arrays = served.manifest.parts[call.part].arrays;
  const auto array = arrays.find(name);
  if (array == arrays.end()) fail("part {} has no such array", call.part);
  const size_t bytes = array->second.width * element_size(array->second.type);
  if (call.rows.size() * bytes > max_reply_bytes) fail("the reply would be too large");
  const std::byte* stored = part.bytes(name).data();
  Buffer<std::byte> reply(call.rows.size() * bytes);
  for (std::byte* out = reply.data(); const uint64_t row : call.rows) {
    if (row >= array->second.rows) fail("the array has no row {}", row);
    out = std::copy_n(stored + row * bytes, bytes, out);
  }
  return reply;
}

Buffer<uint64_t> handle(const ServerData& served, const SampleEdges& call) {
  if (call.options.fanout < -1) fail("{} is not a fanout", call.options.fanout);
  check_nodes(served.shard, call.nodes);
  Buffer<uint64_t> reply;
  EdgePicker(served.manifest, served.shard, nullptr).pick(call, max_reply_bytes, reply);
  return reply;
}

Buffer<std::byte> handle(const ServerData& served, const ReadArray& call) {
  const auto bytes = find_part(served.shard, call.part).bytes({call.name.begin(), call.name.end()});
  if (call.offset > bytes.size() ||
      call.bytes > std::min(bytes.size() - call.offset, max_reply_bytes))
    fail("the slice runs past the array");
  const auto slice = bytes.subspan(call.offset, call.bytes);
  return {slice.begin(), slice.end()};
}

Buffer<char> handle(const ServerData& served, const GetIds& call) {
  if (call.node_type >= served.manifest.node_types.size()) fail("there is no such node type");
  check_nodes(served.shard, call.nodes);
  Buffer<char> reply;
  for (const graph::NodeId node : call.nodes) {
    const graph::Part& part = served.shard.part_of(node);
    const std::string id =
        part.original_id(call.node_type, index(node) - part.nodes_of(call.node_type).begin);
    const auto length = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(id.size()));
    reply.insert(reply.end(), length.begin(), length.end());
    reply.insert(reply.end(), id.begin(), id.end());
    if (reply.size() > max_reply_bytes) fail("the reply would be too large");
  }
  return reply;
}

Buffer<std::byte> handle(const ServerData& served, const OpenTable& call) {
  if (served.embeddings == nullptr) fail("this job trains no embeddings");
  served.embeddings->open(call.table);
  return {};
}

Buffer<std::byte> handle(const ServerData& served, const PushGradients& call) {
  if (served.embeddings == nullptr) fail("this job trains no embeddings");
  served.embeddings->receive(call);
  return {};
}

Buffer<std::byte> handle(const ServerData& served, const PostMessage& call) {
  if (served.mailboxes == nullptr) fail("this server keeps no messages");
  served.mailboxes->post(call);
  return {};
}

Buffer<std::byte> handle(const ServerData& served, const ReadMessage& call) {
  if (served.mailboxes == nullptr) fail("this server keeps no messages");
  return served.mailboxes->read(call);
}

}  // namespace

OwnedBytes answer(const ServerData& served, const Call& call) {
  return std::visit(
      [&]<class Kind>(const Kind& held) {
        Buffer<typename Kind::Reply> reply = handle(served, held);
        return OwnedBytes(std::move(reply));
      },
      call);
}

}  // namespace drover::data

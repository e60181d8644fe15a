#include "dist-runtime/store/handlers.hpp"

#include <cstring>

#include "base/error.hpp"
#include "dist-runtime/embedding/owner.hpp"
#include "dist-runtime/kernels/kernels.hpp"
#include "dist-runtime/sampling/neighbours.hpp"

namespace drover {
namespace {

template <class Head>
Head take_head(std::span<const std::byte>& request) {
  if (request.size() < sizeof(Head)) fail("the request is cut short");
  Head head;
  std::memcpy(&head, request.data(), sizeof head);
  request = request.subspan(sizeof head);
  return head;
}

Buffer<NodeId> take_words(std::span<const std::byte> request) {
  if (request.size() % sizeof(NodeId) != 0) fail("the request ends within a node id");
  Buffer<NodeId> words(request.size() / sizeof(NodeId));
  std::ranges::copy(request, reinterpret_cast<std::byte*>(words.data()));
  return words;
}

void check_nodes(std::span<const NodeId> nodes, const Shard& shard) {
  for (const NodeId node : nodes) {
    if (!shard.nodes().contains(node)) fail("node {} is not on this host", index(node));
  }
}

Buffer<NodeId> take_nodes(std::span<const std::byte> request, const Shard& shard) {
  Buffer<NodeId> nodes = take_words(request);
  check_nodes(nodes, shard);
  return nodes;
}

void check_rows(std::span<const NodeId> nodes, const Shard& shard, ColumnId column) {
  for (const NodeId node : nodes) {
    if (shard.has(column, node)) continue;
    check_nodes({&node, 1}, shard);
    fail("node {} has no row in column {}", index(node), static_cast<uint32_t>(column));
  }
}

ColumnId take_column(std::span<const std::byte>& request, const Shard& shard) {
  const ColumnId column = take_head<wire::Rows>(request).column;
  if (!shard.has(column)) fail("there is no column {}", static_cast<uint32_t>(column));
  return column;
}

Words room_for(size_t rows, size_t row_bytes) {
  if (rows * row_bytes > wire::max_reply_bytes) fail("the reply would be too large");
  return Words(rows * row_bytes / sizeof(uint32_t));
}

Words as_words(std::span<const std::byte> bytes) {
  Words words((bytes.size() + 3) / 4, 0);
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(words.data()));
  return words;
}

Words sample(const Shard& shard, std::span<const std::byte> request) {
  const auto head = take_head<wire::Sample>(request);
  if (head.fanout < -1) fail("{} is not a fanout", head.fanout);
  if (head.detail > wire::Detail::degree) fail("there is no such detail");
  std::vector<LeftOut> left_out;
  while (left_out.size() < head.left_out) left_out.push_back(take_head<LeftOut>(request));
  Words reply;
  sample_neighbours(shard, nullptr, take_nodes(request, shard), head,
                    wire::max_reply_bytes / sizeof(uint32_t), reply, left_out);
  return reply;
}

Words rows(const Shard& shard, std::span<const std::byte> request) {
  const ColumnId column = take_column(request, shard);
  const Buffer<NodeId> nodes = take_words(request);
  check_rows(nodes, shard, column);
  const size_t bytes = shard.row_bytes(column);
  Words reply = room_for(nodes.size(), bytes);
  auto* out = reinterpret_cast<std::byte*>(reply.data());
  constexpr size_t lookahead = 8;
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (at + lookahead < nodes.size()) prefetch(shard.row(column, nodes[at + lookahead]), bytes);
    std::copy_n(shard.row(column, nodes[at]), bytes, out + at * bytes);
  }
  return reply;
}

Words sums(const Shard& shard, std::span<const std::byte> request) {
  const ColumnId column = take_column(request, shard);
  const Buffer<NodeId> words = take_words(request);
  std::vector<int32_t> offsets{0};
  std::vector<const float*> terms;
  for (std::span<const NodeId> rest = words; !rest.empty();) {
    const size_t count = index(rest[0]);
    if (count >= rest.size()) fail("the request ends within a sum");
    const auto nodes = rest.subspan(1, count);
    check_rows(nodes, shard, column);
    for (const NodeId node : nodes)
      terms.push_back(reinterpret_cast<const float*>(shard.row(column, node)));
    offsets.push_back(static_cast<int32_t>(terms.size()));
    rest = rest.subspan(1 + count);
  }
  const size_t bytes = shard.row_bytes(column);
  Words reply = room_for(offsets.size() - 1, bytes);
  kernels().sum_rows(terms.data(), {.offsets = offsets.data(), .end = offsets.size() - 1},
                     bytes / sizeof(float), reinterpret_cast<float*>(reply.data()));
  return reply;
}

Words split(const Shard& shard, std::span<const std::byte> request) {
  const auto slice = take_head<wire::SplitSlice>(request);
  const auto part = std::ranges::find(shard.parts(), slice.part, &Part::number);
  if (part == shard.parts().end()) fail("part {} is not on this host", slice.part);
  if (slice.split < 0 || std::cmp_greater_equal(slice.split, all_splits.size())) {
    fail("there is no split {}", slice.split);
  }
  const auto nodes = part->split(static_cast<Split>(slice.split), slice.node_type);
  if (uint64_t{slice.first} + slice.count > nodes.size()) fail("the slice runs past the split");
  return as_words(std::as_bytes(nodes.subspan(slice.first, slice.count)));
}

Words edges(const Shard& shard, std::span<const std::byte> request) {
  const uint64_t count = shard.message_count();
  if (request.empty()) return as_words(std::as_bytes(std::span(&count, 1)));
  std::vector<Triple> found;
  while (!request.empty()) {
    const auto position = take_head<uint64_t>(request);
    if (position >= count) fail("this host has no edge {}", position);
    found.push_back(shard.message(position));
  }
  return as_words(std::as_bytes(std::span(found)));
}

Words gradients(RowOwner* owner, std::span<const std::byte> request) {
  if (owner == nullptr) fail("this job trains no embeddings");
  const auto head = take_head<wire::Gradients>(request);
  owner->receive(head, request);
  return {};
}

}  // namespace

Words answer(const Served& served, wire::Method method, std::span<const std::byte> request) {
  const Shard& shard = served.shard;
  switch (method) {
    case wire::Method::hello:
      return as_words(std::as_bytes(std::span(served.graph_id)));
    case wire::Method::sample:
      return sample(shard, request);
    case wire::Method::rows:
      return rows(shard, request);
    case wire::Method::sums:
      return sums(shard, request);
    case wire::Method::split:
      return split(shard, request);
    case wire::Method::gradients:
      return gradients(served.embeddings, request);
    case wire::Method::edges:
      return edges(shard, request);
  }
  fail("there is no such method");
}

}  // namespace drover

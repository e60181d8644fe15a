#include "dist-runtime/embedding/owner.hpp"

#include <cstring>

#include "base/error.hpp"
#include "dist-runtime/embedding/optimizer.hpp"
#include "dist-runtime/graph/share.hpp"
#include "dist-runtime/kernels/kernels.hpp"

namespace drover {

NodeRange owned_nodes(NodeRange host_nodes, Range host_servers, int server) {
  const Share share = share_of(host_nodes.size(), server - host_servers.begin, host_servers.size());
  const auto begin = static_cast<uint32_t>(host_nodes.begin + share.first);
  return {.begin = begin, .end = static_cast<uint32_t>(begin + share.count)};
}

RowOwner::RowOwner(const TrainSpec& train, Shard& shard, NodeRange nodes, int ranks,
                   WriteBehind disk, Progress progress)
    : train_(train),
      shard_(shard),
      nodes_(nodes),
      disk_(disk),
      progress_(progress),
      contributions_(ranks),
      touched_(nodes.end) {}

RowOwner::Piece RowOwner::parse(std::span<const std::byte> body) const {
  const size_t width = train_.embedding_dim;
  const size_t each = sizeof(NodeId) + width * sizeof(float);
  if (body.size() % each != 0) fail("the request ends within a gradient");
  const size_t count = body.size() / each;
  Piece piece{.nodes = Buffer<NodeId>(count), .gradients = Buffer<float>(count * width)};
  std::ranges::copy(body.first(count * sizeof(NodeId)),
                    reinterpret_cast<std::byte*>(piece.nodes.data()));
  std::ranges::copy(body.subspan(count * sizeof(NodeId)),
                    reinterpret_cast<std::byte*>(piece.gradients.data()));
  for (const NodeId node : piece.nodes) {
    if (!nodes_.contains(node)) fail("node {} is not this server's", index(node));
  }
  return piece;
}

void RowOwner::receive(const wire::Gradients& head, std::span<const std::byte> body) {
  Piece piece = parse(body);
  const std::scoped_lock lock(mutex_);
  if (head.rank >= contributions_.size()) fail("there is no rank {}", head.rank);
  if (gathering_ ? head.step != step_ : head.step <= step_) {
    fail("gradients of step {} came after those of step {}", head.step, step_);
  }
  Contribution& from = contributions_[head.rank];
  if (head.piece >= head.pieces || from.pieces.contains(head.piece) ||
      (from.expected != 0 && from.expected != head.pieces)) {
    fail("piece {} of {} does not fit with rank {}'s others", head.piece, head.pieces, head.rank);
  }
  step_ = head.step;
  gathering_ = true;
  from.expected = head.pieces;
  from.pieces[head.piece] = std::move(piece);
  if (from.pieces.size() == from.expected && ++complete_ == contributions_.size()) apply();
}

void RowOwner::apply() {
  const size_t width = train_.embedding_dim;
  touched_.clear();
  sums_.clear();
  for (Contribution& from : contributions_) {
    for (const auto& [number, piece] : from.pieces) {
      for (size_t at = 0; at < piece.nodes.size(); ++at) {
        const size_t first = touched_.insert(piece.nodes[at]) * width;
        if (first == sums_.size()) sums_.resize(first + width, 0.0F);
        const float* gradient = piece.gradients.data() + at * width;
        for (size_t column = 0; column < width; ++column) sums_[first + column] += gradient[column];
      }
    }
    from = {};
  }
  complete_ = 0;
  gathering_ = false;

  constexpr size_t lookahead = 4;
  constexpr size_t page = 4096;
  const RowUpdate update(train_, step_);
  const std::span<const NodeId> nodes = touched_.nodes();
  for (size_t at = 0; at < nodes.size(); ++at) {
    const std::span<float> row = shard_.writable_row(ColumnId::embeddings, nodes[at]);
    if (at + lookahead < nodes.size()) {
      prefetch(shard_.row(ColumnId::embeddings, nodes[at + lookahead]), row.size_bytes());
    }
    update.apply(row, std::span(sums_).subspan(at * width, width));
    disk_.note(row.size_bytes() + page);
    if (at % 1024 == 0) progress_.beat();
  }
}

}  // namespace drover

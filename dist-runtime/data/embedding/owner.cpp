#include "dist-runtime/data/embedding/owner.hpp"

#include <cstring>

#include "base/error.hpp"
#include "dist-runtime/data/embedding/optimizer.hpp"
#include "dist-runtime/data/kernels/row_kernels.hpp"
#include "dist-runtime/graph/share.hpp"

namespace drover::data {

graph::NodeRange owned_nodes(graph::NodeRange host_nodes, Range host_servers, int server) {
  const graph::Share share =
      graph::share_of(host_nodes.size(), server - host_servers.begin, host_servers.size());
  const auto begin = static_cast<uint32_t>(host_nodes.begin + share.first);
  return {.begin = begin, .end = static_cast<uint32_t>(begin + share.count)};
}

RowOwner::RowOwner(graph::Shard& shard, graph::ColumnId column, catalog::RowOptimizer optimizer,
                   graph::NodeRange nodes, int ranks, WriteBehind disk, protocol::Progress progress)
    : shard_(shard),
      column_(column),
      optimizer_(optimizer),
      nodes_(nodes),
      disk_(disk),
      progress_(progress),
      contributions_(ranks),
      touched_(nodes.end) {}

void RowOwner::receive(const PushGradients& call) {
  if (call.gradients.size() != call.nodes.size() * shard_.column(column_).width)
    fail("the request lacks a gradient for each node");
  for (const graph::NodeId node : call.nodes) {
    if (!nodes_.contains(node) || !shard_.has(column_, node))
      fail("node {} is not this server's", index(node));
  }
  Piece piece{.nodes = Buffer<graph::NodeId>(call.nodes.size()),
              .gradients = Buffer<float>(call.gradients.size())};
  std::ranges::copy(call.nodes, piece.nodes.begin());
  std::ranges::copy(call.gradients, piece.gradients.begin());
  const std::scoped_lock lock(mutex_);
  if (call.rank >= contributions_.size()) fail("there is no rank {}", call.rank);
  if (gathering_ ? call.step != step_ : call.step <= step_) {
    fail("gradients of step {} came after those of step {}", call.step, step_);
  }
  Contribution& from = contributions_[call.rank];
  if (call.piece >= call.pieces || from.pieces.contains(call.piece) ||
      (from.expected != 0 && from.expected != call.pieces)) {
    fail("piece {} of {} does not fit with rank {}'s others", call.piece, call.pieces, call.rank);
  }
  step_ = call.step;
  if (call.rank == 0) learning_rate_ = call.learning_rate;
  gathering_ = true;
  from.expected = call.pieces;
  from.pieces[call.piece] = std::move(piece);
  if (from.pieces.size() == from.expected && ++complete_ == contributions_.size()) apply();
}

void RowOwner::apply() {
  const size_t width = shard_.column(column_).width;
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
  const RowUpdate update(optimizer_, learning_rate_, step_);
  const std::span<const graph::NodeId> nodes = touched_.nodes();
  for (size_t at = 0; at < nodes.size(); ++at) {
    const std::span<float> row = shard_.writable_row(column_, nodes[at]);
    if (at + lookahead < nodes.size()) {
      prefetch(shard_.row(column_, nodes[at + lookahead]), row.size_bytes());
    }
    update.apply(row, std::span(sums_).subspan(at * width, width));
    disk_.note(row.size_bytes() + page);
    if (at % 1024 == 0) progress_.beat();
  }
}

}  // namespace drover::data

#include "dist-runtime/data/embedding/owner.hpp"

#include <numeric>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "dist-runtime/data/embedding/optimizer.hpp"
#include "dist-runtime/graph/share.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::data {
namespace {

struct Term {
  graph::NodeId node;
  const float* gradient;
};

/// A radix sort, which keeps a node's terms in their order. The table is then read from start to
/// end.
void sort_by_node(Buffer<Term>& terms, graph::NodeRange nodes) {
  constexpr int bits = 11;
  Buffer<Term> sorted(terms.size());
  for (int shift = 0; shift < std::bit_width(nodes.size()); shift += bits) {
    const auto digit = [&](const Term& term) {
      return (index(term.node) - nodes.begin) >> shift & ((1U << bits) - 1);
    };
    std::array<uint32_t, 1U << bits> places{};
    for (const Term& term : terms) ++places[digit(term)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    for (const Term& term : terms) sorted[places[digit(term)]++] = term;
    terms.swap(sorted);
  }
}

}  // namespace

graph::NodeRange owned_nodes(graph::NodeRange host_nodes, Range host_servers, int server) {
  const graph::Share share =
      graph::share_of(host_nodes.size(), server - host_servers.begin, host_servers.size());
  const auto begin = static_cast<uint32_t>(host_nodes.begin + share.first);
  return {.begin = begin, .end = static_cast<uint32_t>(begin + share.count)};
}

RowOwner::RowOwner(const Server& server, graph::ColumnId column, catalog::RowOptimizer optimizer,
                   WriteBehind disk)
    : server_(server),
      column_(column),
      optimizer_(optimizer),
      disk_(disk),
      contributions_(server.ranks) {}

void RowOwner::receive(const PushGradients& call) {
  const size_t floats = call.nodes.size() * server_.shard.column(column_).width;
  Piece piece{.nodes = {call.nodes.begin(), call.nodes.end()}};
  if (call.staged_at == PushGradients::not_staged) {
    piece.received.resize(call.gradients.size());
    std::ranges::copy(call.gradients, piece.received.begin());
    piece.gradients = piece.received;
  } else if (call.staged_at <= server_.staged.size()) {
    piece.gradients = server_.staged.subspan(
        call.staged_at, std::min(floats, server_.staged.size() - call.staged_at));
  }
  if (piece.gradients.size() != floats) fail("the request lacks a gradient for each node");
  for (const graph::NodeId node : call.nodes) {
    if (!server_.nodes.contains(node) || !server_.shard.has(column_, node))
      fail("node {} is not this server's", index(node));
  }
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
  size_t rows = 0;
  for (const Contribution& from : contributions_) {
    for (const auto& [number, piece] : from.pieces) rows += piece.nodes.size();
  }
  // With the rows on disk, more threads would only dirty more pages.
  const size_t threads = disk_.has_file() ? 1 : std::clamp<size_t>(rows / 2048, 1, server_.threads);
  on_threads(threads, [&](size_t thread) { update(thread, threads); });
  for (Contribution& from : contributions_) from = {};
  complete_ = 0;
  gathering_ = false;
}

void RowOwner::update(size_t thread, size_t threads) {
  const size_t width = server_.shard.column(column_).width;
  Buffer<Term> terms;
  for (const Contribution& from : contributions_) {
    for (const auto& [number, piece] : from.pieces) {
      for (size_t at = 0; at < piece.nodes.size(); ++at) {
        // Runs of nodes in turn, since the rows that a batch touches often lie together.
        if (index(piece.nodes[at]) / 256 % static_cast<uint32_t>(threads) == thread)
          terms.push_back({piece.nodes[at], &piece.gradients[at * width]});
      }
    }
  }
  sort_by_node(terms, server_.nodes);

  constexpr size_t lookahead = 8;
  constexpr size_t page = 4096;
  const RowUpdate rule(optimizer_, learning_rate_, step_);
  std::vector<float> sum(width);
  for (size_t at = 0; at < terms.size(); ++at) {
    const graph::NodeId node = terms[at].node;
    const std::span<float> row = server_.shard.writable_row(column_, node);
    if (at + lookahead < terms.size()) {
      kernels::prefetch(server_.shard.row(column_, terms[at + lookahead].node), row.size_bytes());
      kernels::prefetch(terms[at + lookahead].gradient, width * sizeof(float));
    }
    if (at % 1024 == 0) server_.progress.beat();
    std::span gradient(terms[at].gradient, width);
    for (; at + 1 < terms.size() && terms[at + 1].node == node; gradient = sum) {
      std::transform(gradient.begin(), gradient.end(), terms[++at].gradient, sum.begin(),
                     std::plus());
    }
    rule.apply(row, gradient);
    if (disk_.has_file()) disk_.note(row.size_bytes() + page);
  }
}

}  // namespace drover::data

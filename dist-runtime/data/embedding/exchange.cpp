#include "dist-runtime/data/embedding/exchange.hpp"

#include "dist-runtime/data/embedding/owner.hpp"
#include "dist-runtime/data/kernels/row_kernels.hpp"

namespace drover::data {
namespace {

std::vector<Peer> peers_of(const std::vector<RowExchange::Owner>& owners) {
  std::vector<Peer> peers(owners.size());
  std::ranges::transform(owners, peers.begin(), &RowExchange::Owner::peer);
  return peers;
}

}  // namespace

RowExchange::RowExchange(GraphAccess graph, graph::ColumnId column,
                         const std::vector<Owner>& owners, const Dialer& dial, int rank,
                         protocol::Progress progress)
    : graph_(graph),
      column_(column),
      stored_(graph.shard.column(column_)),
      width_(stored_.width),
      rank_(rank),
      progress_(progress),
      fetcher_(graph),
      owners_(dial(peers_of(owners), progress)),
      places_(owners.size()) {
  for (const Owner& owner : owners) ends_.push_back(owner.nodes.end);
}

void RowExchange::pull_some_types() {
  piece_nodes_.clear();
  std::ranges::copy_if(nodes_, std::back_inserter(piece_nodes_),
                       std::bind_front(&RowExchange::has_row, this));
  fetcher_.start(column_, piece_nodes_);
  graph_.servers.wait();
  rows_.assign(nodes_.size() * width_, 0.0F);
  for (size_t at = 0, next = 0; at < nodes_.size(); ++at) {
    if (has_row(nodes_[at])) std::copy_n(fetcher_.rows()[next++], width_, &rows_[at * width_]);
    if (at % 4096 == 0) progress_.beat();
  }
}

std::span<float> RowExchange::pull(std::span<const graph::NodeId> nodes) {
  if (width_ == 0) return {};
  const uint64_t before = graph_.servers.bytes();
  nodes_.assign(nodes.begin(), nodes.end());
  if (!stored_.node_types.empty()) {
    pull_some_types();
    bytes_ += graph_.servers.bytes() - before;
    return rows_;
  }
  fetcher_.start(column_, nodes);
  graph_.servers.wait();
  bytes_ += graph_.servers.bytes() - before;
  rows_.resize(nodes.size() * width_);
  constexpr size_t at_once = 4096;  // The rows may be on disk.
  for (size_t first = 0; first < nodes.size(); first += at_once) {
    row_kernels().copy_rows(fetcher_.rows().subspan(first, std::min(at_once, nodes.size() - first)),
                            false, width_, rows_.data() + first * width_);
    progress_.beat();
  }
  return rows_;
}

void RowExchange::push(uint64_t step, double learning_rate, std::span<const graph::NodeId> nodes,
                       std::span<const float> gradient) {
  const uint64_t before = owners_->bytes();
  for (auto& places : places_) places.clear();
  for (uint32_t at = 0; at < gradient.size() / width_; ++at) {
    if (!has_row(nodes[at])) continue;
    places_[std::ranges::upper_bound(ends_, index(nodes[at])) - ends_.begin()].push_back(at);
  }
  const size_t most = rows_per_call((width_ + 1) * sizeof(float));
  for (size_t turn = 0; turn < places_.size(); ++turn) {
    const size_t owner = (rank_ + turn) % places_.size();  // Staggers the ranks over the owners.
    if (ends_[owner] == (owner == 0 ? 0 : ends_[owner - 1])) continue;
    std::span<const uint32_t> rest = places_[owner];
    const auto pieces = static_cast<uint32_t>(rest.size() / most + 1);
    for (uint32_t piece = 0; piece < pieces; ++piece) {
      const auto some = rest.first(std::min(most, rest.size()));
      send(owner,
           {.step = step,
            .rank = rank_,
            .piece = piece,
            .pieces = pieces,
            .column = column_,
            .learning_rate = learning_rate,
            .nodes = nodes,
            .gradients = gradient},
           some);
      rest = rest.subspan(some.size());
    }
  }
  owners_->wait();
  bytes_ += owners_->bytes() - before;
}

void RowExchange::send(size_t owner, PushGradients call, std::span<const uint32_t> places) {
  piece_nodes_.resize(places.size());
  piece_gradients_.resize(places.size() * width_);
  for (size_t at = 0; at < places.size(); ++at) {
    piece_nodes_[at] = call.nodes[places[at]];
    std::ranges::copy(call.gradients.subspan(places[at] * width_, width_),
                      &piece_gradients_[at * width_]);
  }
  call.nodes = piece_nodes_;
  call.gradients = piece_gradients_;
  owners_->start(owner, call, std::span<std::byte>());
}

std::vector<RowExchange::Owner> list_owners(std::span<const protocol::HostLayout> hosts,
                                            const graph::Manifest& graph,
                                            std::span<const std::string> endpoints) {
  std::vector<RowExchange::Owner> owners;
  for (const protocol::HostLayout& host : hosts) {
    for (int server = host.servers.begin; server < host.servers.end; ++server) {
      owners.push_back(
          {.peer = {.server = server, .endpoint = endpoints[server]},
           .nodes = owned_nodes(graph::node_range(graph, host.parts), host.servers, server)});
    }
  }
  return owners;
}

}  // namespace drover::data

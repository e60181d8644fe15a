#include "dist-runtime/data/embedding/exchange.hpp"

#include "base/parallel.hpp"
#include "budget/working_set.hpp"
#include "dist-runtime/data/embedding/owner.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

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
                         protocol::Progress progress, Resources resources)
    : graph_(graph),
      column_(column),
      stored_(graph.shard.column(column_)),
      width_(stored_.width),
      rank_(rank),
      progress_(progress),
      resources_(resources),
      fetcher_(graph),
      owners_(dial(peers_of(owners), progress)),
      places_(owners.size()),
      zeros_(width_) {
  for (const Owner& owner : owners) ends_.push_back(owner.nodes.end);
}

template <class Copy>
void RowExchange::copy_in_runs(size_t count, Copy copy) const {
  constexpr size_t run = 4096;
  const size_t threads = std::max<size_t>(std::min<size_t>(count / run, resources_.threads), 1);
  on_threads(threads, [&](size_t thread) {
    for (size_t first = thread * run; first < count; first += threads * run) {
      copy(first, std::min(first + run, count));
      progress_.beat();  // The rows may be on disk.
    }
  });
}

std::span<float> RowExchange::pull(std::span<const graph::NodeId> nodes) {
  if (width_ == 0) return {};
  const uint64_t before = graph_.servers.bytes();
  nodes_.assign(nodes.begin(), nodes.end());
  piece_nodes_.clear();
  std::ranges::copy_if(nodes, std::back_inserter(piece_nodes_),
                       std::bind_front(&RowExchange::has_row, this));
  fetcher_.start(column_, piece_nodes_);
  found_.resize(nodes.size());
  for (size_t at = 0, next = 0; at < nodes.size(); ++at) {
    const bool held = next < piece_nodes_.size() && piece_nodes_[next] == nodes[at];
    found_[at] = held ? fetcher_.rows()[next++] : zeros_.data();
  }
  graph_.servers.wait();
  bytes_ += graph_.servers.bytes() - before;
  rows_.resize(nodes.size() * width_);
  copy_in_runs(nodes.size(), [&](size_t begin, size_t end) {
    kernels::row_kernels().copy(std::span(found_).subspan(begin, end - begin), ElementType::f32,
                                width_, &rows_[begin * width_]);
  });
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
  staged_ = 0;
  for (size_t turn = 0; turn < places_.size(); ++turn) {
    const size_t owner = (rank_ + turn) % places_.size();  // Staggers the ranks over the owners.
    if (ends_[owner] == (owner == 0 ? 0 : ends_[owner - 1])) continue;
    std::span<const uint32_t> rest = places_[owner];
    const bool near = graph_.shard.nodes().contains(graph::NodeId{ends_[owner] - 1});
    const size_t room = near ? (resources_.staging.size() - staged_) / width_ : 0;
    const size_t staged = std::min({rest.size(), room, budget::most_staged_rows});
    const size_t most = rows_per_call((width_ + 1) * sizeof(float));
    const auto pieces = static_cast<uint32_t>(
        std::max<size_t>((staged > 0 ? 1 : 0) + (rest.size() - staged + most - 1) / most, 1));
    for (uint32_t piece = 0; piece < pieces; ++piece) {
      const bool is_staged = piece == 0 && staged > 0;
      const auto some = rest.first(is_staged ? staged : std::min(most, rest.size()));
      send(owner,
           {.step = step,
            .rank = rank_,
            .piece = piece,
            .pieces = pieces,
            .column = column_,
            .learning_rate = learning_rate,
            .nodes = nodes,
            .gradients = gradient},
           some, is_staged);
      rest = rest.subspan(some.size());
    }
  }
  owners_->wait();
  bytes_ += owners_->bytes() - before;
}

void RowExchange::send(size_t owner, PushGradients call, std::span<const uint32_t> places,
                       bool staged) {
  piece_nodes_.resize(places.size());
  found_.resize(places.size());
  for (size_t at = 0; at < places.size(); ++at) {
    piece_nodes_[at] = call.nodes[places[at]];
    found_[at] = &call.gradients[places[at] * width_];
  }
  piece_gradients_.resize(staged ? 0 : places.size() * width_);
  float* const out = staged ? &resources_.staging[staged_] : piece_gradients_.data();
  copy_in_runs(places.size(), [&](size_t begin, size_t end) {
    kernels::row_kernels().copy(std::span(found_).subspan(begin, end - begin), ElementType::f32,
                                width_, out + begin * width_);
  });
  if (staged)
    call.staged_at =
        resources_.staging_begin + std::exchange(staged_, staged_ + places.size() * width_);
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

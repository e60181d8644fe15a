#include "dist-runtime/embedding/exchange.hpp"

#include "dist-runtime/kernels/kernels.hpp"

namespace drover {
namespace {

std::vector<Peer> peers_of(const std::vector<RowExchange::Owner>& owners) {
  std::vector<Peer> peers(owners.size());
  std::ranges::transform(owners, peers.begin(), &RowExchange::Owner::peer);
  return peers;
}

}  // namespace

RowExchange::RowExchange(GraphAccess graph, const std::vector<Owner>& owners, std::string secret,
                         int rank, Progress progress)
    : graph_(graph),
      width_(graph.shard.row_bytes(ColumnId::embeddings) / sizeof(float)),
      rank_(rank),
      progress_(progress),
      fetcher_(graph),
      owners_(peers_of(owners), std::move(secret), progress),
      places_(owners.size()) {
  for (const Owner& owner : owners) ends_.push_back(owner.nodes.end);
}

std::span<float> RowExchange::pull(std::span<const NodeId> nodes) {
  if (width_ == 0) return {};
  const uint64_t before = graph_.servers.bytes();
  nodes_.assign(nodes.begin(), nodes.end());
  fetcher_.start(ColumnId::embeddings, nodes);
  graph_.servers.wait();
  bytes_ += graph_.servers.bytes() - before;
  rows_.resize(nodes.size() * width_);
  constexpr size_t at_once = 4096;  // They may be on a disk.
  for (size_t first = 0; first < nodes.size(); first += at_once) {
    kernels().copy_rows(fetcher_.rows().subspan(first, std::min(at_once, nodes.size() - first)),
                        false, width_, rows_.data() + first * width_);
    progress_.beat();
  }
  return rows_;
}

void RowExchange::push(uint64_t step, std::span<const float> gradient) {
  const uint64_t before = owners_.bytes();
  for (auto& places : places_) places.clear();
  for (uint32_t at = 0; at < gradient.size() / width_; ++at) {
    places_[std::ranges::upper_bound(ends_, index(nodes_[at])) - ends_.begin()].push_back(at);
  }
  const size_t most = wire::rows_per_call((width_ + 1) * sizeof(float));
  for (size_t turn = 0; turn < places_.size(); ++turn) {
    const size_t owner = (rank_ + turn) % places_.size();  // Or all would begin with the first.
    if (ends_[owner] == (owner == 0 ? 0 : ends_[owner - 1])) continue;
    std::span<const uint32_t> rest = places_[owner];
    const auto pieces = static_cast<uint32_t>(rest.size() / most + 1);
    for (uint32_t piece = 0; piece < pieces; ++piece) {
      const auto some = rest.first(std::min(most, rest.size()));
      send(owner, {.step = step, .rank = rank_, .piece = piece, .pieces = pieces}, some, gradient);
      rest = rest.subspan(some.size());
    }
  }
  owners_.wait();
  bytes_ += owners_.bytes() - before;
}

void RowExchange::send(size_t owner, wire::Gradients head, std::span<const uint32_t> places,
                       std::span<const float> gradient) {
  request_.resize(sizeof head + places.size() * (width_ + 1) * sizeof(float));
  std::byte* out = std::ranges::copy(bytes_of(head), request_.data()).out;
  for (const uint32_t place : places) out = std::ranges::copy(bytes_of(nodes_[place]), out).out;
  for (const uint32_t place : places) {
    out = std::ranges::copy(std::as_bytes(gradient.subspan(place * width_, width_)), out).out;
  }
  owners_.start(owner, wire::Method::gradients, request_, {},
                StoreClient::into(std::span<std::byte>()));
}

}  // namespace drover

#include "dist-runtime/client/collectives.hpp"

#include <algorithm>

namespace drover::client {
namespace {

constexpr size_t message_bytes = data::PostMessage::most_bytes;
constexpr uint32_t pair_slot = 2;  ///< For send() and receive(), which are no rounds.

size_t count_pieces(size_t bytes) {
  return (bytes + message_bytes - 1) / message_bytes;
}

/// Empty beyond the end.
template <class Byte>
std::span<Byte> piece_of(std::span<Byte> whole, size_t number) {
  const auto rest = whole.subspan(std::min(number * message_bytes, whole.size()));
  return rest.first(std::min(message_bytes, rest.size()));
}

}  // namespace

Collectives::Collectives(ProcessGroup& group, const data::RankInfo& info, data::Dialer dial,
                         protocol::Progress progress)
    : group_(&group),
      rank_(info.self.number),
      host_of_(info.ranks()),
      connect_([&info, dial = std::move(dial), progress] {
        std::vector<data::Peer> peers;
        peers.reserve(info.job.hosts.size());
        for (const protocol::HostLayout& host : info.job.hosts)
          peers.push_back({host.servers.begin, info.servers.at(host.servers.begin)});
        return dial(std::move(peers), progress);
      }) {
  for (size_t host = 0; host < info.job.hosts.size(); ++host) {
    const Range ranks = info.job.hosts[host].ranks;
    std::fill_n(host_of_.begin() + ranks.begin, ranks.size(), host);
  }
}

data::GraphClient& Collectives::servers() {
  if (!servers_) servers_ = connect_();
  return *servers_;
}

void Collectives::post(uint32_t slot, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  servers().start(host_of_[rank_], data::PostMessage{rank_, slot, bytes}, std::span<std::byte>());
  servers().wait();
}

void Collectives::start_read(int sender, uint32_t slot, uint64_t offset, std::span<std::byte> out) {
  if (!out.empty())
    servers().start(host_of_.at(sender), data::ReadMessage{sender, slot, offset, out.size()}, out);
}

uint32_t Collectives::begin_round(std::span<const std::byte> own, protocol::Activity label,
                                  std::span<int64_t> sizes) {
  const uint32_t slot = rounds_++ % 2;
  post(slot, own);
  int64_t nothing = 0;
  group_->sum(sizes.empty() ? std::span(&nothing, 1) : sizes, label);
  return slot;
}

std::vector<std::string> Collectives::gather(std::string_view own, protocol::Activity label) {
  std::vector<std::string> all(host_of_.size());
  all[rank_] = own;
  if (all.size() == 1) return all;
  std::vector<int64_t> sizes(all.size());
  sizes[rank_] = std::ssize(own);
  for (size_t piece = 0; piece == 0 || piece < count_pieces(std::ranges::max(sizes)); ++piece) {
    const uint32_t slot = begin_round(piece_of(std::as_bytes(std::span(own)), piece), label,
                                      std::span(sizes).first(piece == 0 ? sizes.size() : 0));
    for (int other = 0; other < std::ssize(all); ++other) {
      if (other == rank_) continue;
      all[other].resize(sizes[other]);
      start_read(other, slot, 0, piece_of(std::as_writable_bytes(std::span(all[other])), piece));
    }
    servers().wait();
  }
  return all;
}

void Collectives::broadcast(std::string& bytes, int root, protocol::Activity label) {
  const int ranks = static_cast<int>(host_of_.size());
  if (ranks == 1) return;
  int64_t size = rank_ == root ? std::ssize(bytes) : 0;
  group_->sum({&size, 1}, label);
  bytes.resize(size);
  if (size == 0) return;
  // Pieces flow down a tree, a level in each round, so that no server sends more than a few copies.
  constexpr int children = 4;
  const auto depth_of = [](int place) {
    size_t depth = 0;
    for (; place > 0; place = (place - 1) / children) ++depth;
    return depth;
  };
  const int place = (rank_ - root + ranks) % ranks;
  const int parent = ((place - 1) / children + root) % ranks;
  const size_t depth = depth_of(place);
  const auto whole = std::as_writable_bytes(std::span(bytes));
  for (size_t round = 0; round + 1 < count_pieces(size) + depth_of(ranks - 1); ++round) {
    const bool passes_on = place * children + 1 < ranks && round >= depth;
    const uint32_t slot =
        begin_round(passes_on ? piece_of(whole, round - depth) : whole.first(0), label);
    if (place == 0 || round + 1 < depth) continue;
    start_read(parent, slot, 0, piece_of(whole, round + 1 - depth));
    servers().wait();
  }
}

/// Each rank combines its share of a piece, and then hands that to the others.
template <class Value, class Combine>
void Collectives::all_reduce(std::span<Value> values, Combine combine, protocol::Activity label) {
  const int ranks = static_cast<int>(host_of_.size());
  constexpr size_t most = message_bytes / sizeof(Value);
  for (size_t first = 0; ranks > 1 && first < values.size(); first += most) {
    const auto piece = values.subspan(first, std::min(most, values.size() - first));
    // Few ranks take part in a small piece, which saves calls.
    const size_t length = std::max((piece.size() + ranks - 1) / ranks, 4 * kib / sizeof(Value));
    const auto share_of = [&](int rank) {
      const auto rest = piece.subspan(std::min(rank * length, piece.size()));
      return rest.first(std::min(length, rest.size()));
    };
    const std::span<Value> own = share_of(rank_);
    std::vector<Value> others(own.size() * (ranks - 1));
    uint32_t slot = begin_round(std::as_bytes(piece), label);
    for (int step = 1; step < ranks; ++step) {
      start_read(
          (rank_ + step) % ranks, slot, rank_ * length * sizeof(Value),
          std::as_writable_bytes(std::span(others).subspan((step - 1) * own.size(), own.size())));
    }
    servers().wait();
    for (auto next = others.begin(); next != others.end(); next += std::ssize(own))
      std::transform(own.begin(), own.end(), next, own.begin(), combine);

    slot = begin_round(std::as_bytes(own), label);
    for (int other = 0; other < ranks; ++other) {
      if (other != rank_) start_read(other, slot, 0, std::as_writable_bytes(share_of(other)));
    }
    servers().wait();
  }
}

void Collectives::sum(std::span<int64_t> values, protocol::Activity label) {
  all_reduce(values, std::plus<int64_t>(), label);
}

void Collectives::bitwise_or(std::span<uint8_t> bits, protocol::Activity label) {
  all_reduce(bits, std::bit_or<uint8_t>(), label);
}

void Collectives::send(std::span<const std::byte> bytes, int rank) {
  for (size_t piece = 0; piece < count_pieces(bytes.size()); ++piece) {
    post(pair_slot, piece_of(bytes, piece));
    group_->signal(rank);
    group_->await_signal(rank);
  }
}

void Collectives::receive(std::span<std::byte> bytes, int rank) {
  for (size_t piece = 0; piece < count_pieces(bytes.size()); ++piece) {
    group_->await_signal(rank);
    start_read(rank, pair_slot, 0, piece_of(bytes, piece));
    servers().wait();
    group_->signal(rank);
  }
}

}  // namespace drover::client

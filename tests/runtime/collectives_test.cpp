#include "dist-runtime/client/collectives.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <barrier>
#include <future>

#include "base/hash.hpp"
#include "tests/harness/checks.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {
namespace {

constexpr int thread_ranks = 6;

/// The process group of ranks that are threads.
struct Meeting {
  std::barrier<> barrier{thread_ranks};
  std::array<std::span<int64_t>, thread_ranks> values;
  std::array<std::atomic<int>, thread_ranks> signals{};
};

class ThreadGroup final : public client::ProcessGroup {
 public:
  ThreadGroup(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  void sum(std::span<int64_t> values, protocol::Activity /*label*/) override {
    meeting_.values.at(rank_) = values;
    meeting_.barrier.arrive_and_wait();
    std::vector<int64_t> sums(values.size());
    for (const std::span<int64_t> other : meeting_.values)
      std::ranges::transform(sums, other, sums.begin(), std::plus());
    meeting_.barrier.arrive_and_wait();
    std::ranges::copy(sums, values.begin());
  }
  void signal(int rank) override {
    ++meeting_.signals.at(rank);
    meeting_.signals.at(rank).notify_one();
  }
  void await_signal(int /*rank*/) override {
    meeting_.signals.at(rank_).wait(0);
    --meeting_.signals.at(rank_);
  }

 private:
  Meeting& meeting_;
  int rank_;
};

TEST_CASE("Collectives through the servers give every rank the right bytes, at any size") {
  const ServedGraph graph = three_parts();
  const size_t size = GENERATE(0, 5, 40'000, mib, 2 * mib + 3);
  const std::string bytes = random_hex(2 * (size + thread_ranks));
  const auto own = [&](int rank) { return bytes.substr(rank, rank == 1 ? size / 3 : size); };
  Meeting meeting;

  // Returns the collectives that went wrong.
  const auto run_rank = [&](int rank) {
    data::RankInfo info{.self = {.number = rank}};
    for (const data::Peer& peer : graph.peers) {
      const int host = peer.server;
      info.job.hosts.push_back({.servers = {host, host + 1}, .ranks = {2 * host, 2 * host + 2}});
      info.servers.push_back(peer.endpoint);
    }
    UnreadPage unread;
    ThreadGroup group(meeting, rank);
    client::Collectives collectives(group, info, graph.dial, unread.progress);
    constexpr auto label = protocol::Activity::unknown;
    std::string wrong;

    const Words all = collectives.gather(own(rank), label);
    for (int other = 0; other < thread_ranks; ++other)
      wrong += all[other] == own(other) ? "" : "gather ";
    std::string message = own(rank);
    collectives.broadcast(message, 4, label);
    wrong += message == own(4) ? "" : "broadcast ";

    std::vector<int64_t> values(size / 4 + 1);
    for (int64_t at = 0; at < std::ssize(values); ++at) values[at] = at * rank;
    collectives.sum(values, label);
    for (int64_t at = 0; at < std::ssize(values) && wrong.empty(); ++at)
      wrong += values[at] == 15 * at ? "" : "sum ";
    std::vector<uint8_t> bits(size, 1 << rank);
    collectives.bitwise_or(bits, label);
    wrong += bits == std::vector<uint8_t>(size, 63) ? "" : "or ";

    message = own(rank);
    if (rank == 5) collectives.send(std::as_bytes(std::span(message)), 0);
    if (rank == 0) collectives.receive(std::as_writable_bytes(std::span(message)), 5);
    return wrong + (rank > 0 || message == own(5) ? "" : "receive");
  };
  std::array<std::future<std::string>, thread_ranks> ranks;
  for (int rank = 0; rank < thread_ranks; ++rank)
    ranks.at(rank) = std::async(std::launch::async, run_rank, rank);
  for (auto& rank : ranks) CHECK_THAT(rank.get(), Catch::Matchers::Equals(""));
}

}  // namespace
}  // namespace drover::testing

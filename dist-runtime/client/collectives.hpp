#pragma once

#include "dist-runtime/client/process_group.hpp"
#include "dist-runtime/data/process/rank_info.hpp"
#include "dist-runtime/data/rpc/graph_client.hpp"

namespace drover::client {

/// Passes data between ranks through the servers, and so under TLS.
///
/// It works in rounds. Ranks post a piece of at most 1 MiB to their own host's server, meet in the
/// process group, which learns only sizes, and then read one another's pieces. Rounds take turns
/// with two slots: when a rank posts, all have come to the last round's meeting, and so have read
/// the round before it. No server ever waits, and a stall shows in the process group.
///
/// All ranks make each collective call together. `label` is what the progress page shows meanwhile.
class Collectives {
 public:
  /// For a rank that is alone.
  Collectives() = default;
  /// Makes no call before the first collective. By then `info` must have the servers.
  Collectives(ProcessGroup& group, const data::RankInfo& info, data::Dialer dial,
              protocol::Progress progress);

  int rank() const { return rank_; }

  /// All-gather: returns every rank's `own`, by rank.
  std::vector<std::string> gather(std::string_view own, protocol::Activity label);
  /// Gives every rank the `bytes` of `root`, with no second copy.
  void broadcast(std::string& bytes, int root, protocol::Activity label);
  void sum(std::span<int64_t> values, protocol::Activity label);
  void bitwise_or(std::span<uint8_t> bits, protocol::Activity label);

  // Between two ranks, which must agree on the size.
  void send(std::span<const std::byte> bytes, int rank);
  void receive(std::span<std::byte> bytes, int rank);

 private:
  data::GraphClient& servers();
  void post(uint32_t slot, std::span<const std::byte> bytes);
  /// The bytes have arrived once servers().wait() has returned.
  void start_read(int sender, uint32_t slot, uint64_t offset, std::span<std::byte> out);
  /// Posts `own` and meets the others, with whom it sums `sizes`. Returns the round's slot.
  uint32_t begin_round(std::span<const std::byte> own, protocol::Activity label,
                       std::span<int64_t> sizes = {});
  template <class Value, class Combine>
  void all_reduce(std::span<Value> values, Combine combine, protocol::Activity label);

  ProcessGroup* group_ = nullptr;
  int rank_ = 0;
  std::vector<size_t> host_of_{0};  ///< By rank.
  std::function<std::unique_ptr<data::GraphClient>()> connect_;
  std::unique_ptr<data::GraphClient> servers_;
  uint32_t rounds_ = 0;
};

}  // namespace drover::client

#include "dist-runtime/data/sampling/row_fetcher.hpp"

#include "dist-runtime/data/sampling/cache.hpp"

namespace drover::data {
namespace {

constexpr size_t most_terms = 4096;
constexpr uint32_t not_asked = UINT32_MAX;

}  // namespace

RowFetcher::RowFetcher(GraphAccess graph)
    : graph_(graph), remote_(graph.book.nodes()), requests_(graph.book.hosts()) {}

void RowFetcher::find_near(graph::ColumnId column, std::span<const graph::NodeId> nodes) {
  // Whether a node is local is unpredictable, so remote nodes are set aside without a branch.
  const graph::Shard& shard = graph_.shard;
  const graph::NodeRange own = shard.nodes();
  rows_.resize(nodes.size());
  uses_.clear();
  if (own.size() == graph_.book.nodes()) return shard.find_rows(column, nodes, rows_.data());
  others_.resize(nodes.size() + 1);
  size_t count = 0;
  for (size_t at = 0; at < nodes.size(); ++at) {
    const bool near = own.contains(nodes[at]);
    others_[count] = static_cast<uint32_t>(at);
    count += near ? 0 : 1;
    if (own.size() > 0) {
      rows_[at] = reinterpret_cast<const float*>(
          shard.row(column, near ? nodes[at] : graph::NodeId{own.begin}));
    }
  }
  remote_rows_ = count;
  for (const uint32_t at : std::span(others_).first(count)) {
    const std::byte* row = graph_.cache != nullptr ? graph_.cache->row(column, nodes[at]) : nullptr;
    rows_[at] = reinterpret_cast<const float*>(row);
    if (row == nullptr) uses_.push_back({.row = at});
  }
}

void RowFetcher::start(graph::ColumnId column, std::span<const graph::NodeId> nodes, Runs runs) {
  find_near(column, nodes);
  if (uses_.empty()) return;
  remote_.clear();
  for (Use& use : uses_) {
    use.host = static_cast<uint32_t>(graph_.book.host_of(nodes[use.row]));
    use.remote = remote_.insert(nodes[use.row]);
  }
  for (Request& request : requests_) {
    request.nodes.clear();
    request.terms.clear();
    request.sum_lengths.clear();
  }
  if (!runs.offsets.empty()) plan_sums(nodes, runs);

  per_remote_.assign(remote_.nodes().size(), not_asked);
  for (Use& use : uses_) {
    if (use.gets != Use::fetched) continue;
    if (per_remote_[use.remote] == not_asked) {
      per_remote_[use.remote] = static_cast<uint32_t>(requests_[use.host].nodes.size());
      requests_[use.host].nodes.push_back(nodes[use.row]);
    }
    use.reply = per_remote_[use.remote];
  }
  for (size_t host = 0; host < requests_.size(); ++host) send(column, host);

  const size_t bytes = graph_.shard.column(column).row_bytes();
  zeros_.resize(bytes);
  for (const Use& use : uses_) {
    const Request& request = requests_[use.host];
    const size_t reply = use.reply + (use.gets == Use::sum ? request.nodes.size() : 0);
    rows_[use.row] = reinterpret_cast<const float*>(
        use.gets == Use::zeros ? zeros_.data() : request.replies.data() + reply * bytes);
  }
}

void RowFetcher::plan_sums(std::span<const graph::NodeId> nodes, Runs runs) {
  per_remote_.assign(remote_.nodes().size(), 0);
  for (const Use& use : uses_) ++per_remote_[use.remote];
  auto next = std::ranges::lower_bound(uses_, runs.first, {}, &Use::row);
  for (const int32_t offset : runs.offsets) {
    const auto first = next;
    while (next != uses_.end() && next->row < runs.first + offset) ++next;
    if (next - first < 2) continue;
    if (requests_.size() > 2) {
      std::sort(first, next, [](const Use& one, const Use& other) {
        return std::pair(one.host, one.row) < std::pair(other.host, other.row);
      });
    }
    for (std::span<Use> rest(first, next); !rest.empty();) {
      size_t count = 1;
      while (count < std::min(rest.size(), most_terms) && rest[count].host == rest[0].host) ++count;
      consider_sum(nodes, rest.first(count));
      rest = rest.subspan(count);
    }
  }
}

void RowFetcher::consider_sum(std::span<const graph::NodeId> nodes, std::span<Use> share) {
  // A row that N runs use costs each of them 1/N, and a sum costs a whole one.
  float cost = 0;
  for (const Use& use : share) cost += 1 / static_cast<float>(per_remote_[use.remote]);
  if (cost < 1.5F) return;
  Request& request = requests_[share[0].host];

  for (Use& use : share) {
    request.terms.push_back(nodes[use.row]);
    use.gets = Use::zeros;
  }
  share[0].gets = Use::sum;
  share[0].reply = static_cast<uint32_t>(request.sum_lengths.size());
  request.sum_lengths.push_back(static_cast<uint32_t>(share.size()));
}

void RowFetcher::send(graph::ColumnId column, size_t host) {
  Request& request = requests_[host];
  const size_t bytes = graph_.shard.column(column).row_bytes();
  const size_t most = rows_per_call(bytes);
  request.replies.resize((request.nodes.size() + request.sum_lengths.size()) * bytes);
  std::span<std::byte> room = request.replies;
  const auto take_room = [&](size_t rows) {
    return std::exchange(room, room.subspan(rows * bytes)).first(rows * bytes);
  };
  for (std::span<const graph::NodeId> rest = request.nodes; !rest.empty();) {
    const size_t count = std::min(most, rest.size());
    graph_.servers.start(host, GetRows{column, rest.first(count)}, take_room(count));
    rest = rest.subspan(count);
  }
  std::span<const graph::NodeId> terms = request.terms;
  for (std::span<const uint32_t> rest = request.sum_lengths; !rest.empty();) {
    size_t count = 0;
    size_t sums = 0;
    while (sums < std::min(most, rest.size()) && count < mib / sizeof(graph::NodeId))
      count += rest[sums++];
    graph_.servers.start(
        host, SumRows{column, rest.first(sums), terms.first(count)},
        std::span(reinterpret_cast<float*>(take_room(sums).data()), sums * bytes / sizeof(float)));
    rest = rest.subspan(sums);
    terms = terms.subspan(count);
  }
}

}  // namespace drover::data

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
  partial_sums_.clear();
  if (uses_.empty()) return;
  remote_.clear();
  for (Use& use : uses_) {
    use.host = static_cast<uint32_t>(graph_.book.host_of(nodes[use.row]));
    use.remote = remote_.insert(nodes[use.row]);
  }
  for (Request& request : requests_) {
    request.nodes.clear();
    request.terms.clear();
    request.weights.clear();
    request.sum_lengths.clear();
    request.sum_runs.clear();
  }
  // A sum is in fp32, whatever the rows are.
  const graph::Column& stored = graph_.shard.column(column);
  if (!runs.offsets.empty())
    plan_sums(nodes, runs,
              static_cast<float>(sizeof(float)) / static_cast<float>(element_size(stored.type)));

  per_remote_.assign(remote_.nodes().size(), not_asked);
  for (Use& use : uses_) {
    if (use.summed) continue;
    if (per_remote_[use.remote] == not_asked) {
      per_remote_[use.remote] = static_cast<uint32_t>(requests_[use.host].nodes.size());
      requests_[use.host].nodes.push_back(nodes[use.row]);
    }
    use.reply = per_remote_[use.remote];
  }
  for (size_t host = 0; host < requests_.size(); ++host) send(column, host);

  const size_t bytes = stored.row_bytes();
  zeros_.resize(bytes);
  for (const Use& use : uses_) {
    rows_[use.row] = reinterpret_cast<const float*>(
        use.summed ? zeros_.data() : requests_[use.host].rows.data() + use.reply * bytes);
  }
  for (const Request& request : requests_) {
    for (size_t at = 0; at < request.sum_runs.size(); ++at)
      partial_sums_.push_back({request.sum_runs[at], request.sums.data() + at * stored.width});
  }
}

void RowFetcher::plan_sums(std::span<const graph::NodeId> nodes, Runs runs, float sum_cost) {
  per_remote_.assign(remote_.nodes().size(), 0);
  for (const Use& use : uses_) ++per_remote_[use.remote];
  auto next = std::ranges::lower_bound(uses_, runs.first, {}, &Use::row);
  for (size_t run = 0; run + 1 < runs.offsets.size(); ++run) {
    const auto first = next;
    while (next != uses_.end() && next->row < runs.first + runs.offsets[run + 1]) ++next;
    if (next - first < 2) continue;
    if (requests_.size() > 2) {
      std::sort(first, next, [](const Use& one, const Use& other) {
        return std::pair(one.host, one.row) < std::pair(other.host, other.row);
      });
    }
    for (std::span<Use> rest(first, next); !rest.empty();) {
      size_t count = 1;
      while (count < std::min(rest.size(), most_terms) && rest[count].host == rest[0].host) ++count;
      if (cost_of(rest.first(count)) >= sum_cost + 0.5F)
        ask_for_sum(nodes, runs, run, rest.first(count));
      rest = rest.subspan(count);
    }
  }
}

float RowFetcher::cost_of(std::span<const Use> share) const {
  // A row that N runs use costs each of them 1/N.
  float cost = 0;
  for (const Use& use : share) cost += 1 / static_cast<float>(per_remote_[use.remote]);
  return cost;
}

void RowFetcher::ask_for_sum(std::span<const graph::NodeId> nodes, const Runs& runs, size_t run,
                             std::span<Use> share) {
  Request& request = requests_[share[0].host];
  for (Use& use : share) {
    request.terms.push_back(nodes[use.row]);
    if (!runs.weights.empty()) request.weights.push_back(runs.weights[use.row - runs.first]);
    use.summed = true;
  }
  request.sum_runs.push_back(static_cast<uint32_t>(run));
  request.sum_lengths.push_back(static_cast<uint32_t>(share.size()));
}

void RowFetcher::send(graph::ColumnId column, size_t host) {
  Request& request = requests_[host];
  const size_t width = graph_.shard.column(column).width;
  const size_t bytes = graph_.shard.column(column).row_bytes();
  const size_t most = rows_per_call(bytes);
  request.rows.resize(request.nodes.size() * bytes);
  for (size_t first = 0; first < request.nodes.size(); first += most) {
    const size_t count = std::min(most, request.nodes.size() - first);
    graph_.servers.start(host, GetRows{column, std::span(request.nodes).subspan(first, count)},
                         std::span(request.rows).subspan(first * bytes, count * bytes));
  }
  request.sums.resize(request.sum_lengths.size() * width);
  const std::span<const uint32_t> lengths = request.sum_lengths;
  for (size_t first = 0, first_term = 0; first < lengths.size();) {
    size_t terms = 0;
    size_t sums = 0;
    while (sums < std::min(most, lengths.size() - first) && terms < mib / sizeof(graph::NodeId))
      terms += lengths[first + sums++];
    SumRows call{column, lengths.subspan(first, sums),
                 std::span(request.terms).subspan(first_term, terms)};
    if (!request.weights.empty())
      call.weights = std::span(request.weights).subspan(first_term, terms);
    graph_.servers.start(host, call, std::span(request.sums).subspan(first * width, sums * width));
    first += sums;
    first_term += terms;
  }
}

}  // namespace drover::data

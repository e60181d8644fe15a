#include "dist-runtime/sampling/row_fetcher.hpp"

#include <numeric>

namespace drover {

RowFetcher::RowFetcher(GraphAccess graph) : graph_(graph), remote_(graph.placement.nodes()) {}

void RowFetcher::start(ColumnId column, std::span<const NodeId> nodes) {
  const Shard& shard = graph_.shard;
  remote_.clear();
  uses_.clear();
  rows_.resize(nodes.size());
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (shard.nodes().contains(nodes[at])) {
      rows_[at] = reinterpret_cast<const float*>(shard.row(column, nodes[at]));
    } else {
      uses_.push_back({.row = static_cast<uint32_t>(at)});
    }
  }
  for (Use& use : uses_) use.remote = remote_.insert(nodes[use.row]);
  request(column);
  const size_t bytes = shard.row_bytes(column);
  for (const Use use : uses_) {
    rows_[use.row] = reinterpret_cast<const float*>(fetched_.data() + place_[use.remote] * bytes);
  }
}

void RowFetcher::request(ColumnId column) {
  const auto nodes = remote_.nodes();
  std::vector<uint32_t> ends(graph_.placement.hosts());
  place_.resize(nodes.size());
  for (size_t at = 0; at < nodes.size(); ++at) {
    place_[at] = static_cast<uint32_t>(graph_.placement.host_of(nodes[at]));
    ++ends[place_[at]];
  }
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), 0U);
  by_host_.resize(nodes.size());
  for (size_t at = 0; at < nodes.size(); ++at) {
    place_[at] = ends[place_[at]]++;
    by_host_[place_[at]] = nodes[at];
  }

  // Replies of about 1 MiB stay in the cache between gRPC's copies.
  const size_t bytes = graph_.shard.row_bytes(column);
  const size_t rows_per_call = mib / std::max<size_t>(bytes, 1) + 1;
  fetched_.resize(nodes.size() * bytes);
  const wire::Rows head{.column = column};
  size_t first = 0;
  for (size_t host = 0; host < ends.size(); ++host) {
    while (first < ends[host]) {
      const size_t count = std::min(rows_per_call, ends[host] - first);
      graph_.servers.start(
          host, wire::Method::rows, bytes_of(head), std::span(by_host_).subspan(first, count),
          StoreClient::into(std::span(fetched_).subspan(first * bytes, count * bytes)));
      first += count;
    }
  }
}

}  // namespace drover

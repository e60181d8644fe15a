#include "dist-runtime/client/command/command_graph.hpp"

#include "dist-runtime/data/loaders/gather.hpp"
#include "dist-runtime/data/rpc/original_ids.hpp"
#include "dist-runtime/data/sampling/row_fetcher.hpp"

namespace drover::client {

std::vector<graph::NodeId> CommandGraph::find(size_t node_type,
                                              std::span<const int64_t> numbers) const {
  std::vector<graph::NodeId> nodes(numbers.size());
  ids().find(node_type, numbers, nodes.data());
  return nodes;
}

std::unique_ptr<SubgraphStream> CommandGraph::open_stream(const data::SubgraphSpec& spec,
                                                          size_t number) const {
  const auto sampler = static_cast<int>(number % resources_.links.size());
  return std::make_unique<SubgraphStream>(
      resources_.links[sampler], spec, sampler,
      protocol::process_name(protocol::Role::sampler, resources_.rank, sampler),
      resources_.progress);
}

void CommandGraph::fetch(graph::ColumnId column, std::span<const graph::NodeId> nodes,
                         std::byte* out) const {
  const data::GraphAccess graph = resources_.graph;
  const size_t row_bytes = graph.shard.column(column).row_bytes();
  data::RowFetcher fetcher(graph);
  while (!nodes.empty()) {
    const auto some = nodes.first(std::min(nodes.size(), 16 * data::rows_per_call(row_bytes)));
    fetcher.start(column, some);
    graph.servers.wait();
    data::gather_rows(fetcher.rows(), row_bytes, out);
    out += some.size() * row_bytes;
    nodes = nodes.subspan(some.size());
    resources_.progress.beat();
  }
}

std::vector<std::string> CommandGraph::original_ids(size_t node_type,
                                                    std::span<const graph::NodeId> nodes) const {
  return data::fetch_original_ids(resources_.graph, node_type, nodes);
}

}  // namespace drover::client

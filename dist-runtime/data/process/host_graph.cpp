#include "dist-runtime/data/process/host_graph.hpp"

#include <sys/mman.h>

#include "base/error.hpp"
#include "dist-runtime/data/process/control_channel.hpp"
#include "dist-runtime/graph/edge_split.hpp"
#include "dist-runtime/graph/verify.hpp"
#include "protocol/fault.hpp"

namespace drover::data {

namespace {

/// Runs something that reads the graph, whose errors are therefore the data's.
template <class Read>
auto reading_graph(const RankInfo& info, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() == ENOMEM) throw;
    throw protocol::Fault(
        protocol::Cause::bad_data, error.what(),
        strf("`drover inspect {} --verify`; then partition the graph again, or remove it "
             "if it is a copy under cluster.scratch",
             info.self.graph_path));
  }
}

graph::Manifest load_planned_manifest(const RankInfo& info) {
  graph::Manifest manifest = graph::load_manifest(info.self.graph_path);
  if (manifest.id != info.job.graph_id) {
    fail("{} is the graph {} here, and {} on the launch machine", info.self.graph_path, manifest.id,
         info.job.graph_id);
  }
  return manifest;
}

uint64_t staging_bytes(const RankInfo& info) {
  return info.host().ranks.size() * info.host().staging_bytes;
}

/// Where a part's split edges lie.
std::span<std::byte> edge_memory(const RankInfo& info, const HostGraph& data, int part) {
  const auto bytes = [&](int begin, int end) {
    return budget::split_edges_bytes(info.job.train, data.manifest, {.begin = begin, .end = end});
  };
  return data.tables.bytes().subspan(
      budget::table_bytes(info.job.train, data.shard.nodes().size()) +
          bytes(info.host().parts.begin, part),
      bytes(part, part + 1));
}

}  // namespace

HostGraph::HostGraph(const RankInfo& info)
    : manifest(reading_graph(info, [&] { return load_planned_manifest(info); })),
      book(manifest, info.job.hosts),
      shard(reading_graph(
          info, [&] { return graph::Shard(info.self.graph_path, manifest, info.host().parts); })),
      cache_layout(manifest, info.host().parts, info.host().cache_limit) {
  if (info.host().parts_fit) std::ranges::for_each(shard.parts(), &graph::Part::prefer_huge_pages);
}

void HostGraph::prepare(const RankInfo& info, protocol::Progress progress) {
  const Range servers = info.host().servers;
  const graph::EdgeSplit& split = info.job.train.task.edge_split;
  const auto beat = [&] { progress.beat(); };
  // Each of the host's servers does this, and those after the first find the pages there.
  const catalog::TrainSpec& train = info.job.train;
  const uint64_t nodes = shard.nodes().size();
  reserve(protocol::inherited::tables,
          {.bytes = (train.is_command ? budget::id_index_bytes * manifest.nodes() : 0) +
                    budget::table_bytes(train, nodes) +
                    budget::split_edges_bytes(train, manifest, info.host().parts) +
                    staging_bytes(info)},
          "the host's tables", beat);
  reserve(protocol::inherited::cache, {.bytes = cache_layout.bytes}, "the host's cache", beat);
  reserve(protocol::inherited::embeddings,
          {.bytes = budget::embedded_nodes(train, budget::PartSums(manifest), info.host().parts) *
                    budget::embedding_stride(train)},
          "the host's embeddings", beat);
  map_shared(info);

  for (const graph::Part& part : shard.parts()) {
    if (servers.begin + part.number() % servers.size() != info.self.number) continue;
    reading_graph(info, [&] { graph::verify(part, manifest, beat); });
    if (split.any())
      graph::write_training_edges(part, manifest, split, edge_memory(info, *this, part.number()),
                                  beat);
  }
}

void HostGraph::map_shared(const RankInfo& info) {
  if (std::exchange(is_mapped, true)) return;
  const auto descriptor = std::bind_front(&ControlChannel::descriptor, info.channel);
  tables =
      Mapping(descriptor(protocol::inherited::tables), Mapping::Access::write, "the host's tables");
  const catalog::TrainSpec& train = info.job.train;
  std::span<std::byte> room = tables.bytes();
  staged_gradients = {reinterpret_cast<float*>(room.last(staging_bytes(info)).data()),
                      staging_bytes(info) / sizeof(float)};
  for (const auto& [name, width] : budget::tables_of(train)) {
    shard.add_column(name, width, room, width * sizeof(float));
    room = room.subspan(shard.nodes().size() * width * sizeof(float));
  }
  for (graph::Part& part : train.task.edge_split.any() ? shard.parts() : std::span<graph::Part>()) {
    part.set_messages(
        graph::read_training_edges(part, manifest, edge_memory(info, *this, part.number())));
  }
  if (train.is_command) {
    ids.emplace(tables.bytes(), manifest);
    embedding_tables.emplace(shard, manifest.node_types.size(),
                             descriptor(protocol::inherited::embeddings),
                             descriptor(protocol::inherited::embeddings_file));
  } else {
    embeddings =
        Mapping(protocol::inherited::embeddings, Mapping::Access::write, "the host's embeddings");
    shard.add_column(graph::embeddings_column, train.embedding_dim, embeddings.bytes(),
                     budget::embedding_stride(train), train.embedded_types);
    // Without this, each row that is read from disk would trigger readahead.
    madvise(embeddings.bytes().data(), embeddings.bytes().size(), MADV_RANDOM);
  }
  if (cache_layout.bytes == 0) return;
  cache_memory =
      Mapping(descriptor(protocol::inherited::cache), Mapping::Access::write, "the host's cache");
  cache.emplace(cache_memory.bytes(), cache_layout, manifest, shard, !train.task.edge_split.any());
}

}  // namespace drover::data

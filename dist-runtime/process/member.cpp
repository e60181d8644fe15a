#include "dist-runtime/process/member.hpp"

#include <sys/mman.h>

#include "dist-runtime/graph/edge_split.hpp"
#include "dist-runtime/graph/verify.hpp"
#include "dist-runtime/process/fault.hpp"
#include "protocol/footprint.hpp"

namespace drover {
namespace {

/// Runs something that reads the graph, whose errors are therefore the data's.
template <class Read>
auto reading_graph(const Member& member, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() == ENOMEM) throw;
    throw Fault(Cause::bad_data, error.what(),
                strf("`drover inspect {} --verify`; then partition the graph again, or remove it "
                     "if it is a copy under cluster.scratch",
                     member.self.graph_path));
  }
}

Manifest load_planned_manifest(const Member& member) {
  Manifest manifest = load_manifest(member.self.graph_path);
  if (manifest.id != member.job.graph_id) {
    fail("{} is the graph {} here, and {} on the launch machine", member.self.graph_path,
         manifest.id, member.job.graph_id);
  }
  return manifest;
}

/// Spreads a host's clients over its servers.
std::vector<Peer> choose_peers(const Member& member, const std::vector<std::string>& servers) {
  const int client = member.self.number * std::max(member.job.samplers, 1) + member.self.sampler;
  std::vector<Peer> peers;
  for (const HostLayout& host : member.job.hosts) {
    const int server = host.servers.begin + client % host.servers.size();
    peers.push_back({.server = server, .endpoint = servers.at(server)});
  }
  return peers;
}

/// Where a part's split edges lie.
std::span<std::byte> edge_memory(const Member& member, const HostData& data, int part) {
  const auto bytes = [&](int begin, int end) {
    return split_edges_bytes(member.job.train, data.manifest, {.begin = begin, .end = end});
  };
  return data.tables.bytes().subspan(table_bytes(member.job.train, data.shard.nodes().size()) +
                                         bytes(member.host().parts.begin, part),
                                     bytes(part, part + 1));
}

}  // namespace

Member::Member(Link& link) : self(link.receive<Assignment>()), job(link.receive<Briefing>()) {}

int Member::keeper_of(int part) const {
  const HostLayout& holder = *std::ranges::find_if(
      job.hosts, [&](const HostLayout& layout) { return layout.parts.contains(part); });
  return holder.ranks.begin + (part - holder.parts.begin) % holder.ranks.size();
}

WriteBehind Member::embeddings_disk() const {
  const std::optional<uint64_t>& backlog = host().disk_backlog;
  return backlog ? WriteBehind(inherited::embeddings, *backlog) : WriteBehind();
}

HostData::HostData(const Member& member)
    : manifest(reading_graph(member, [&] { return load_planned_manifest(member); })),
      placement(manifest, member.job.hosts),
      shard(reading_graph(
          member, [&] { return Shard(member.self.graph_path, manifest, member.host().parts); })),
      cache_layout(manifest, member.host().parts, member.host().cache_limit) {
  if (member.host().parts_fit) std::ranges::for_each(shard.parts(), &Part::prefer_huge_pages);
}

void HostData::prepare_share(const Member& member, Progress progress) {
  const Range servers = member.host().servers;
  const EdgeSplit& split = member.job.train.task.edge_split;
  const auto beat = [&] { progress.beat(); };
  for (const Part& part : shard.parts()) {
    if (servers.begin + part.number() % servers.size() != member.self.number) continue;
    reading_graph(member, [&] { verify(part, manifest, beat); });
    if (split.any())
      write_training_edges(part, split, edge_memory(member, *this, part.number()), beat);
  }
}

void HostData::map_tables(const Member& member) {
  tables = Mapping(inherited::tables, Mapping::Access::write, "the host's tables");
  const TrainSpec& train = member.job.train;
  shard.add_tables(tables.bytes(), table_widths(train));
  for (Part& part : train.task.edge_split.any() ? shard.parts() : std::span<Part>()) {
    part.set_messages(read_training_edges(part, edge_memory(member, *this, part.number())));
  }
  embeddings = Mapping(inherited::embeddings, Mapping::Access::write, "the host's embeddings");
  shard.add_embeddings(embeddings.bytes(), train.embedding_dim, embedding_stride(train));
  // Or each row that is read from the disk would bring its neighbours with it.
  madvise(embeddings.bytes().data(), embeddings.bytes().size(), MADV_RANDOM);
}

void HostData::map_cache() {
  if (cache_layout.bytes == 0) return;
  cache_memory = Mapping(inherited::cache, Mapping::Access::write, "the host's cache");
  cache.emplace(cache_memory.bytes(), cache_layout, shard.nodes());
}

GraphAccess Connections::cached_graph() {
  GraphAccess access = graph();
  if (data_.cache) access.cache = &*data_.cache;
  return access;
}

Connections::Connections(const Member& member, const HostData& data,
                         const std::vector<std::string>& servers, Progress progress)
    : host_(member.self.host),
      data_(data),
      client_(choose_peers(member, servers), member.job.secret, progress) {
  std::vector<size_t> others;
  for (size_t host = 0; host < member.job.hosts.size(); ++host) {
    if (host != host_ && member.job.hosts[host].parts.size() > 0) others.push_back(host);
  }
  client_.greet(others, data.manifest.id);
}

void BatchMemory::reserve(const Member& member, const Manifest& manifest) {
  const TrainSpec& train = member.job.train;
  drover::reserve(inherited::ring,
                  train.ring_bytes + (train.on_gpus ? HotSet::bytes(manifest.nodes()) : 0),
                  "the batch ring");
}

BatchMemory::BatchMemory(const Member& member, const Manifest& manifest)
    : mapping(inherited::ring, Mapping::Access::write, "the batch ring"),
      ring(mapping.bytes().first(member.job.train.ring_bytes)) {
  if (member.job.train.on_gpus) hot.emplace(mapping.bytes().last(HotSet::bytes(manifest.nodes())));
}

SamplingTask::SamplingTask(const Member& member, const HostData& data,
                           const std::vector<std::string>& servers, Progress progress)
    : member_(member),
      progress_(progress),
      connections_(member, data, servers, progress),
      examples_(make_examples(member, data.manifest, connections_.graph())) {}

void SamplingTask::run(BatchMemory& memory) {
  produce(connections_.cached_graph(),
          {.train = member_.job.train,
           .schedule = make_schedule(member_, *examples_),
           .examples = *examples_,
           .rank = member_.self.number,
           .producer = member_.self.sampler,
           .producers = std::max(member_.job.samplers, 1),
           .own_page = member_.job.samplers > 0,
           .hot = memory.hot},
          memory.ring, progress_);
}

std::unique_ptr<Examples> make_examples(const Member& member, const Manifest& manifest,
                                        GraphAccess graph) {
  return make_examples(graph, manifest, member.job.hosts, member.job.train);
}

Schedule make_schedule(const Member& member, const Examples& examples) {
  return {examples.count(), member.ranks(), member.job.train.batch_size};
}

}  // namespace drover

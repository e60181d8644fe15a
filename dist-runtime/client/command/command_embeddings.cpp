#include "dist-runtime/client/command/command_embeddings.hpp"

#include <unistd.h>

#include "base/mapping.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"
#include "dist-runtime/data/embedding/optimizer.hpp"

namespace drover::client {

WriteBehind CommandEmbeddings::disk_of(const data::TableLayout& table) const {
  return table.on_disk != 0 ? WriteBehind(resources_.tables.descriptor(table)) : WriteBehind();
}

bool CommandEmbeddings::fits_in_memory(const data::TableLayout& table) const {
  const MemoryFiles files{ProcFs()};
  // The rest is for the user's model, whose needs are not known.
  return resources_.tables.bytes(table) <= files.memory(files.cgroup_of(getpid())).room() / 2;
}

uint32_t CommandEmbeddings::create(data::TableLayout wanted, uint64_t seed, Collectives& group) {
  constexpr auto label = protocol::Activity::reducing_embeddings;
  const CommandGraph::Resources& own = resources_.graph.resources();
  wanted.number = static_cast<uint32_t>(tables_.size());
  const std::string kind =
      strf("{} {} {}", wanted.node_type, wanted.width, static_cast<int>(wanted.optimizer));
  const std::vector<std::string> said =
      group.gather((fits_in_memory(wanted) ? "m" : "d") + kind, label);
  if (std::ranges::any_of(said, [&](const std::string& other) { return other.substr(1) != kind; }))
    fail("all ranks must create the same embeddings, in the same order");
  wanted.on_disk = said.at(host().ranks.begin).starts_with('d') ? 1 : 0;
  wanted.offset = ends_.at(wanted.on_disk);
  resources_.tables.map(wanted);
  ends_.at(wanted.on_disk) += resources_.tables.bytes(wanted);

  if (own.rank == host().ranks.begin) {
    reserve(resources_.tables.descriptor(wanted), {wanted.offset, resources_.tables.bytes(wanted)},
            "the host's embeddings", [&] { own.progress.beat(); });
    std::vector<data::Peer> peers;
    for (int server = host().servers.begin; server < host().servers.end; ++server)
      peers.push_back(resources_.servers.at(server).peer);
    const auto servers = resources_.dial(peers, own.progress);
    for (size_t at = 0; at < peers.size(); ++at)
      servers->start(at, data::OpenTable{wanted}, std::span<std::byte>());
    servers->wait();
  }
  // A seed of each rank's own would make the rows depend on where the parts are.
  seed = parse_number<uint64_t>(group.gather(std::to_string(seed), label).at(0)).value_or(0);
  for (const graph::Part& part : resources_.shard.parts()) {
    if (resources_.owner_of(part.number()) == own.rank) initialise(wanted, part, seed);
  }
  tables_.push_back({wanted, std::make_unique<data::RowExchange>(
                                 own.graph, resources_.tables.column(wanted), resources_.servers,
                                 resources_.dial, own.rank, own.progress)});
  group.gather("", label);
  return wanted.number;
}

void CommandEmbeddings::initialise(const data::TableLayout& table, const graph::Part& part,
                                   uint64_t seed) const {
  const graph::NodeRange nodes = part.nodes_of(table.node_type);
  WriteBehind disk = disk_of(table);
  for (uint32_t at = 0; at < nodes.size(); ++at) {
    const auto row = resources_.shard.writable_row(resources_.tables.column(table),
                                                   graph::NodeId{nodes.begin + at});
    data::initialise_row(seed, table.width, part.original_id(table.node_type, at), row);
    disk.note(row.size_bytes());
    if (at % 1024 == 0) resources_.graph.resources().progress.beat();
  }
}

void CommandEmbeddings::assign(uint32_t table, std::span<const graph::NodeId> nodes,
                               const float* rows) const {
  graph::Shard& shard = resources_.shard;
  const size_t width = layout(table).width;
  WriteBehind disk = disk_of(layout(table));
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (!shard.nodes().contains(nodes[at]) ||
        resources_.owner_of(shard.part_of(nodes[at]).number()) != resources_.graph.resources().rank)
      continue;
    const std::span<float> row = shard.writable_row(column(table), nodes[at]);
    std::copy_n(rows + at * width, width, row.begin());
    disk.note(row.size_bytes());
  }
}

std::vector<CheckpointShard> CommandEmbeddings::shards() const {
  std::vector<CheckpointShard> all;
  for (const auto& [table, exchange] : tables_) {
    const size_t first = all.size();
    for (int part = 0; part < std::ssize(resources_.graph.manifest().parts); ++part) {
      all.push_back({.name = strf("table-{}-part-{}", table.number, part),
                     .what = strf("the embeddings of part {}", part),
                     .rank = resources_.owner_of(part)});
    }
    for (const graph::Part& part : resources_.shard.parts()) {
      const auto rows = resources_.shard.writable_rows(resources_.tables.column(table),
                                                       part.nodes_of(table.node_type));
      CheckpointShard& shard = all[first + part.number()];
      shard.size = rows.size();
      shard.read = [rows](uint64_t offset, std::span<std::byte> out) {
        std::ranges::copy(rows.subspan(offset, out.size()), out.begin());
      };
      shard.write = [rows, disk = disk_of(table)](uint64_t offset,
                                                  std::span<const std::byte> in) mutable {
        std::ranges::copy(in, rows.subspan(offset).begin());
        disk.note(in.size());
      };
    }
  }
  return all;
}

}  // namespace drover::client

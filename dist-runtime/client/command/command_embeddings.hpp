#pragma once

#include "dist-runtime/client/checkpoint/checkpoint_shard.hpp"
#include "dist-runtime/client/collectives.hpp"
#include "dist-runtime/client/command/command_graph.hpp"
#include "dist-runtime/data/embedding/exchange.hpp"
#include "dist-runtime/data/embedding/tables.hpp"

namespace drover::client {

/// One rank's side of the tables of embeddings that the user's command creates.
class CommandEmbeddings {
 public:
  struct Resources {
    const CommandGraph& graph;
    graph::Shard& shard;
    data::EmbeddingTables& tables;
    std::span<const protocol::HostLayout> hosts;
    std::vector<data::RowExchange::Owner> servers;
    data::Dialer dial;
    std::function<int(int part)> owner_of;  ///< The rank that initialises and saves a part's rows.
  };

  explicit CommandEmbeddings(Resources resources) : resources_(std::move(resources)) {}

  /// Reserves and initialises a table, on all ranks together. `wanted` has its node type, width and
  /// optimizer. Returns its number.
  uint32_t create(data::TableLayout wanted, uint64_t seed, Collectives& group);
  const data::TableLayout& layout(uint32_t table) const { return tables_.at(table).layout; }
  graph::ColumnId column(uint32_t table) const { return resources_.tables.column(layout(table)); }
  data::RowExchange& exchange(uint32_t table) { return *tables_.at(table).exchange; }
  /// Overwrites the rows of those nodes whose parts are this rank's. All ranks pass the same.
  void assign(uint32_t table, std::span<const graph::NodeId> nodes, const float* rows) const;
  /// The rows of all tables with their optimizers' state, part by part.
  std::vector<CheckpointShard> shards() const;

 private:
  struct Table {
    data::TableLayout layout;
    std::unique_ptr<data::RowExchange> exchange;
  };

  const protocol::HostLayout& host() const {
    return resources_.hosts[resources_.graph.resources().graph.host];
  }
  WriteBehind disk_of(const data::TableLayout& table) const;
  bool fits_in_memory(const data::TableLayout& table) const;
  void initialise(const data::TableLayout& table, const graph::Part& part, uint64_t seed) const;

  Resources resources_;
  std::vector<Table> tables_;
  std::array<uint64_t, 2> ends_{};  ///< Of the tables in memory, and of those on disk.
};

}  // namespace drover::client

#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/mapping.hpp"
#include "dist-runtime/data/embedding/owner.hpp"

namespace drover::data {

/// One process's view of the embeddings that the user's command creates while it runs. A host keeps
/// each table in a memfd that its processes share, or in a file if it does not fit in memory.
class EmbeddingTables {
 public:
  /// Reserves the tables' columns in the shard.
  EmbeddingTables(graph::Shard& shard, size_t node_types, int memory, int file);

  /// The size of the host's share of the table, in whole pages.
  uint64_t bytes(const TableLayout& table) const;
  int descriptor(const TableLayout& table) const { return table.on_disk != 0 ? file_ : memory_; }
  graph::ColumnId column(const TableLayout& table) const { return columns_.at(table.number); }
  /// Gives the table's column its rows, unless it has them. Throws if there can be no such table.
  void map(const TableLayout& table);

 private:
  graph::Shard& shard_;
  size_t node_types_;
  int memory_;
  int file_;
  std::vector<graph::ColumnId> columns_;
  std::map<uint32_t, Mapping> mappings_;
};

/// A server's RowOwner for each table of embeddings. Any thread may call.
class RowOwners {
 public:
  /// `tables` is null for the built-in trainer, whose one table is given to add().
  RowOwners(const RowOwner::Server& server, EmbeddingTables* tables)
      : server_(server), tables_(tables) {}

  void add(graph::ColumnId column, catalog::RowOptimizer optimizer, WriteBehind disk);
  void open(const TableLayout& table);
  void receive(const PushGradients& call);

 private:
  RowOwner::Server server_;
  EmbeddingTables* tables_;
  std::mutex mutex_;
  std::map<graph::ColumnId, RowOwner> owners_;
};

}  // namespace drover::data

#include "dist-runtime/data/embedding/tables.hpp"

#include <sys/mman.h>

#include "base/error.hpp"
#include "budget/footprint.hpp"

namespace drover::data {

EmbeddingTables::EmbeddingTables(graph::Shard& shard, size_t node_types, int memory, int file)
    : shard_(shard), node_types_(node_types), memory_(memory), file_(file) {
  while (columns_.size() < budget::most_embedding_tables)
    columns_.push_back(shard.reserve_column());
}

uint64_t EmbeddingTables::bytes(const TableLayout& table) const {
  constexpr uint64_t page = 64 * kib;  // The largest that Linux commonly has.
  uint64_t rows = 0;
  for (const graph::Part& part : shard_.parts()) rows += part.nodes_of(table.node_type).size();
  return (rows * budget::embedding_stride(table.width, table.optimizer) + page - 1) / page * page;
}

void EmbeddingTables::map(const TableLayout& table) {
  if (table.number >= columns_.size())
    fail("a job can have {} tables of embeddings", columns_.size());
  if (table.node_type >= node_types_ || table.width == 0) fail("there can be no such table");
  if (mappings_.contains(table.number)) return;
  Mapping mapping(descriptor(table), Mapping::Access::write, "the host's embeddings",
                  {table.offset, bytes(table)});
  // Without this, each row that is read from disk would trigger readahead.
  madvise(mapping.bytes().data(), mapping.bytes().size(), MADV_RANDOM);
  shard_.attach(column(table),
                {.name = "embeddings", .node_types = {table.node_type}, .width = table.width},
                mapping.bytes(), budget::embedding_stride(table.width, table.optimizer));
  mappings_[table.number] = std::move(mapping);
}

void RowOwners::add(graph::ColumnId column, catalog::RowOptimizer optimizer, WriteBehind disk) {
  owners_.try_emplace(column, server_, column, optimizer, disk);
}

void RowOwners::open(const TableLayout& table) {
  if (tables_ == nullptr) fail("this job creates no tables");
  const std::scoped_lock lock(mutex_);
  tables_->map(table);
  add(tables_->column(table), table.optimizer,
      table.on_disk != 0 ? WriteBehind(tables_->descriptor(table)) : WriteBehind());
}

void RowOwners::receive(const PushGradients& call) {
  std::unique_lock lock(mutex_);
  const auto owner = owners_.find(call.column);
  if (owner == owners_.end()) fail("this job trains no embeddings in that column");
  lock.unlock();
  owner->second.receive(call);
}

}  // namespace drover::data

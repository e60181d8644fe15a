#pragma once

#include "dist-runtime/data/embedding/tables.hpp"
#include "dist-runtime/data/loaders/id_index.hpp"
#include "dist-runtime/data/process/rank_info.hpp"
#include "dist-runtime/data/rpc/partition_book.hpp"
#include "dist-runtime/data/sampling/cache.hpp"
#include "protocol/progress.hpp"

namespace drover::data {

/// The graph as a process has it: the manifest, and its own host's parts.
struct HostGraph {
  explicit HostGraph(const RankInfo& info);

  /// For a server: reserves the host's shared memory, checks its share of the parts, and splits
  /// their edges if the job does that. Between them, the host's servers do all parts.
  void prepare(const RankInfo& info, protocol::Progress progress);

  /// Maps the tables, the embeddings and the cache, once a server has reserved them.
  void map_shared(const RankInfo& info);

  graph::Manifest manifest;
  PartitionBook book;
  graph::Shard shard;
  Mapping tables;
  std::span<float> staged_gradients;  ///< The end of `tables`: a share for each trainer.
  Mapping embeddings;
  budget::CacheLayout cache_layout;
  Mapping cache_memory;
  std::optional<Cache> cache;
  // Where the trainer is the user's command.
  std::optional<IdIndex> ids;
  std::optional<EmbeddingTables> embedding_tables;
  bool is_mapped = false;
};

}  // namespace drover::data

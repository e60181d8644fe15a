#pragma once

#include "dist-runtime/client/checkpoint/checkpoint_shard.hpp"
#include "dist-runtime/client/session.hpp"

namespace drover::client {

/// Moves the embeddings of a rank's parts to and from files. The best model's embeddings are on the
/// host's disk from the start, in the files that the launcher will download. Does nothing for a
/// model without embeddings.
class EmbeddingFiles {
 public:
  /// Reserves disk space for the best embeddings' files.
  explicit EmbeddingFiles(const Session& session);

  void initialise();
  /// Saves the current embeddings as the best.
  void keep_best();
  /// Makes the best embeddings the current ones. A second call undoes that.
  void swap_with_best();
  /// The checkpoint shards of all ranks. The best embeddings are included only `with_best`.
  std::vector<CheckpointShard> shards(bool with_best);
  std::vector<protocol::ResultFile> results() const;
  /// Writes the files by which the embeddings are found on another graph.
  std::vector<protocol::ResultFile> write_keys() const;

 private:
  struct Kept {
    const graph::Part& part;
    fs::path path;
    Fd best;
    int64_t rows = 0;
    uint64_t rows_at = 0;  ///< The offset of the rows in the file.
    uint64_t size = 0;
    WriteBehind disk;
  };

  /// Writes the current embeddings to the best ones' files; with `swap`, it takes those in return.
  void write_as_best(bool swap);
  CheckpointShard table_shard(int part, const Kept* kept);
  static CheckpointShard best_shard(int part, Kept* kept);

  const Session& session_;
  graph::ColumnId column_;
  WriteBehind table_disk_;
  std::vector<Kept> kept_;
};

/// Calls `visit` with each of the part's nodes that has an embedding, in order, and its name: its
/// original id, behind its type if the graph has several.
void for_each_embedded(const Session& session, const graph::Part& part,
                       const std::function<void(graph::NodeId, const std::string&)>& visit);
/// What embedding_keys_file() has for the node of that name.
uint64_t embedding_key(std::string_view name);

}  // namespace drover::client

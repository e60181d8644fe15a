#pragma once

#include "dist-runtime/client/checkpoint/checkpoint_shard.hpp"
#include "dist-runtime/client/session.hpp"

namespace drover {

/// The embeddings of the parts that a rank keeps, on their way to and from files. The best model's
/// lie on the host's disk from the start, as the files that will go home. With no embeddings it has
/// nothing to do.
class EmbeddingFiles {
 public:
  /// Reserves those files.
  explicit EmbeddingFiles(const Session& session);

  void initialise();
  /// Makes the present rows the best.
  void keep_best();
  /// Of all ranks. The best rows are left out until there are any.
  std::vector<CheckpointShard> shards(bool with_best);
  std::vector<ResultFile> results() const;

 private:
  struct Kept {
    const Part& part;
    fs::path path;
    Fd best;
    uint64_t rows_at = 0;  ///< Where they start in that file.
    uint64_t size = 0;
    WriteBehind disk;
  };

  CheckpointShard table_shard(int part, const Kept* kept);
  static CheckpointShard best_shard(int part, Kept* kept);

  const Session& session_;
  ColumnId column_;
  WriteBehind table_disk_;
  std::vector<Kept> kept_;
};

/// Fills the rank's parts from a trained model's files.
void load_embeddings(const Session& session, const PredictSpec& spec);

/// For a file of a trained model that is not as it was saved.
[[noreturn]] void refuse_model_file(const fs::path& path);

}  // namespace drover

#pragma once

#include "dist-runtime/client/checkpoint/checkpoint_index.hpp"
#include "dist-runtime/client/checkpoint/checkpoint_shard.hpp"
#include "dist-runtime/client/collectives.hpp"
#include "dist-runtime/data/process/rank_info.hpp"

namespace drover {

/// A job's checkpoints, as one rank has a part in them. All ranks make each call together.
///
/// Nothing here knows whether hosts share a file system. Each shard is written by its rank, and
/// each host's first rank writes the model and the index unless it finds them there already.
class Checkpoints {
 public:
  struct State {
    Position position;
    std::string model;  ///< The bytes of its file. Only rank 0's are saved.
  };

  Checkpoints(const RankInfo& info, Collectives& group, Progress progress);

  /// Commits a checkpoint and removes all before the one before it. If any rank fails, it changes
  /// nothing, and says why.
  Saved save(State state, std::span<const CheckpointShard> shards);

  /// Loads the newest checkpoint that is whole into the shards, from whichever hosts have its
  /// files, and warns of those passed over. None if there has never been one. Throws Fault if there
  /// have been, and none is whole.
  std::optional<State> restore(std::span<const CheckpointShard> shards,
                               std::vector<std::string>& warnings);

 private:
  /// Why a checkpoint cannot be used.
  struct Flaw : std::runtime_error {
    using runtime_error::runtime_error;
    bool host_gone = false;
  };

  /// Runs this rank's work, and returns what each rank's gave. Throws Flaw on all if any failed.
  std::vector<std::string> together(const std::function<std::string()>& work);
  /// What the first of the hosts' first ranks that can read it got. Throws Flaw if none can.
  std::string read_anywhere(const fs::path& path,
                            const std::function<void(std::string_view)>& check);

  CheckpointIndex write_files(const fs::path& directory, State& state,
                              std::span<const CheckpointShard> shards);
  std::string write_shard(const fs::path& path, const CheckpointShard& shard) const;
  void write_common(const fs::path& path, std::string_view bytes) const;
  void remove(const CheckpointName& name) const;

  /// Those that any host knows to be committed, the newest first.
  std::vector<CheckpointName> find_committed(const fs::path& store);
  State load(const fs::path& directory, std::span<const CheckpointShard> shards);
  /// By file: the rank that can read it here, which is its shard's own if possible.
  std::vector<int> find_readers(const fs::path& directory, std::span<const CheckpointFile> files,
                                std::span<const CheckpointShard* const> shards);
  /// Returns what is wrong with it, if this rank knows.
  std::string load_shard(const fs::path& path, const CheckpointFile& file,
                         const CheckpointShard& shard, int reader);

  const RankInfo& info_;
  Collectives& group_;
  Progress progress_;
  fs::path directory_;
  bool first_of_host_;
  int generation_;
  int serial_ = 0;
  std::optional<CheckpointName> last_;  ///< The newest in the store that is known to be whole.
};

}  // namespace drover

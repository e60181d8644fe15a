#pragma once

#include "dist-runtime/client/checkpoint/checkpoint_index.hpp"
#include "dist-runtime/client/checkpoint/checkpoint_shard.hpp"
#include "dist-runtime/client/collectives.hpp"
#include "dist-runtime/data/process/rank_info.hpp"

namespace drover::client {

/// One rank's part in saving and restoring a job's checkpoints. All ranks make each call together.
///
/// Nothing here knows whether hosts share a file system. Each shard is written by its rank, and
/// each host's first rank writes the model and the index unless it finds them there already.
class Checkpoints {
 public:
  struct State {
    Position position;
    std::string model;                  ///< The model file's bytes. Only rank 0's are saved.
    std::vector<CheckpointFile> files;  ///< Of a restored state: those of its shards.
  };

  /// Says where a checkpoint's file is restored to; none if the model has no such shard.
  using ShardFinder = std::function<std::optional<CheckpointShard>(const CheckpointFile&)>;

  Checkpoints(const data::RankInfo& info, Collectives& group, protocol::Progress progress);

  /// Commits a checkpoint, and removes all older ones but the previous. If any rank fails, it
  /// changes nothing, and says why.
  protocol::Saved save(State state, std::span<const CheckpointShard> shards);

  /// Loads the newest intact checkpoint into the shards, from whichever hosts have its files, and
  /// warns of any that it skips. None if there has never been a checkpoint. Throws Fault if there
  /// are checkpoints but none is intact.
  std::optional<State> restore(const ShardFinder& find_shard, std::vector<std::string>& warnings);

 private:
  static constexpr protocol::Activity agreeing = protocol::Activity::reducing_checkpoint;

  /// Why a checkpoint cannot be used.
  struct CheckpointError : std::runtime_error {
    using runtime_error::runtime_error;
    bool host_gone = false;
  };

  /// Runs `work` on every rank, and returns each rank's result. Throws Flaw on all if any failed.
  std::vector<std::string> together(const std::function<std::string()>& work);
  /// Reads a file on the first host that has a copy which passes `check`, and gives the bytes to
  /// all ranks. Throws Flaw if no host has one.
  std::string read_anywhere(const fs::path& path,
                            const std::function<void(std::string_view)>& check);

  CheckpointIndex write_files(const fs::path& directory, State& state,
                              std::span<const CheckpointShard> shards);
  std::string write_shard(const fs::path& path, const CheckpointShard& shard) const;
  void write_common(const fs::path& path, std::string_view bytes) const;
  void remove(const CheckpointName& name) const;

  /// The checkpoints that any host knows to be committed, newest first.
  std::vector<CheckpointName> find_committed(const fs::path& checkpoint_dir);
  State load(const fs::path& directory, const ShardFinder& find_shard);
  /// For each file, a rank that can read it: the shard's owner if possible.
  std::vector<int> find_readers(const fs::path& directory, std::span<const CheckpointFile> files,
                                std::span<const CheckpointShard> shards);
  /// Returns what is wrong with the shard's file, if this rank knows.
  std::string load_shard(const fs::path& path, const CheckpointFile& file,
                         const CheckpointShard& shard, int reader);

  const data::RankInfo& info_;
  Collectives& group_;
  protocol::Progress progress_;
  fs::path own_dir_;
  bool first_of_host_;
  int generation_;
  int serial_ = 0;
  std::optional<CheckpointName> last_;  ///< The newest checkpoint known to be intact.
};

}  // namespace drover::client

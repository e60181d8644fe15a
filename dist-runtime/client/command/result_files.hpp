#pragma once

#include "dist-runtime/client/checkpoint/checkpoint_index.hpp"
#include "dist-runtime/client/checkpoint/checkpoint_shard.hpp"
#include "dist-runtime/client/collectives.hpp"
#include "dist-runtime/data/process/rank_info.hpp"

namespace drover::client {

/// The files that the user's command makes for the launch machine. Each rank writes its piece of
/// NAME as "RANK.NAME". They are in every checkpoint, so that a restart loses no model that was
/// saved earlier, and repeats no rows.
class ResultFiles {
 public:
  /// Removes those of an earlier attempt.
  ResultFiles(const data::RankInfo& info, protocol::Progress progress);

  /// All ranks' files. They call this together.
  std::vector<CheckpointShard> shards(Collectives& group) const;
  /// Where a checkpoint's file is restored to; none if it is not a result.
  std::optional<CheckpointShard> shard_for(const CheckpointFile& file) const;
  /// Removes this rank's files that the checkpoint lacks.
  void keep_only(std::span<const CheckpointFile> files) const;
  /// Moves this rank's files to where they outlive the job, and lists them for the launcher.
  std::vector<protocol::ResultFile> hand_over() const;

 private:
  /// The rank that answers for a file. After a resume on fewer ranks, that is not always its
  /// writer.
  std::optional<int> rank_of(std::string_view file) const;
  std::vector<std::string> own_files() const;
  CheckpointShard shard(const std::string& file) const;

  const data::RankInfo& info_;
  protocol::Progress progress_;
  fs::path directory_;
};

}  // namespace drover::client

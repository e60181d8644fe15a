#pragma once

#include "dist-runtime/client/checkpoint/checkpoints.hpp"
#include "dist-runtime/client/command/command_embeddings.hpp"
#include "dist-runtime/client/command/result_files.hpp"
#include "dist-runtime/data/process/job_process.hpp"

namespace drover::client {

/// The part that the user's command has in its job, as a trainer. It uses no gRPC: the rank's first
/// sampler makes its calls.
class CommandSession {
 public:
  /// Returns once every process of the job runs. `group` is not used before the barrier.
  CommandSession(const fs::path& handover, ProcessGroup& group);

  /// Call after the trainers' probe.
  void await_barrier();

  data::ControlChannel& channel() { return channel_; }
  const data::RankInfo& info() const { return process_.info(); }
  // Available once the barrier has opened.
  Collectives& collectives() { return collectives_; }
  CommandGraph& graph() { return *graph_; }
  CommandEmbeddings& embeddings() { return *embeddings_; }

  // All ranks call these two together. A checkpoint has the state, the embeddings and the results.
  protocol::Saved save(Checkpoints::State state);
  std::optional<Checkpoints::State> restore(std::vector<std::string>& warnings);

  /// Tells the launcher that the command has done its work, and where its results are.
  void finish(protocol::Logged logged);

 private:
  data::Dialer relay_dialer();

  data::ControlChannel channel_;
  std::vector<LocalSocket> links_;
  data::JobProcess process_;
  Collectives collectives_;
  Checkpoints checkpoints_;
  ResultFiles results_;
  std::unique_ptr<CommandGraph> graph_;
  std::unique_ptr<CommandEmbeddings> embeddings_;
};

}  // namespace drover::client

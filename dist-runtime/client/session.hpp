#pragma once

#include "dist-runtime/client/batch_stream.hpp"
#include "dist-runtime/client/collectives.hpp"
#include "dist-runtime/data/embedding/exchange.hpp"
#include "dist-runtime/data/process/job_process.hpp"

namespace drover::client {

/// A trainer's part in its job: joining it, the graph, the embeddings, and streams of batches.
class Session {
 public:
  /// Waits for the trainer's assignment from the launcher. `on_sampling_failure` is for a job
  /// without samplers, whose trainers sample on threads of their own.
  Session(data::ControlChannel& channel, data::FailureHandler on_sampling_failure);

  /// Takes the trainer through start-up, and returns when the barrier has opened.
  void join(data::StartupSteps steps);

  data::ControlChannel& channel() const { return process_.channel(); }
  const data::RankInfo& info() const { return process_.info(); }
  protocol::Progress progress() const { return process_.progress(); }
  /// The launcher hosts the key-value store, so that making a process group opens no port for it.
  KeyValueStore& key_values() const { return *key_values_; }
  /// They can be used from the `connect` step on.
  Collectives collectives(ProcessGroup& group) const {
    return {group, info(), process_.dialer(), progress()};
  }

  // Available from the `load` step on.
  data::HostGraph& host_graph() const { return process_.host_graph(); }
  /// Whether this is the rank that reads and writes the part's files.
  bool owns(const graph::Part& part) const {
    return info().owner_of(part.number()) == info().self.number;
  }

  // Available from the `connect` step on.
  data::GraphAccess graph() { return process_.graph(); }
  data::GraphAccess uncached_graph() { return process_.uncached_graph(); }
  data::RowExchange& embeddings() const { return *embeddings_; }
  /// How many make the trainer's batches.
  int producers() const { return std::max(info().job.samplers, 1); }
  /// How a stream with these seeds would divide them among the ranks and the steps.
  data::Schedule schedule(const data::SeedSpec& seeds, int batch_size);
  /// The stream's batches are made once the barrier has opened. Any number of streams may be open.
  std::unique_ptr<BatchStream> open_stream(const data::StreamSpec& spec, uint64_t ring_bytes,
                                           const data::StreamArrays& arrays);

 private:
  data::JobProcess process_;
  data::FailureHandler on_sampling_failure_;
  std::unique_ptr<KeyValueStore> key_values_;
  std::unique_ptr<data::RowExchange> embeddings_;
  std::unique_ptr<data::StreamMemory> streams_;
};

}  // namespace drover::client

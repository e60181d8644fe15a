#pragma once

#include "dist-runtime/data/process/control_channel.hpp"
#include "dist-runtime/data/process/host_graph.hpp"
#include "dist-runtime/data/streams/stream_service.hpp"

namespace drover::data {

/// What is particular to one kind of process during start-up. Each step may be left out, and each
/// ends at a gate, where the process waits for all the others.
struct StartupSteps {
  std::string address;            ///< A server's "address:port", which every process then learns.
  std::function<void()> probe;    ///< Every process runs.
  std::function<void()> load;     ///< The host's parts are open.
  std::function<void()> connect;  ///< The servers answer, and the host's shared memory is mapped.
};

/// A server, a sampler or a trainer, as a part of its job.
class JobProcess {
 public:
  using MakeDialer = std::function<Dialer(ControlChannel&, const protocol::JobConfig&)>;

  /// Waits for the process's assignment from the launcher.
  JobProcess(ControlChannel& channel, const MakeDialer& make_dialer);

  /// Takes the process through start-up, and returns when the barrier has opened.
  void start(const StartupSteps& steps);
  /// The same in two halves, for a caller that does its probe between them.
  void announce(const std::string& address);
  void await_barrier(const StartupSteps& steps);

  ControlChannel& channel() const { return channel_; }
  const RankInfo& info() const { return info_; }
  const Dialer& dialer() const { return dialer_; }
  protocol::Progress progress() const { return channel_.main_progress(); }
  /// Available from the `load` step on.
  HostGraph& host_graph() const { return *host_graph_; }

  /// The main thread's access to the whole graph, from the `connect` step on. The first call of
  /// this or graph() connects to the servers.
  GraphAccess uncached_graph();
  /// As uncached_graph(), but with the host's cache, which is full once the barrier has opened.
  GraphAccess graph();

  /// Begins to produce the trainer's streams, once the barrier has opened.
  void serve_streams(protocol::Progress lane, FailureHandler on_failure);

  /// A client of one server on each host.
  std::unique_ptr<GraphClient> make_client(protocol::Progress lane) const;

 private:
  ControlChannel& channel_;
  RankInfo info_;
  Dialer dialer_;
  std::unique_ptr<HostGraph> host_graph_;
  std::unique_ptr<GraphClient> client_;
  std::unique_ptr<StreamMemory> served_streams_;
  std::optional<StreamService> stream_service_;
};

}  // namespace drover::data

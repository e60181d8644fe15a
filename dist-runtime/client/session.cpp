#include "dist-runtime/client/session.hpp"

#include <map>

#include "dist-runtime/data/rpc/grpc_client.hpp"

namespace drover::client {

namespace {

/// The launcher keeps the keys, so that connecting opens no port of its own.
class LauncherStore final : public KeyValueStore {
 public:
  explicit LauncherStore(data::ControlChannel& channel) : channel_(channel) {}

  void set(const std::string& key, const std::string& value) override {
    channel_.send(protocol::KeySet{.key = key, .body = value});
  }

  std::string get(const std::string& key) override {
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    channel_.send(protocol::KeyGet{.key = key});
    std::string& value = known_[key] = channel_.receive<protocol::KeyValue>().body;
    channel_.main_progress().beat();
    return value;
  }

 private:
  data::ControlChannel& channel_;
  std::map<std::string, std::string> known_;
};

}  // namespace

Session::Session(data::ControlChannel& channel, data::FailureHandler on_sampling_failure)
    : process_(channel, data::certified_dialer),
      on_sampling_failure_(std::move(on_sampling_failure)),
      key_values_(std::make_unique<LauncherStore>(channel)) {}

void Session::join(data::StartupSteps steps) {
  steps.connect = [this, then = std::move(steps.connect)] {
    const protocol::HostLayout& host = info().host();
    const size_t floats = host.staging_bytes / sizeof(float);
    const size_t first = floats * (info().self.number - host.ranks.begin);
    embeddings_ = std::make_unique<data::RowExchange>(
        uncached_graph(), host_graph().shard.find(graph::embeddings_column),
        data::list_owners(info().job.hosts, host_graph().manifest, info().servers),
        process_.dialer(), info().self.number, progress(),
        data::RowExchange::Resources{
            .threads = host.threads,
            .staging = host_graph().staged_gradients.subspan(first, floats),
            .staging_begin = first});
    streams_ = std::make_unique<data::StreamMemory>(protocol::inherited::streams);
    if (then) then();
  };
  process_.start(steps);
  if (info().job.samplers == 0)
    process_.serve_streams(channel().sampling_progress(), on_sampling_failure_);
}

data::Schedule Session::schedule(const data::SeedSpec& seeds, int batch_size) {
  const auto examples =
      data::make_examples(uncached_graph(), host_graph().manifest, info().job.hosts, seeds);
  return {examples->count(), info().ranks(), batch_size};
}

std::unique_ptr<BatchStream> Session::open_stream(const data::StreamSpec& spec, uint64_t ring_bytes,
                                                  const data::StreamArrays& arrays) {
  const data::Schedule steps =
      spec.listed ? arrays.schedule() : schedule(spec.seeds, spec.batch_size);
  return std::make_unique<BatchStream>(
      streams_->open(spec, ring_bytes / 64 * 64, producers(), arrays), steps, info().self.number,
      producers(), progress());
}

}  // namespace drover::client

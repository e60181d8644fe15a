#include "dist-runtime/client/command/command_session.hpp"

#include "dist-runtime/data/rpc/relay.hpp"
#include "protocol/fault.hpp"

namespace drover::client {

CommandSession::CommandSession(const fs::path& handover, ProcessGroup& group)
    : channel_(handover),
      process_(channel_, [this](data::ControlChannel&,
                                const protocol::JobConfig&) { return relay_dialer(); }),
      collectives_(group, info(), process_.dialer(), process_.progress()),
      checkpoints_(info(), collectives_, process_.progress()),
      results_(info(), process_.progress()) {
  for (int sampler = 0; sampler < info().job.samplers; ++sampler)
    links_.emplace_back(duplicate(channel_.descriptor(protocol::inherited::first_link + sampler)));
  process_.announce("");
}

data::Dialer CommandSession::relay_dialer() {
  return [this](std::vector<data::Peer> peers, protocol::Progress progress) {
    const std::string name = protocol::process_name(protocol::Role::sampler, info().self.number);
    return std::make_unique<data::RelayClient>(
        connect_to_sampler(links_.at(0), data::ConnectionKind::relay, name), name, std::move(peers),
        progress);
  };
}

void CommandSession::await_barrier() {
  process_.await_barrier({});
  data::HostGraph& host = process_.host_graph();
  if (!host.ids || !host.embedding_tables) fail("the job's trainer is not a command");
  graph_ = std::make_unique<CommandGraph>(CommandGraph::Resources{.graph = process_.graph(),
                                                                  .manifest = host.manifest,
                                                                  .ids = *host.ids,
                                                                  .links = links_,
                                                                  .rank = info().self.number,
                                                                  .progress = process_.progress()});
  embeddings_ = std::make_unique<CommandEmbeddings>(CommandEmbeddings::Resources{
      .graph = *graph_,
      .shard = host.shard,
      .tables = *host.embedding_tables,
      .hosts = info().job.hosts,
      .servers = data::list_owners(info().job.hosts, host.manifest, info().servers),
      .dial = process_.dialer(),
      .owner_of = std::bind_front(&data::RankInfo::owner_of, &info())});
}

protocol::Saved CommandSession::save(Checkpoints::State state) {
  std::vector<CheckpointShard> shards = embeddings_->shards();
  std::ranges::move(results_.shards(collectives_), std::back_inserter(shards));
  return checkpoints_.save(std::move(state), shards);
}

std::optional<Checkpoints::State> CommandSession::restore(std::vector<std::string>& warnings) {
  const std::vector<CheckpointShard> tables = embeddings_->shards();
  auto state = checkpoints_.restore(
      [&](const CheckpointFile& file) {
        if (auto shard = find_shard(tables, file)) return shard;
        if (auto shard = results_.shard_for(file)) return shard;
        throw protocol::Fault(protocol::Cause::bad_data,
                              "the checkpoint has embeddings that the script has not created",
                              "create every drover.Embedding before job.restore");
      },
      warnings);
  if (state) results_.keep_only(state->files);
  return state;
}

void CommandSession::finish(protocol::Logged logged) {
  protocol::Finished finished{.files = results_.hand_over(), .logged = std::move(logged)};
  const auto model =
      std::ranges::find(finished.files, protocol::weights_file, &protocol::ResultFile::name);
  if (model != finished.files.end() && model->size > 0) finished.weights_digest = model->hash;
  process_.progress().set({.activity = protocol::Activity::finished});
  channel_.send(finished);
}

}  // namespace drover::client

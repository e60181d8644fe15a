// One rank of the training, from its start to its end.

#include "drover/trainer.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <thread>

#include "base/hash.hpp"
#include "dist-runtime/embedding/owner.hpp"
#include "dist-runtime/models/builtin.hpp"
#include "dist-runtime/models/tensor_pool.hpp"
#include "dist-runtime/process/fault.hpp"
#include "dist-runtime/trainer/hot_rows.hpp"
#include "dist-runtime/trainer/prediction.hpp"
#include "dist-runtime/trainer/training.hpp"

namespace drover {
namespace {

/// The launcher keeps the keys, so that connecting opens no port of its own.
class LauncherBulletin final : public Bulletin {
 public:
  explicit LauncherBulletin(Link& link) : link_(link) {}

  void set(const std::string& key, const std::string& value) override {
    link_.send(StoreSet{.key = key, .body = value});
  }

  std::string get(const std::string& key) override {
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    link_.send(StoreGet{.key = key});
    std::string& value = known_[key] = link_.receive<StoreValue>().body;
    link_.main_progress().beat();
    return value;
  }

 private:
  Link& link_;
  std::map<std::string, std::string> known_;
};

/// A user's program finds the library by itself, and it must speak as the other processes do.
void check_library(const Briefing& job) {
  Dl_info found{};
  if (job.library_hash.empty() || dladdr(reinterpret_cast<void*>(&check_library), &found) == 0)
    return;
  if (hash_file(found.dli_fname) == job.library_hash) return;
  throw Fault(
      Cause::bad_data,
      strf("train.program runs with {}, which is of another build than `drover`", found.dli_fname),
      "build the program against this Drover, and keep that the same on all hosts");
}

LearnerSpec learner_spec(const Member& member, const Manifest& graph) {
  const TrainSpec& train = member.job.train;
  LearnerSpec spec{.model = {.layers = static_cast<int>(train.fanout.size()),
                             .hidden = train.hidden,
                             .outputs = static_cast<int64_t>(train.task.outputs),
                             .relations = static_cast<int64_t>(graph.relations()),
                             .dropout = train.dropout,
                             .seed = train.seed,
                             .bf16 = train.bf16,
                             .options = train.architecture.options},
                   .task = train.task,
                   .node_types = train.inputs.node_types,
                   .embedding = train.embedding_dim,
                   .input_dropout = train.input_dropout,
                   .lr = train.lr,
                   .weight_decay = train.weight_decay,
                   .threads = member.host().threads,
                   .gpu = member.self.gpu,
                   .bf16_rows = train.bf16 && train.architecture.model == "sage"};
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    const size_t chosen =
        type < train.inputs.features.size() ? train.inputs.features[type].order.size() : 0;
    spec.features.push_back(static_cast<int64_t>(chosen > 0 ? chosen : graph.feature_width(type)));
  }
  spec.model.inputs =
      graph.has_node_types() ? train.hidden : spec.features[0] + train.embedding_dim;
  return spec;
}

ModelFactory builtin_model(const TrainSpec& train, const Manifest& graph) {
  if (passes_rows_on(train, graph)) return [](const ModelSpec&) { return make_identity(); };
  return std::bind_front(make_builtin, train.architecture);
}

std::vector<RowExchange::Owner> list_owners(const Briefing& job, const Manifest& graph,
                                            const std::vector<std::string>& endpoints) {
  std::vector<RowExchange::Owner> owners;
  for (const HostLayout& host : job.hosts) {
    for (int server = host.servers.begin; server < host.servers.end; ++server) {
      owners.push_back({.peer = {.server = server, .endpoint = endpoints.at(server)},
                        .nodes = owned_nodes(node_range(graph, host.parts), host.servers, server)});
    }
  }
  return owners;
}

/// From the gate at which all is loaded, to the end.
void train(const Rank& rank, Connections& connections, BatchMemory& memory, Gpu* gpu,
           const std::vector<std::string>& servers) {
  Link& link = rank.link;
  const Payload payload = rank.learner.wants(0).payload;
  if (memory.hot && payload != Payload::none && payload != Payload::by_type) {
    load_hot_rows(rank.member, rank.data, connections.graph(), *gpu, rank.learner, *memory.hot,
                  rank.progress);
  }
  Training training(rank);
  memory.ring.begin_at(training.beginning());
  std::optional<SamplingTask> own_sampling;
  if (rank.member.job.samplers == 0) {
    own_sampling.emplace(rank.member, rank.data, servers, link.sampling_progress());
  }
  link.pass(Gate::connected);

  const auto sample = [&] {
    if (gpu != nullptr) gpu->select();
    own_sampling->run(memory);
  };
  if (own_sampling) std::thread([&] { link.guard(sample); }).detach();
  // Guarded here, so that a failure does not unwind what the sampling thread is using.
  link.guard([&] {
    const auto batches =
        gpu != nullptr ? make_pipeline(memory.ring, *gpu) : make_pipeline(memory.ring);
    // Again, since unwinding the pipeline waits for the GPU, which may be what has failed.
    link.guard([&] {
      training.run(*batches);
      memory.ring.close();  // The samplers have more to do if it has stopped early.
    });
    finish(link);
  });
}

void run(const ModelFactory& make_model, Link& link) {
  const Member member(link);
  check_library(member.job);
  const TrainSpec& spec = member.job.train;
  const Progress progress = link.main_progress();
  const std::unique_ptr<Gpu> gpu = member.self.gpu ? open_gpu(*member.self.gpu) : nullptr;
  const Release started = link.pass(Gate::started);

  LauncherBulletin bulletin(link);
  // Never destroyed: NCCL's teardown can wait for ever on a broken GPU, before a failure is told.
  Group& group =
      *new Group(bulletin, member.self.number, member.ranks(), member.self.address, progress);
  group.probe();
  if (member.self.gpu) group.add_gpu(*member.self.gpu);
  link.pass(Gate::probed);

  progress.set({.activity = Activity::loading});
  HostData data(member);
  make_directories(member.self.results_path);
  Learner learner(make_model ? make_model : builtin_model(spec, data.manifest),
                  learner_spec(member, data.manifest), group);
  std::optional<BatchMemory> memory;
  if (!member.job.predict) {
    BatchMemory::reserve(member, data.manifest);
    memory.emplace(member, data.manifest).ring.request(learner.wants(0));
    if (gpu) gpu->pin(memory->mapping.bytes());
  }

  link.pass(Gate::loaded);

  data.map_tables(member);

  data.map_cache();
  Connections connections(member, data, started.servers, progress);
  RowExchange embeddings(connections.graph(),
                         list_owners(member.job, data.manifest, started.servers), member.job.secret,
                         member.self.number, progress);
  const Rank rank{.link = link,
                  .member = member,
                  .data = data,
                  .graph = connections.cached_graph(),
                  .group = group,
                  .learner = learner,
                  .embeddings = embeddings,
                  .progress = progress};
  if (memory) train(rank, connections, *memory, gpu.get(), started.servers);
  if (const auto& wanted = member.job.predict) {
    load_model(rank, *wanted);
    link.pass(Gate::connected);
    link.send(predict(rank, *wanted));
  }
  finish(link);
}

}  // namespace

int run_trainer(int argc, char** argv, const ModelFactory& make_model) {
  if (argc == 2 && std::string_view(argv[1]) == "--gpus") {
    return std::fputs(to_line(survey_gpus()).c_str(), stdout) < 0 ? 1 : 0;
  }
  pool_large_tensors();
  return run_program(std::bind_front(run, make_model));
}

}  // namespace drover

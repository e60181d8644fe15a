// drover-trainer: one rank of the training.

#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "dist-runtime/models/sage.hpp"
#include "dist-runtime/models/tensor_pool.hpp"
#include "dist-runtime/trainer/hot_rows.hpp"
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

std::shared_ptr<Model> make_model(const TrainSpec& train, const Manifest& graph) {
  return make_sage({.features = static_cast<int64_t>(graph.feature_width()),
                    .hidden = train.hidden,
                    .classes = static_cast<int64_t>(graph.classes()),
                    .layers = train.fanout.size(),
                    .dropout = train.dropout,
                    .seed = train.seed});
}

/// LLVM's OpenMP keeps a file in /dev/shm, to notice a second copy of itself in the process, and
/// removes it only on an orderly exit.
void drop_openmp_registration() {
  omp_get_max_threads();
  shm_unlink(strf("/__KMP_REGISTERED_LIB_{}_{}", getpid(), getuid()).c_str());
}

void train(Link& link) {
  drop_openmp_registration();
  const Member member(link);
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
  Learner learner(make_model(spec, data.manifest),
                  {.lr = spec.lr,
                   .weight_decay = spec.weight_decay,
                   .threads = member.self.threads,
                   .gpu = member.self.gpu,
                   .bf16 = spec.bf16},
                  group);
  BatchMemory::reserve(member, data.manifest);
  BatchMemory memory(member, data.manifest);
  memory.ring.request(learner.payload());
  if (gpu) gpu->pin(memory.mapping.bytes());
  link.pass(Gate::loaded);

  data.map_tables(member);
  data.map_cache();
  Connections connections(member, data, started.servers, progress);
  if (memory.hot) {
    load_hot_rows(member, data, connections.graph(), *gpu, learner, *memory.hot, progress);
  }
  std::optional<SamplingTask> own_sampling;
  if (member.job.samplers == 0) {
    own_sampling.emplace(member, data, started.servers, link.sampling_progress());
  }
  link.pass(Gate::connected);

  const auto sample = [&] {
    if (gpu) gpu->select();
    own_sampling->run(memory);
  };
  if (own_sampling) std::thread([&] { link.guard(sample); }).detach();
  // Guarded here, so that a failure does not unwind what the sampling thread is using.
  link.guard([&] {
    Evaluator evaluator({.train = spec,
                         .local_rank = member.self.number - member.host().ranks.begin,
                         .local_ranks = member.host().ranks.size()},
                        connections.cached_graph(), data.shard, group, progress);
    const Schedule schedule = make_schedule(member, data.manifest);
    const auto batches = gpu ? make_pipeline(memory.ring, *gpu) : make_pipeline(memory.ring);
    // Again, since unwinding the pipeline waits for the GPU, which may be what has failed.
    link.guard([&] {
      link.send(Training(link, member, schedule, *batches, learner, evaluator, group).run());
    });
    finish(link);
  });
}

}  // namespace
}  // namespace drover

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--gpus") {
    return std::fputs(to_line(drover::survey_gpus()).c_str(), stdout) < 0 ? 1 : 0;
  }
  drover::pool_large_tensors();
  return drover::run_program(drover::train);
}

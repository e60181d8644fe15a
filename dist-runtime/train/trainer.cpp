// One rank of the training, from its start to its end.

#include "drover/trainer.hpp"

#include <dlfcn.h>

#include <cstdio>

#include "base/hash.hpp"
#include "catalog/models.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/client/port_guard.hpp"
#include "dist-runtime/data/process/program.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"
#include "dist-runtime/train/learner/tensor_pool.hpp"
#include "dist-runtime/train/load_model.hpp"
#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/results/prediction.hpp"
#include "dist-runtime/train/tasks/task.hpp"
#include "dist-runtime/train/training.hpp"
#include "protocol/fault.hpp"

namespace drover::train {
namespace {

/// A user's program finds the library by itself, and it must speak as the other processes do.
void check_library(const protocol::JobConfig& job) {
  Dl_info found{};
  if (job.library_hash.empty() || dladdr(reinterpret_cast<void*>(&check_library), &found) == 0)
    return;
  if (hash_file(found.dli_fname) == job.library_hash) return;
  throw protocol::Fault(
      protocol::Cause::bad_data,
      strf("train.program runs with {}, which is of another build than `drover`", found.dli_fname),
      "build the program against this Drover, and keep that the same on all hosts");
}

LearnerSpec learner_spec(const data::RankInfo& info, const graph::Manifest& graph, Gpu* gpu) {
  const catalog::TrainSpec& train = info.job.train;
  const bool bf16 = train.precision == catalog::Precision::bf16;
  LearnerSpec spec{.model = {.layers = static_cast<int>(train.fanout.size()),
                             .hidden = train.hidden,
                             .outputs = static_cast<int64_t>(train.model_outputs()),
                             .relations = static_cast<int64_t>(graph.relations()),
                             .dropout = train.dropout,
                             .seed = train.seed,
                             .bf16 = bf16,
                             .options = train.options,
                             .edge_features = train.edges ? train.edges->width : 0},
                   .train = train,
                   .projects = catalog::projects_inputs(train, graph),
                   .threads = info.host().threads,
                   .gpu = gpu,
                   .bf16_rows = bf16 && catalog::model_kind(train).takes_bf16_rows && !train.edges};
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    const size_t chosen =
        type < train.inputs.features.size() ? train.inputs.features[type].order.size() : 0;
    spec.features.push_back(static_cast<int64_t>(chosen > 0 ? chosen : graph.feature_width(type)));
  }
  spec.model.inputs = spec.projects ? train.hidden : spec.features[0] + train.embedding_dim;
  return spec;
}

ModelFactory builtin_model(const catalog::TrainSpec& train, const graph::Manifest& graph) {
  if (catalog::passes_rows_on(train, graph))
    return [](const ModelSpec&) { return make_identity(); };
  return std::bind_front(make_builtin, train);
}

/// One rank's objects, each of which is made in its step of start-up.
class Trainer {
 public:
  Trainer(const ModelFactory& make_model, data::ControlChannel& channel)
      : make_model_(make_model),
        session_(channel, std::bind_front(data::exit_with, std::ref(channel))) {}

  void run() {
    check_library(info_.job);
    if (info_.self.gpu) gpu_ = open_gpu(*info_.self.gpu);
    session_.join({.probe = [this] { probe(); },
                   .load = [this] { load(); },
                   .connect = [this] { connect(); }});
    if (const auto& wanted = info_.job.predict) {
      if (const auto finished = predict(*rank_, *wanted, warnings_))
        session_.channel().send(*finished);
      return;
    }
    training_->run();
  }

 private:
  void probe() {
    client::PortGuard guard(info_.job.addresses);
    try {
      group_ = std::make_unique<Group>(session_.key_values(), info_.self.number, info_.ranks(),
                                       info_.self.address, session_.progress());
      guard.close_ports();
      group_->probe();
      if (gpu_ && info_.ranks() > 1) group_->add_gpu(*gpu_);
    } catch (const std::exception&) {
      guard.blame_strangers();
      throw;
    }
    collectives_ = session_.collectives(*group_);
  }

  void load() {
    make_directories(info_.self.results_path);
    const graph::Manifest& graph = session_.host_graph().manifest;
    task_ = make_task(info_.job.train, graph);
    learner_ =
        std::make_unique<Learner>(make_model_ ? make_model_ : builtin_model(info_.job.train, graph),
                                  task_->head(), learner_spec(info_, graph, gpu_.get()), *group_);
  }

  void connect() {
    rank_ = std::make_unique<Rank>(Rank{.session = session_,
                                        .info = info_,
                                        .data = session_.host_graph(),
                                        .graph = session_.graph(),
                                        .gpu = gpu_.get(),
                                        .group = *group_,
                                        .collectives = collectives_,
                                        .learner = *learner_,
                                        .task = *task_,
                                        .progress = session_.progress()});
    if (info_.job.predict) {
      warnings_ = load_model(*rank_);
      return;
    }
    training_ = std::make_unique<Training>(*rank_);
  }

  const ModelFactory& make_model_;
  client::Session session_;
  const data::RankInfo& info_ = session_.info();
  std::unique_ptr<Gpu> gpu_;
  std::unique_ptr<Group> group_;
  client::Collectives collectives_;
  std::unique_ptr<LearningTask> task_;
  std::unique_ptr<Learner> learner_;
  std::unique_ptr<Rank> rank_;
  std::unique_ptr<Training> training_;
  std::vector<std::string> warnings_;
};

void run(const ModelFactory& make_model, data::ControlChannel& channel) {
  Trainer trainer(make_model, channel);
  // The trainer is never destroyed. That would wait for its threads, its GPU and NCCL's teardown,
  // any of which may be what has failed.
  data::exit_on_failure(channel, [&] {
    trainer.run();
    data::exit_when_dismissed(channel);
  });
}

}  // namespace

}  // namespace drover::train

int drover::run_trainer(int argc, char** argv, const ModelFactory& make_model) {
  if (argc == 2 && std::string_view(argv[1]) == "--gpus") {
    return std::fputs(to_line(train::survey_gpus()).c_str(), stdout) < 0 ? 1 : 0;
  }
  train::pool_large_tensors();
  return data::run_program(std::bind_front(train::run, make_model));
}

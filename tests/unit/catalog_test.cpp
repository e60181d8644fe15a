// The tables of settings, models, tasks and metrics, and what is made of them.

#include "catalog/models.hpp"
#include "catalog/settings.hpp"
#include "catalog/tasks.hpp"
#include "launcher/plan/fingerprint.hpp"
#include "launcher/record/migration.hpp"
#include "protocol/runtime.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace catalog;
using namespace launcher;
using namespace protocol;

using Words = std::vector<std::string>;

Fingerprint fingerprint_of(const std::string& file) {
  const Plan plan = plan_of(file);
  return plan.workload().fingerprint(*plan.spec);
}

TEST_CASE("A changed model is told from other changed settings, and from where the job runs") {
  const auto changes = [](const std::string& file) {
    return compare(fingerprint_of(runtime_file(2)), fingerprint_of(file));
  };
  CHECK_FALSE(
      changes(runtime_file(3, 2, 4) + "train = {checkpoint_steps = 5, heads = 2, negatives = 1}")
          .any());
  const Differences changed =
      changes(runtime_file(2) + "train = {hidden = 8, lr = 0.5, fanout = [1, 2]}");
  CHECK(changed.of_model == Words{"train.hidden was 64, and is 8"});
  CHECK(changed.others ==
        Words{"train.fanout was [10, 25], and is [1, 2]", "train.lr was 0.003, and is 0.5"});
  CHECK(changes(runtime_file(2) + "train.fanout = [5]").of_model ==
        Words{"the length of train.fanout was 2, and is 1"});
  CHECK(changes(command_file(2)).of_model == Words{"the job was training, and is a command"});
}

TEST_CASE("A key that an earlier release lacked is taken to have had its default") {
  Fingerprint earlier = fingerprint_of(runtime_file(2));
  REQUIRE(earlier.erase("train.layer_norm") == 1);
  CHECK_FALSE(compare(earlier, fingerprint_of(runtime_file(2))).any());
  CHECK(compare(earlier, fingerprint_of(runtime_file(2) + "train.layer_norm = true")).of_model ==
        Words{"train.layer_norm was false, and is true"});
}

TEST_CASE("The phrases in a record of version 1 become today's keys") {
  const Fingerprint links =
      migrate_fingerprint({{"the job", "training"},
                           {"the graph's id", ""},
                           {"the task", "links"},
                           {"the length of train.fanout", "2"},
                           {"the split of the edges", "0.1 and 0.2 by seed 3"}});
  const Fingerprint now = fingerprint_of(
      runtime_file(2) +
      "train = {task = 'link-prediction', edge_split = [0.7, 0.1, 0.2], split_seed = 3}");
  CHECK(links.size() == 5);
  CHECK(std::ranges::includes(now, links));

  const Fingerprint command = fingerprint_of(command_file(1));
  CHECK(migrate_fingerprint({{"the job", "a command"},
                             {"command.run", "train"},
                             {"job.workspace", "/jobs"},
                             {"the hash of [env]", "2d06800538d394c2"},
                             {"the hash of job.setup", "2d06800538d394c2"}}) == command);
  CHECK(is_prediction(migrate_fingerprint({{"the job", "a prediction"}})));
}

TEST_CASE("Every setting reaches the trainers with the value that the cluster file gave it") {
  const TrainSpec given = parse_config(runtime_file(1) + R"([train]
      task = "link-prediction"
      program = "own"
      options = { depth = 2 }
      heads = 2
      bases = 3
      residual = true
      layer_norm = true
      hidden = 6
      fanout = [3]
      batch_size = 7
      epochs = 8
      lr = 0.5
      weight_decay = 0.25
      dropout = 0.125
      input_dropout = 0.75
      normalize_features = true
      seed = 9
      target = "user"
      metric = "hits@03"
      patience = 10
      eval_every = 11
      eval_fanout = [12]
      decoder = "distmult"
      negatives = 13
      negative_sampling = "uniform"
      eval_negatives = 14
      edge_split = [0.5, 0.25, 0.25]
      split_seed = 15
      device = "cuda"
      precision = "bf16"
      gpu_cache = "off"
      nccl_fallback = true
      ring_size = "1MiB"
      checkpoint_every = "1m"
      checkpoint_steps = 16
      embedding_dim = 17
      embedding_lr = 2
      embedding_optimizer = "adagrad")",
                                       "/job.toml")
                              .train;
  CHECK(given.metric == "hits@3");

  FrameReader frames;
  frames.feed(encode(Instruction(JobConfig{.train = given})));
  const TrainSpec received = std::get<JobConfig>(decode_instruction(must(frames.next()))).train;
  size_t changed = 0;
  for (const Setting& setting : settings()) {
    CAPTURE(setting.key);
    CHECK(setting.field.text(received) == setting.field.text(given));
    changed += setting.field.text(given) == setting.field.text({}) ? 0 : 1;
  }
  CHECK(changed == 39);
}

TEST_CASE("The catalogue's rows name only what the other tables have") {
  for (const ModelKind& model : model_kinds()) {
    for (const std::string_view key : model.settings)
      CHECK(std::ranges::count(settings(), key, &Setting::key) == 1);
  }
  for (const MetricKind& metric : metric_kinds()) {
    for (const std::string_view objective : metric.objectives)
      CHECK(std::ranges::count(task_kinds(), objective, &TaskKind::objective) > 0);
  }
  for (const TaskKind& task : task_kinds()) {
    const MetricKind* metric = find_metric(task.default_metric);
    CHECK((metric != nullptr && std::ranges::count(metric->objectives, task.objective) == 1));
  }
}

TEST_CASE("A metric's row says which way is better, and whether it takes a number") {
  CHECK(improvement("rmse", 1, 3) == 2);
  CHECK(improvement("hits@5", 1, 3) == -2);
  for (const char* name : {"hits", "hits@", "hits@0", "hits@x", "mrr@3"})
    CHECK(find_metric(name) == nullptr);
}

}  // namespace
}  // namespace drover::testing

// Drover and DistDGL in turn, on the same two hosts.

#include "base/format.hpp"
#include "base/text.hpp"
#include "bench/workload.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover::bench {
namespace {

using namespace graph;

constexpr int rounds = 3;

struct Contender {
  std::string name;
  Words settings;
  std::string target;
  Figure step{};
  Figure first_step{};
  Figure accuracy{};
  std::string cache{};

  void add(const Run& run) {
    step.add(run.step_ms);
    first_step.add(run.first_step_ms / 1000);
    accuracy.add(100 * run.accuracy);
    for (const std::string_view line : lines(run.output)) {
      if (contains(line, "the cache holds")) cache = line.substr(line.find("the cache"));
    }
  }
};

std::string fifth_of_a_part() {
  return strf("graph.cache={}KiB", load_manifest(standard_graph()).parts[0].bytes() / 5 / kib);
}

void race(const Cluster& cluster, const Workload& workload, int samplers,
          std::vector<Contender> ours) {
  Contender dgl{.name = "DistDGL, tuned, with " + counted(samplers, "sampler")};
  Figure dgl_bytes;
  for (int round = 0; round < rounds; ++round) {
    Run run = run_dgl(cluster, workload, samplers, true);
    run.accuracy = dgl_accuracy(cluster, workload);
    dgl.add(run);
    dgl_bytes.add(run.epoch_bytes / 1e6);
    for (Contender& one : ours) {
      one.add(run_drover(cluster, workload, one.settings + Words{strf("train.seed={}", round)}));
    }
  }
  ours.insert(ours.begin(), dgl);
  for (const Contender& one : ours) {
    print(one.name, one.step.text("ms a step", 1));
    print("  test accuracy", one.accuracy.text("%", 2));
    print("  launch to first step", one.first_step.text("s", 2));
    if (!one.cache.empty()) print("  cache", one.cache);
    if (one.name == dgl.name) continue;
    print("  times faster", strf("{:.1f}", dgl.step.median() / one.step.median()), one.target);
    print("  times sooner", strf("{:.1f}", dgl.first_step.median() / one.first_step.median()), "6");
  }

  print("DistDGL's network bytes an epoch", dgl_bytes.text("MB"));
  Workload brief = workload;
  brief.epochs = 2;
  for (const auto& [name, setting, target] :
       {std::tuple("with a cache of a fifth of a part", fifth_of_a_part(), "0.5"),
        {"with none", "graph.cache=off", ""}}) {
    const StepCost cost = cost_of_a_step(cluster, 2, brief, {setting});
    const double bytes = cost.bytes * cost.steps_per_epoch / 1e6;
    print(strf("Drover's, {}", name),
          strf("{:.0f} MB, or {:.2f} of that", bytes, bytes / dgl_bytes.median()), target);
  }
}

}  // namespace

void small_workload() {
  dgl_graph();
  const Cluster cluster;
  race(cluster, small, best_sampler_count(cluster, small, 2),
       {{.name = "Drover", .target = "6"},
        {.name = "Drover, with a cache of a fifth of a part", .settings = {fifth_of_a_part()}},
        {.name = "Drover, with no cache", .settings = {"graph.cache=off"}, .target = "3"}});
}

void large_workload() {
  dgl_graph();
  const Cluster cluster;
  race(cluster, large, best_sampler_count(cluster, large, 1),
       {{.name = "Drover", .target = "2.5"},
        {.name = "Drover in bf16, against DistDGL in fp32",
         .settings = {"train.precision=bf16"},
         .target = "4"}});

  Workload brief = large;
  brief.epochs = 2;
  const double theirs = run_dgl(cluster, brief, 0, false, Watch::memory).peak_pss_mib;
  const Run ours = run_drover(cluster, large, {fifth_of_a_part()}, Watch::memory);
  print("peak PSS a host in training: DistDGL, untuned", strf("{:.0f} MiB", theirs));
  print(
      "Drover, with a cache of a fifth of a part",
      strf("{:.0f} MiB, or {:.2f} of that", ours.training_pss_mib, ours.training_pss_mib / theirs),
      "0.6");
  print("  with evaluation, whose tables it has reserved", strf("{:.0f} MiB", ours.peak_pss_mib));
}

}  // namespace drover::bench

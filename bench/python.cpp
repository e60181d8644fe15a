// A PyG script's training step: on PyG alone, and on Drover.

#include "tests/harness/python.hpp"

#include <numeric>

#include "base/format.hpp"
#include "base/text.hpp"
#include "bench/workload.hpp"

namespace drover::bench {
namespace {

Words script(const Words& more) {
  return Words{"env",
               "MALLOC_MMAP_MAX_=0",
               "MALLOC_TRIM_THRESHOLD_=8000000000",
               python_of("pyg"),
               source_path("bench/pyg_training.py"),
               "--raw",
               raw_graph(),
               "--graph",
               raw_graph() + "-tensors"} +
         more;
}

void on_one_core() {
  const OneCore pinned;
  for (const Words& trimming : {Words(), Words{"--trim"}}) {
    const std::string output =
        must_run(Words{"env", "PYTHONPATH=" + python_package_directory()} + script(trimming));
    const std::vector<double> theirs = figures_in(output, "pyg_ms");
    for (const auto& [setup, name, target] :
         {std::tuple("pyg", trimming.empty() ? "PyG, tuned" : "PyG, tuned, with trim_to_layer", ""),
          {"loader", "Drover's loader", "1.3"},
          {"sparse", "  with adj_t", "1.3"},
          {"layers", "Drover's loader and convolutions", "4"},
          {"dropout", "  and its dropout", "4"}}) {
      Figure step;
      Figure ratio;
      const std::vector<double> ours = figures_in(output, strf("{}_ms", setup));
      for (size_t epoch = 1; epoch < ours.size(); ++epoch) {
        step.add(ours[epoch]);
        ratio.add(theirs[epoch] / ours[epoch]);
      }
      print(name,
            strf("{}, {:.2f} times faster, {:.2f}% right", step.text("ms a step", 1),
                 ratio.median(), 100 * figures_in(output, strf("{}_accuracy", setup))[0]),
            target);
    }
  }
}

void on_two_hosts() {
  dgl_graph();
  const Cluster cluster;
  Words command = script({"--setups", "dropout", "--epochs", "6", "--trim"});
  for (std::string& word : command) word = shell_quote(word);
  const std::string file = cluster.job_file(strf(
      "graph.path = '{}-tensors'\nroles = {{ trainers = 1, threads = 1 }}\ncommand.run = \"{}\"",
      raw_graph(), join(command, " ")));
  const int samplers = best_sampler_count(cluster, small, 2);
  Figure theirs;
  Figure ours;
  Figure accuracy;
  for (int round = 0; round < 3; ++round) {
    theirs.add(run_dgl(cluster, small, samplers, true).step_ms);
    const Outcome outcome = cluster.drover({"launch", file});
    expect_clean_end(cluster, outcome, 0);
    const std::vector<double> epochs = figures_in(outcome.out, "dropout_ms");
    ours.add(std::reduce(epochs.begin() + 1, epochs.end()) /
             static_cast<double>(epochs.size() - 1));
    accuracy.add(100 * figures_in(outcome.out, "dropout_accuracy")[0]);
  }
  print("two hosts: DistDGL, tuned", theirs.text("ms a step", 1));
  print("  the script on drover.nn, trimmed", ours.text("ms a step", 1));
  print("  its test accuracy, sampled", accuracy.text("%", 2));
  print("  times faster", strf("{:.1f}", theirs.median() / ours.median()), "4");
}

}  // namespace

void python_training() {
  on_one_core();
  on_two_hosts();
}

}  // namespace drover::bench

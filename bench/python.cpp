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
  for (const std::string trim : {"none", "last", "targets"}) {
    const std::string output = must_run(Words{"env", "PYTHONPATH=" + python_package_directory()} +
                                        script({"--trim", trim}));
    const std::vector<double> theirs = figures_in(output, "pyg_ms");
    for (const auto& [setup, name, target] : {std::tuple<std::string, std::string, std::string>(
                                                  "pyg", "PyG, tuned, --trim " + trim, ""),
                                              {"loader", "Drover's loader", "1.3"},
                                              {"sparse", "  with adj_t", "1.3"},
                                              {"layers", "Drover's loader and convolutions", "4"},
                                              {"dropout", "  and its dropout", "4"}}) {
      if (setup == "sparse" && trim == "targets") continue;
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
  const int samplers = best_sampler_count(cluster, small, 2);
  Figure theirs;
  struct Trial {
    std::string trim;
    Figure step;
    Figure accuracy;
  };
  std::array trials{Trial{.trim = "last"}, Trial{.trim = "targets"}};
  for (int round = 0; round < 3; ++round) {
    theirs.add(run_dgl(cluster, small, samplers, true).step_ms);
    for (auto& [trim, step, accuracy] : trials) {
      Words command = script({"--setups", "dropout", "--epochs", "6", "--trim", trim});
      for (std::string& word : command) word = shell_quote(word);
      const Outcome outcome =
          cluster.drover({"launch", cluster.job_file(strf(R"(
          graph.path = '{}-tensors'
          roles = {{ trainers = 1, threads = 1 }}
          command.run = "{}")",
                                                          raw_graph(), join(command, " ")))});
      expect_clean_end(cluster, outcome, 0);
      const std::vector<double> epochs = figures_in(outcome.out, "dropout_ms");
      step.add(std::reduce(epochs.begin() + 1, epochs.end()) /
               static_cast<double>(epochs.size() - 1));
      accuracy.add(100 * figures_in(outcome.out, "dropout_accuracy")[0]);
    }
  }
  print("two hosts: DistDGL, tuned", theirs.text("ms a step", 1));
  for (const auto& [trim, step, accuracy] : trials) {
    print("  the script on drover.nn, --trim " + trim, step.text("ms a step", 1));
    print("    its test accuracy, sampled", accuracy.text("%", 2));
    print("    times faster", strf("{:.1f}", theirs.median() / step.median()), "4");
  }
}

}  // namespace

void python_training() {
  on_one_core();
  on_two_hosts();
}

}  // namespace drover::bench

#include <algorithm>

#include "base/error.hpp"
#include "bench/graphs.hpp"
#include "bench/workload.hpp"
#include "tests/harness/python.hpp"

namespace drover::bench {

namespace {

std::string run_script(const Words& settings, const Workload& workload, const Words& more) {
  const bool timed = std::ranges::count(more, "--temporal") > 0;
  return must_run(Words{"env", "PYTHONPATH=" + python_package_directory()} + settings +
                  Words{python_of("pyg"), source_path("bench/pyg.py"), "--raw", raw_graph(),
                        "--graph", raw_graph() + (timed ? "-timed" : "-tensors"), "--fanout",
                        workload.fanout_text()} +
                  more);
}

void compare_loaders(std::string_view name, const Workload& workload, const Words& more,
                     const std::string& target) {
  const Words tuned{"MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=8000000000"};
  for (const Words& settings : {Words(), tuned}) {
    const std::string output = run_script(settings, workload, Words{"--epochs", "5"} + more);
    Figure theirs;
    Figure ours;
    for (size_t epoch = 1; epoch < 5; ++epoch) {  // In the first, both are warming up.
      theirs.add(figures_in(output, "pyg_ms").at(epoch));
      ours.add(figures_in(output, "drover_ms").at(epoch));
    }
    print(strf("{}: PyG{}", name, settings.empty() ? "" : ", with malloc tuned"),
          theirs.text("ms a batch", 1));
    print("  Drover", ours.text("ms a batch", 1));
    print("  times faster", strf("{:.1f}", theirs.median() / ours.median()), target);
  }
}

}  // namespace

void temporal_loaders() {
  for (const char* strategy : {"uniform", "last"})
    compare_loaders(strategy, small, {"--temporal", strategy}, "3");
}

void loaders() {
  compare_loaders("small", small, {}, "3");
  compare_loaders("large", large, {}, "4");
  const std::vector<double> held =
      figures_in(run_script({}, small, {"--epochs", "250", "--memory"}), "held_mib");
  print("memory after 400, 5,000 and 10,000 batches",
        strf("{:.0f}, {:.0f} and {:.0f} MiB", held.at(9), held.at(124), held.at(249)), "flat");
}

}  // namespace drover::bench

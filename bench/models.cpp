// The other models and tasks: how well they learn real graphs, and their steps beside DistDGL's.

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"
#include "bench/graphs.hpp"
#include "bench/workload.hpp"
#include "tests/harness/graphs.hpp"
#include "tests/harness/standards.hpp"

namespace drover::bench {

void accuracy() {
  const Cluster cluster;
  const std::string only = environment_variable("ACCURACY_CASE").value_or("");
  for (const Standard& standard : standards()) {
    if (!contains(standard.name(), only)) continue;
    const std::string graph = testing::make_real_graph(cluster.files(), standard.graph);
    const int seeds = standard.is_slow ? 1 : 5;
    const Instant start = Clock::now();
    std::vector<Json> results(seeds);
    for (int seed = 0; seed < seeds; ++seed) results[seed] = standard.run(cluster, graph, seed);
    double sum = 0;
    std::vector<double> figures;
    for (const Json& result : results) sum += figures.emplace_back(result["test"]);
    print(strf("{}: test {}", standard.name(), results[0]["metric"].get<std::string>()),
          strf("{:.3f} ({:.3f} to {:.3f}, n = {}), {:.0f} s each", sum / seeds,
               std::ranges::min(figures), std::ranges::max(figures), seeds,
               milliseconds_since(start) / 1000 / seeds),
          strf("{}", standard.worst_mean));
  }
}

void other_workloads() {
  dgl_graph();
  const Cluster cluster;
  for (const Workload& workload :
       {Workload{.fanout = {10, 25}, .hidden = 64, .lr = 0.01, .epochs = 3, .model = "gat"},
        Workload{.fanout = {10, 25}, .hidden = 16, .lr = 0.01, .epochs = 2, .links = true}}) {
    const int samplers = best_sampler_count(cluster, workload, 1);
    Figure theirs;
    Figure ours;
    for (int round = 0; round < 3; ++round) {
      theirs.add(run_dgl(cluster, workload, samplers, true).step_ms);
      ours.add(run_drover(cluster, workload, {}).step_ms);
    }
    print(strf("{}: DistDGL, tuned", workload.links ? "links" : "GAT"),
          theirs.text("ms a step", 1));
    print("  Drover", ours.text("ms a step", 1));
    print("  times faster", strf("{:.1f}", theirs.median() / ours.median()), "2");
  }
}

}  // namespace drover::bench

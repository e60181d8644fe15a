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
  dgl_typed_graph();
  const Cluster cluster;
  const std::string only = environment_variable("MODELS_CASE").value_or("");
  for (const auto& [name, target, workload] :
       std::vector<std::tuple<std::string, std::string, Workload>>{
           {"GAT",
            "3.5",
            {.fanout = {10, 25}, .hidden = 64, .lr = 0.01, .epochs = 3, .model = "gat"}},
           {"links",
            "2",
            {.fanout = {10, 25}, .hidden = 16, .lr = 0.01, .epochs = 2, .links = true}},
           {"embeddings",
            "4",
            {.fanout = {10, 25}, .hidden = 64, .lr = 0.01, .epochs = 2, .embedding = 64}},
           {"R-GCN",
            "4",
            {.fanout = {10, 25},
             .hidden = 64,
             .lr = 0.01,
             .epochs = 2,
             .model = "rgcn",
             .embedding = 64,
             .typed = true}}}) {
    if (!contains(name, only)) continue;
    const int samplers = best_sampler_count(cluster, workload, 1);
    std::array<Figure, 2> steps;
    std::array<Figure, 2> accuracies;
    for (int round = 0; round < 3; ++round) {
      const std::array runs{run_dgl(cluster, workload, samplers, true),
                            run_drover(cluster, workload, {})};
      for (size_t side = 0; side < runs.size(); ++side) {
        steps.at(side).add(runs.at(side).step_ms);
        accuracies.at(side).add(100 * runs.at(side).accuracy);
      }
    }
    for (size_t side = 0; side < steps.size(); ++side) {
      print(side == 0 ? name + ": DistDGL, tuned" : "  Drover",
            steps.at(side).text("ms a step", 1));
      if (!workload.links) print("    test accuracy", accuracies.at(side).text("%", 2));
    }
    print("  times faster", strf("{:.1f}", steps[0].median() / steps[1].median()), target);
  }
}

}  // namespace drover::bench

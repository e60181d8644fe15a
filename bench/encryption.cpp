#include "base/format.hpp"
#include "bench/workload.hpp"

namespace drover::bench {

void encryption() {
  const Cluster cluster;
  Workload workload = small;
  workload.epochs = 4;
  for (const auto& [cache, target] : {std::pair("auto", "3%"), {"off", "20%"}}) {
    std::array<Figure, 2> step;
    Figure step_cost;
    Figure start_cost;
    // The machine's speed drifts, so each figure is of two runs that follow one another.
    for (size_t round = 0; round < 21; ++round) {
      std::array<Run, 2> runs;
      for (const size_t tls : {round % 2, 1 - round % 2}) {
        runs.at(tls) = run_drover(cluster, workload,
                                  {strf("graph.cache={}", cache),
                                   strf("cluster.encryption={}", tls == 1 ? "tls" : "off")});
        step.at(tls).add(runs.at(tls).step_ms);
      }
      step_cost.add(100 * (runs[1].step_ms / runs[0].step_ms - 1));
      start_cost.add(runs[1].first_step_ms - runs[0].first_step_ms);
    }
    print(strf("a step with cache = {}, unencrypted", cache), step[0].text("ms", 1));
    print("  with TLS", step[1].text("ms", 1));
    print("  longer by", step_cost.text("%", 1), target);
    print("launch to first step, longer by", start_cost.text("ms"), "100 ms");
  }
}

}  // namespace drover::bench

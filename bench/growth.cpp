#include "base/format.hpp"
#include "base/text.hpp"
#include "bench/delayed_link.hpp"
#include "bench/workload.hpp"

namespace drover::bench {
namespace {

void print_step(std::string_view what, const Cluster& cluster, Workload workload, int epochs,
                const Words& settings) {
  workload.epochs = epochs;
  Figure step;
  for (int run = 0; run < 3; ++run) step.add(run_drover(cluster, workload, settings).step_ms);
  print(what, step.text("ms a step", 1));
}

void more_hosts() {
  const Cluster cluster({.hosts = 8});
  for (const int hosts : {1, 2, 4, 8}) {
    const StepCost cost = cost_of_a_step(cluster, hosts, small,
                                         {"graph.path=" + standard_graph(8), "graph.cache=off"});
    print(strf("small, no cache, {}", counted(hosts, "host")),
          strf("{:.1f} MB and {:.1f} ms of CPU for each host and step", cost.bytes / 1e6 / hosts,
               cost.cpu_ms / hosts));
  }
}

void slower_link() {
  const Cluster cluster;
  DelayedLink link(cluster, 2);
  for (const auto& [name, settings] :
       {std::pair("small, all in the cache", Words{}),
        {"small, no cache, 2 samplers", {"graph.cache=off", "roles.samplers=2"}}}) {
    for (const auto delay : {0ms, 1ms}) {
      link.set(delay);
      print_step(strf("{}, {} ms each way", name, delay.count()), cluster, small, 5, settings);
    }
  }
}

}  // namespace

void growth() {
  {
    const Cluster cluster;
    print_step("small", cluster, small, 5, {});
    print_step("small, ten times the graph", cluster, small, 2,
               {"graph.path=" + standard_graph(2, 10)});
    for (const int threads : {1, 2}) {
      // Evaluation is not timed, and is kept short.
      print_step(
          strf("large, one host, {}", counted(threads, "thread")), cluster, large, 2,
          {"cluster.hosts=host1", strf("roles.threads={}", threads), "train.eval_fanout=[1,1,1]"});
    }
  }
  more_hosts();
  slower_link();
}

}  // namespace drover::bench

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

}  // namespace

void more_threads() {
  const Cluster cluster({.hosts = 1});
  std::optional<OneCore> pinned(std::in_place);
  const Cluster on_one_core({.hosts = 1});
  pinned.reset();
  std::array<Figure, 3> steps;
  for (int round = 0; round < 3; ++round) {
    for (size_t at = 0; at < steps.size(); ++at) {
      Workload brief = large;
      brief.epochs = 2;
      // Evaluation is not timed, and is kept short.
      const Words settings{at < 2 ? "roles.threads=1" : "roles.threads=2",
                           "train.eval_fanout=[1,1,1]"};
      steps.at(at).add(run_drover(at == 0 ? on_one_core : cluster, brief, settings).step_ms);
    }
  }
  print("large, one host, all on one core", steps[0].text("ms a step", 1));
  print("  1 thread, with cores to spare for the sampler", steps[1].text("ms a step", 1));
  print("  2 threads", steps[2].text("ms a step", 1));
  print("  times faster than those",
        strf("{:.2f} and {:.2f}", steps[0].median() / steps[2].median(),
             steps[1].median() / steps[2].median()),
        "1.8");
}

void slower_link() {
  const Cluster cluster;
  DelayedLink link(cluster, 2);
  for (const auto& [name, settings] :
       {std::pair("small, all in the cache", Words{}),
        {"small, no cache, 2 samplers", {"graph.cache=off", "roles.samplers=2"}}}) {
    std::array<Figure, 2> steps;
    Figure cost;
    for (int round = 0; round < 7; ++round) {
      double difference = 0;
      for (const int delay : {0, 1}) {
        link.set(delay * 1ms);
        const double step = run_drover(cluster, small, settings).step_ms;
        steps.at(delay).add(step);
        difference = step - difference;
      }
      cost.add(difference);
    }
    print(name, steps[0].text("ms a step", 1));
    print("  with 1 ms of delay each way", steps[1].text("ms a step", 1));
    print("  the cost of that", cost.text("ms", 2));
  }
}

void growth() {
  {
    const Cluster cluster;
    print_step("small", cluster, small, 5, {});
    print_step("small, ten times the graph", cluster, small, 2,
               {"graph.path=" + standard_graph(2, 10)});
  }
  more_hosts();
}

}  // namespace drover::bench

#include <nlohmann/json.hpp>

#include "base/format.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"

namespace drover::bench {
namespace {

std::string small_workload(const Cluster& cluster, int epochs) {
  return cluster.job_file(strf(R"(
      graph.path = '{}'
      roles = {{ servers = 1, trainers = 1, threads = 1 }}
      train = {{ device = 'cpu', hidden = 16, fanout = [10, 25], batch_size = 1000, epochs = {}, eval_every = 1000 }})",
                               standard_graph(), epochs));
}

}  // namespace

std::string standard_graph() {
  const std::string graph = program_directory().parent_path() / "data/standard";
  if (path_exists(graph)) return graph;
  const TemporaryDirectory files;
  must_run({built("drover"), "generate", "--nodes", "500000", "--degree", "25.5", "--out",
            files.path("raw")});
  must_run({built("drover"), "partition", files.path("raw"), "--undirected", "--parts", "2",
            "--out", graph});
  return graph;
}

void launch_to_first_step() {
  const Cluster cluster;
  const std::string file = small_workload(cluster, 1);
  const auto measure = [&] {
    const Instant start = Clock::now();
    Program launch = cluster.start({"launch", file});
    eventually("the first step",
               [&] { return contains(launch.err(), "step 1/") || !launch.running(); });
    const double time = milliseconds_since(start);
    expect_clean_end(cluster, launch.wait(), 0);
    return time;
  };
  print("the first time, with the supervisor's upload", strf("{:.0f} ms", measure()));
  Figure later;
  for (int run = 0; run < 7; ++run) later.add(measure());
  print("after that", later.text("ms"), "1,500 ms");
}

void step_time() {
  const Cluster cluster;
  const std::string file = small_workload(cluster, 10);
  for (const int samplers : {0, 1}) {
    Figure step;
    Json status;
    for (int run = 0; run < 3; ++run) {
      expect_clean_end(
          cluster, cluster.drover({"launch", file, "--set", strf("roles.samplers={}", samplers)}),
          0);
      status = cluster.status();
      // Samplers work ahead, so only the whole of the training is a fair measure.
      double seconds = 0;
      for (const Json& epoch : status["result"]["epoch_seconds"]) seconds += epoch.get<double>();
      step.add(1000 * seconds / process_in(status, "trainer-0")["step"].get<double>());
    }
    print(strf("{}, test accuracy {:.3f}", counted(samplers, "sampler"),
               status["result"]["test"].get<double>()),
          step.text("ms", 1), "35 ms");
  }
}

}  // namespace drover::bench

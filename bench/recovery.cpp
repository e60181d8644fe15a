#include <nlohmann/json.hpp>

#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/graphs.hpp"
#include "tests/harness/chaos.hpp"

namespace drover::bench {
namespace {

void await_step(const Cluster& cluster, int attempt) {
  cluster.await("the attempt has taken steps", [&](const Json& job) {
    return job["attempt"] == attempt && !job["attempts"].back()["first_step_seconds"].is_null() &&
           !job["checkpoint"].is_null();
  });
}

void crash_to_next_step(const Cluster& cluster) {
  constexpr int crashes = 9;
  must_run({built("drover"), "partition", real_data("cora"), "--undirected", "--parts", "2",
            "--out", cluster.files().path("cora")});
  Program launch = cluster.start({"launch", cluster.job_file(strf(R"(
      job.restarts = {}
      graph.path = 'cora'
      train = {{ device = 'cpu', epochs = 1000000, checkpoint_steps = 10 }})",
                                                                  crashes))});
  Figure time;
  for (int attempt = 1; attempt <= crashes; ++attempt) {
    await_step(cluster, attempt);
    const Json saved = cluster.status()["checkpoint"]["step"];
    cluster.await("there is progress",
                  [&](const Json& job) { return job["checkpoint"]["step"] > saved; });
    const pid_t victim = cluster.pid_of(attempt % 2 == 0 ? "server-0" : "trainer-1");

    const Instant start = Clock::now();
    kill(victim, SIGKILL);
    await_step(cluster, attempt + 1);
    time.add(milliseconds_since(start));
  }
  launch.signal(SIGINT);
  expect_clean_end(cluster, launch.wait(), 130);
  print("Cora: SIGKILL to the next step", time.text("ms"), "2,000 ms");
}

/// Beside a plain write of as many bytes to the same disk.
void checkpoint_cost(const Cluster& cluster, const std::string& what, const std::string& keys) {
  remove_tree(cluster.files().path("state"));
  Program launch =
      cluster.start({"launch", cluster.job_file(keys + "\ndevice = 'cpu'\nepochs = 1000000")});
  cluster.await("training has begun",
                [](const Json& job) { return process_in(job, "trainer-0")["step"] > 0; });
  Figure time;
  Json last;
  for (int run = 0; run < 5; ++run) {
    launch.signal(SIGUSR1);
    last = cluster.await("it is written",
                         [&](const Json& job) { return job["checkpoint"] != last; })["checkpoint"];
    time.add(1000 * last["seconds"].get<double>());
  }
  expect_clean_end(cluster, cluster.drover({"kill", "last", "--now"}), 0);
  const Instant start = Clock::now();
  must_run({"dd", "if=/dev/zero", "of=" + cluster.files().path("plain"), "bs=4M",
            "iflag=count_bytes", strf("count={}", last["bytes"].get<uint64_t>()), "conv=fsync"});
  print(strf("a checkpoint of {}, {}", what, format_size(last["bytes"])), time.text("ms"));
  print("  dd, with fsync", strf("{:.0f} ms", milliseconds_since(start)));
}

}  // namespace

void recovery() {
  const Cluster cluster;
  crash_to_next_step(cluster);
  checkpoint_cost(cluster, "Cora", "graph.path = 'cora'\n[train]");
  checkpoint_cost(cluster, "128-wide embeddings",
                  strf("graph.path = '{}'\n[train]\nembedding_dim = 128\neval_every = 1000000",
                       standard_graph()));
}

void chaos() {
  const auto setting = [](const char* name, unsigned usual) {
    return parse_number<unsigned>(environment_variable(name).value_or("")).value_or(usual);
  };
  const unsigned first = setting("CHAOS_SEED", 0);
  const unsigned rounds = setting("CHAOS_ROUNDS", 100);
  Chaos chaos;
  unsigned same = 0;
  std::map<Chaos::Moment, unsigned> moments;
  for (unsigned seed = first; seed < first + rounds; ++seed) {
    const Chaos::Round round = chaos.run(seed);
    same += round.failure.empty() ? 1 : 0;
    ++moments[round.moment];
    write_all(2,
              strf("  seed {}: {}: {}\n", seed, join(round.blows, ", then "),
                   round.failure.empty() ? "right" : round.failure),
              "stderr");
  }
  for (const auto& [moment, count] : moments) {
    print(strf("first blows at the {}", name(moment)), strf("{}", count));
  }
  print("right verdicts and weights, and nothing left", strf("{} of {}", same, rounds), "all");
  if (same < rounds) fail("some rounds did not");
}

}  // namespace drover::bench

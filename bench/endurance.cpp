// Whether anything grows in a long job.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"
#include "bench/bench.hpp"
#include "bench/graphs.hpp"

namespace drover::bench {
namespace {

constexpr Duration length = 20min;

/// What a process held in each quarter of the run.
struct Watched {
  std::string name;
  pid_t pid = 0;
  std::array<Figure, 4> memory{};
  std::array<Figure, 4> descriptors{};

  void sample(size_t quarter) {
    const std::string status = ProcFs().read(strf("/proc/{}/status", pid));
    // Mapped files are the kernel's to keep or drop.
    const uint64_t kibs = keyed_number(status, "RssAnon:").value_or(0) +
                          keyed_number(status, "RssShmem:").value_or(0);
    memory.at(quarter).add(static_cast<double>(kibs) / 1024);
    descriptors.at(quarter).add(
        static_cast<double>(list_directory(strf("/proc/{}/fd", pid)).size()));
  }
};

std::string medians(const std::array<Figure, 4>& quarters, int decimals) {
  Words numbers;
  for (const Figure& quarter : quarters)
    numbers.push_back(strf("{:.{}f}", quarter.median(), decimals));
  return join(numbers, ", ");
}

}  // namespace

void endurance() {
  const Cluster cluster;
  Program launch = cluster.start(
      {"launch",
       cluster.job_file(strf(
           "graph = {{ path = '{}', cache = '16MiB' }}\ntrain = {{ device = 'cpu', hidden = 16, "
           "embedding_dim = 4, epochs = 1000000, checkpoint_every = '20s' }}",
           standard_graph()))});
  const Json started = cluster.await("training has begun", [](const Json& job) {
    return process_in(job, "trainer-0")["step"] > 0;
  });
  std::vector<Watched> all{{.name = "launcher", .pid = launch.pid()}};
  for (const int host : {1, 2}) {
    const std::vector<pid_t> pids = cluster.supervisor_pids(host);
    all.push_back({.name = strf("keeper on host{}", host), .pid = pids.at(0)});
    all.push_back({.name = strf("worker on host{}", host), .pid = pids.at(1)});
  }
  for (const Json& process : started["processes"]) {
    all.push_back({.name = process["name"], .pid = cluster.pid_of(process["name"])});
  }

  const Instant start = Clock::now();
  for (Instant now = start; now < start + length; now = Clock::now()) {
    if (!launch.running()) fail("the job has ended:\n{}", launch.err());
    for (Watched& process : all) process.sample(static_cast<size_t>(4 * (now - start) / length));
    std::this_thread::sleep_for(2s);
  }
  launch.signal(SIGINT);
  expect_clean_end(cluster, launch.wait(), 130);

  const std::string events = read_file(
      cluster.files().path(strf("state/jobs/{}/events.jsonl", started["job"].get<std::string>())));
  const auto count = [&](std::string_view mark, std::string_view unless) {
    return std::ranges::count_if(lines(events), [&](std::string_view line) {
      return contains(line, mark) && !contains(line, unless);
    });
  };
  print("steps, evaluations and checkpoints",
        strf("{}, {} and {}", cluster.status()["checkpoint"]["step"].dump(),
             count(R"("type":"epoch")", R"("valid":null)"), count(R"("type":"checkpoint")", "\n")));
  for (const Watched& process : all) {
    print(process.name + ", by quarter", strf("{} MiB; {} descriptors", medians(process.memory, 1),
                                              medians(process.descriptors, 0)));
  }
}

}  // namespace drover::bench

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"
#include "bench/graphs.hpp"

namespace drover::bench {
namespace {

constexpr int hosts = 4;

double cpu_seconds(const std::vector<pid_t>& pids) {
  double total = 0;
  for (const pid_t pid : pids) {
    const std::string counts = ProcFs().read(strf("/proc/{}/schedstat", pid));
    total += parse_number<double>(words(counts).at(0)).value_or(0) / 1e9;
  }
  return total;
}

Program start_training(const Cluster& cluster) {
  Program launch = cluster.start(
      {"launch",
       cluster.job_file(strf("graph.path = '{}'\ntrain = {{ device = 'cpu', epochs = 10000 }}",
                             standard_graph()))});
  cluster.await("training has begun",
                [](const Json& job) { return process_in(job, "trainer-0")["step"] > 5; });
  return launch;
}

Program start_command(const Cluster& cluster, const std::string& deeds_of_rank_one,
                      const std::vector<int>& descriptors) {
  Spawn request = cluster.command(
      {"launch",
       cluster.job_file(strf(
           R"(command.run = '[ $RANK = 1 ] && deeds="{}"; exec {} await=go $deeds await=done')",
           deeds_of_rank_one, built("misbehave")))});
  request.descriptors = descriptors;
  Program launch(request);
  cluster.await("the job runs", [](const Json& job) { return job["state"] == "running"; });
  return launch;
}

void measure_supervisors(const Cluster& cluster, Program launch, const std::string& what) {
  constexpr Duration span = 20s;
  std::vector<std::pair<std::vector<pid_t>, double>> before;
  for (int host = 1; host <= hosts; ++host) before.emplace_back(cluster.supervisor_pids(host), 0);
  for (auto& [pids, seconds] : before) seconds = cpu_seconds(pids);
  std::this_thread::sleep_for(span);
  Figure cpu;
  Figure memory;
  for (const auto& [pids, seconds] : before) {
    cpu.add(100 * (cpu_seconds(pids) - seconds) / to_seconds(span));
    memory.add(peak_resident_mib(pids[0]) + peak_resident_mib(pids[1]));
  }
  print(what + ": peak RSS of both", memory.text("MiB", 1), "10 MiB");
  print(what + ": CPU", cpu.text("%", 2), "0.5%");
  launch.signal(SIGINT);
  expect_clean_end(cluster, launch.wait(), 130);
}

void measure_flood(const std::string& what, const std::string& deed, int screen) {
  constexpr uint64_t bytes = 1'000'000'000;
  const Cluster cluster({.hosts = hosts});
  Program launch = start_command(cluster, deed + "=1GB", {-1, screen, screen});
  const pid_t worker = cluster.supervisor_pids(2)[1];
  const std::string log = cluster.files().path(
      strf("state/jobs/{}/logs/trainer-1.log", cluster.status()["job"].get<std::string>()));
  const Instant start = Clock::now();
  cluster.files().write("go", "");
  eventually(
      "the log has it all",
      [&] { return !launch.running() || (path_exists(log) && fs::file_size(log) >= bytes); },
      10min);
  const std::string figure = strf("{:.1f} s; peak RSS: launcher {:.1f} MiB, worker {:.1f} MiB",
                                  milliseconds_since(start) / 1000, peak_resident_mib(launch.pid()),
                                  peak_resident_mib(worker));
  cluster.files().write("done", "");
  expect_clean_end(cluster, launch.wait(), 0);
  print(what, figure + "; no host lost");
}

}  // namespace

void crash_to_verdict() {
  const Cluster cluster({.hosts = hosts});
  Figure verdict;
  Figure gone;
  for (int run = 0; run < 9; ++run) {
    remove_tree(cluster.files().path("state"));
    Program launch = start_training(cluster);
    const pid_t victim = cluster.pid_of("trainer-2");
    const Instant start = Clock::now();
    kill(victim, SIGSEGV);
    eventually("the verdict",
               [&] { return contains(launch.err(), "trainer-2 on host3 was killed by SIGSEGV"); });
    verdict.add(milliseconds_since(start));
    const Outcome outcome = launch.wait();
    gone.add(milliseconds_since(start));
    expect_clean_end(cluster, outcome, 1);
  }
  print("to the verdict on the screen", verdict.text("ms"), "250 ms");
  print("to the launcher's exit, with nothing left", gone.text("ms"), "1,000 ms");
}

void supervisor_cost() {
  const Cluster cluster({.hosts = hosts});
  measure_supervisors(cluster, start_command(cluster, "", Spawn().descriptors), "an idle command");
  remove_tree(cluster.files().path("state"));
  measure_supervisors(cluster, start_training(cluster), "training");
}

void output_flood() {
  const Fd discarded = open_file("/dev/null", O_WRONLY);
  const Pipe unread = make_pipe();
  measure_flood("in lines", "print", discarded.get());
  measure_flood("with no newline", "print-unbroken", discarded.get());
  measure_flood("with nobody reading the launcher", "print", unread.writer.get());
}

}  // namespace drover::bench

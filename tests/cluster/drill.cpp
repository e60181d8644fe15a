#include "tests/cluster/drill.hpp"

#include <catch2/generators/catch_generators.hpp>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"

namespace drover::testing {
namespace {

/// A job gets more samplers where it sees more cores, and drills count its processes. So each test
/// keeps to three cores, which its pid picks.
[[maybe_unused]] const bool keeps_to_three_cores = []() noexcept {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return false;
  const int count = CPU_COUNT(&allowed);
  for (int core = 0, place = getpid(); core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) && place++ % count >= 3) CPU_CLR(core, &allowed);
  }
  return sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}();

}  // namespace

void need_namespaces() {
  need(NetworkNamespace::available(), "root, iproute2 and util-linux, to make network namespaces");
}

void need_transport(const std::string& transport) {
  if (transport == "slurm") {
    need(Slurm::available(), "root, and Debian's slurmctld, slurmd, slurm-client and munge");
  }
}

ClusterOptions every_transport() {
  if (const auto only = environment_variable("DROVER_TRANSPORT")) return {.transport = *only};
  const std::string transport = GENERATE("ssh", "local", "openssh", "slurm");
  need_transport(transport);
  UNSCOPED_INFO("over " << transport);
  return {.transport = transport};
}

std::string shell_job(const std::string& command) {
  return strf("[command]\nrun = '''\nMISBEHAVE={}\n{}\n'''\n", shell_quote(built("misbehave")),
              command);
}

std::string rank_one_does(const std::string& deeds) {
  return shell_job(
      strf(R"([ "$RANK" = 1 ] && exec "$MISBEHAVE" {}; exec "$MISBEHAVE" hang)", deeds));
}

std::string endless_training(const Cluster& cluster, int parts) {
  return strf(
      "[graph]\npath = '{}'\ncache = 'off'\n[train]\ndevice = 'cpu'\nhidden = 8\nbatch_size = "
      "50\nepochs = "
      "1000000\neval_every = 1000000\n",
      make_graph(cluster.files(), parts, {"--nodes", "4000", "--features", "8", "--train", "0.9"}));
}

std::string short_training(const std::string& graph) {
  return strf(
      "[graph]\npath = '{}'\n[train]\ndevice = 'cpu'\nhidden = 16\nbatch_size = 100\nepochs = "
      "3\neval_every = 2\nlr = 0.02\n",
      graph);
}

std::string small_graph(const Cluster& cluster, int parts) {
  return make_graph(cluster.files(), parts,
                    {"--nodes", "3000", "--communities", "5", "--features", "16", "--signal", "0.5",
                     "--train", "0.4", "--valid", "0.2", "--test", "0.2"});
}

Words launch_with(const std::string& file, const Words& settings) {
  Words arguments{"launch", file};
  for (const std::string& setting : settings) arguments = arguments + Words{"--set", setting};
  return arguments;
}

Json train(const Cluster& cluster, const std::string& file, const Words& settings) {
  check_success(cluster, cluster.drover(launch_with(file, settings)));
  return cluster.status()["result"];
}

std::string use_installation(Cluster& cluster) {
  must_run(
      {"cmake", "--install", build_directory(), "--prefix", cluster.files().path("first place")});
  std::string prefix = cluster.files().path("second place");
  fs::rename(cluster.files().path("first place"), prefix);
  cluster.launcher = {prefix + "/bin/drover"};
  return prefix;
}

std::string with_trainer(const Cluster& cluster, const std::string& trainer) {
  const fs::path folder = cluster.files().path("bin");
  make_directories(folder);
  for (const char* program :
       {"drover", "drover-supervisor", "drover-graph", "drover-server", "drover-sampler"})
    fs::copy_file(built(program), folder / program, fs::copy_options::skip_existing);
  fs::copy_file(trainer, folder / "drover-trainer", fs::copy_options::skip_existing);
  return folder / "drover";
}

void hide(const Cluster& cluster, const std::string& directory, int hosts) {
  for (int number = 1; number <= hosts; ++number) {
    cluster.host(number).shell("mount -t tmpfs none " + shell_quote(directory));
  }
}

std::string preloaded(const std::string& process, const std::string& fault) {
  return strf("[env]\nLD_PRELOAD = '{}'\nFAULTY_PROCESS = '{}'\nFAULT = '{}'\n",
              built("libpreload.so"), process, fault);
}

void await_running(const Cluster& cluster) {
  cluster.await("the job runs", [](const Json& job) { return job["state"] == "running"; });
}

void await_training(const Cluster& cluster) {
  cluster.await("training has begun",
                [](const Json& job) { return process_in(job, "trainer-0")["step"] > 0; });
}

void await_output(Program& launch, const std::string& text) {
  eventually("the launcher prints " + text, [&] {
    const bool running = launch.running();
    if (contains(launch.out(), text) || contains(launch.err(), text)) return true;
    if (!running) fail("the launcher exited without printing {}:\n{}", text, launch.err());
    return false;
  });
}

void send_signal(const Cluster& cluster, const std::string& process, int signal) {
  const pid_t pid = cluster.pid_of(process);
  REQUIRE(syscall(SYS_tgkill, pid, pid, signal) == 0);
}

std::string check_verdict(const Cluster& cluster, const Outcome& outcome,
                          const Expected& expected) {
  INFO(outcome.err);
  const Json status = cluster.status();
  REQUIRE(status["state"] == "failed");
  const Json& verdict = status["verdict"];
  CHECK(outcome.code == expected.exit_code);
  CHECK(verdict["cause"].get<std::string>() == expected.cause);
  CHECK(verdict["process"].dump() == (expected.process ? Json(*expected.process) : Json()).dump());
  CHECK(verdict["host"].dump() == (expected.host ? Json(*expected.host) : Json()).dump());
  CHECK_FALSE(verdict["advice"].get<std::string>().empty());

  const size_t start =
      outcome.err.rfind(strf("\njob {} failed after ", status["job"].get<std::string>()));
  REQUIRE(start != std::string::npos);
  std::string shown = outcome.err.substr(start + 1);
  CHECK_THAT(shown, has(verdict["summary"]));
  CHECK(std::ranges::count_if(lines(shown),
                              [](std::string_view line) { return !line.starts_with("  "); }) == 1);
  return shown;
}

std::string check_failure(const Cluster& cluster, const Outcome& outcome,
                          const Expected& expected) {
  check_nothing_left(cluster);
  std::string shown = check_verdict(cluster, outcome, expected);
  CHECK_THAT(shown, has("nothing is left running"));
  return shown;
}

void check_success(const Cluster& cluster, const Outcome& outcome) {
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  check_nothing_left(cluster);
  const Json status = cluster.status();
  CHECK(status["state"] == "succeeded");
  CHECK(status["verdict"].is_null());
}

void check_nothing_left(const Cluster& cluster) {
  // The job's processes must be gone already. A connection's own end with it, a moment after the
  // launcher has closed it: a jump's ssh, and the `cat` that holds a master open.
  const auto is_connection = [](const std::string& process) {
    return process.ends_with(": cat") ||
           (process.starts_with("launch machine: ") && contains(process, "ssh"));
  };
  Words left = cluster.leftovers();
  if (!left.empty() && std::ranges::all_of(left, is_connection)) {
    eventually("the connections have ended: " + join(left, ", "),
               [&] { return std::ranges::none_of(left = cluster.leftovers(), is_connection); });
  }
  INFO(join(left, "\n"));
  CHECK(left.empty());
}

void await_nothing_left(const Cluster& cluster) {
  try {
    eventually("nothing is left", [&] { return cluster.leftovers().empty(); }, 60s);
  } catch (const Error&) {
    check_nothing_left(cluster);
  }
}

}  // namespace drover::testing

#include <unistd.h>

#include "launcher/diagnosis/diagnosis.hpp"
#include "launcher/session/logout.hpp"
#include "supervisor/host/memory_history.hpp"
#include "supervisor/host/segments.hpp"
#include "supervisor/process/environment.hpp"
#include "supervisor/process/ledger.hpp"
#include "supervisor/process/lines.hpp"
#include "supervisor/process/process_table.hpp"
#include "supervisor/process/progress_reports.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;
using namespace supervisor;

/// The kernel's files for a host of 256 GiB, where process 7 is in /jobs/42/step below a limit.
struct Kernel {
  explicit Kernel(int cgroup_version) : version(cgroup_version) {
    root.write("proc/meminfo",
               "MemTotal: 268435456 kB\nMemFree: 1 kB\nMemAvailable: 188743680 kB\n");
    if (version == 1) {
      root.write("proc/self/mountinfo",
                 "30 25 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n31 25 0:27 / /cg rw shared:9 - "
                 "cgroup cgroup rw,memory\n");
      root.write("proc/7/stat", "7 (python) S 1");
      root.write("proc/7/cgroup", "5:cpu,cpuacct:/\n4:memory:/jobs/42/step\n0::/\n");
      root.write("cg/jobs/42/step/memory.limit_in_bytes", "9223372036854771712\n");
      root.write("cg/jobs/42/memory.limit_in_bytes", strf("{}\n", 16 * gib));
      root.write("cg/jobs/42/memory.usage_in_bytes", strf("{}\n", 15 * gib));
      root.write("cg/jobs/42/memory.stat",
                 strf("inactive_file 1\ntotal_inactive_file {0}\ntotal_active_file {0}\n", gib));
    } else if (version == 2) {
      root.write("proc/self/mountinfo",
                 "30 25 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
      root.write("proc/7/cgroup", "0::/jobs/42/step\n");
      root.write("cg/jobs/memory.max", "max\n");
      root.write("cg/jobs/42/memory.max", strf("{}\n", 16 * gib));
      root.write("cg/jobs/42/memory.current", strf("{}\n", 15 * gib));
      root.write("cg/jobs/42/memory.stat",
                 strf("anon 5\ninactive_file {0}\nactive_file {0}\n", gib));
    }
    set_kills(0);
  }

  void set_kills(int kills) const {
    root.write("proc/vmstat", strf("pgfault 9\noom_kill {}\n", 10 + kills));
    if (version == 1) {
      root.write("cg/jobs/42/step/memory.oom_control",
                 strf("oom_kill_disable 0\nunder_oom 0\noom_kill {}\n", kills));
    }
    if (version == 2) {
      root.write("cg/jobs/42/memory.events",
                 strf("max 3\noom 1\noom_kill {}\noom_group_kill 0\n", kills));
    }
  }

  int version;
  TemporaryDirectory root;
};

TEST_CASE("A CPU quota and memory.high are limits too, wherever they are set above a process") {
  const Kernel second(2);
  const ProcFs proc(second.root.path());
  second.root.write("cg/jobs/42/step/cpu.max", "max 100000\n");
  CHECK_FALSE(cpu_quota(proc, 7));
  second.root.write("cg/jobs/42/cpu.max", "800000 100000\n");
  second.root.write("cg/jobs/cpu.max", "250000 100000\n");
  CHECK(cpu_quota(proc, 7) == 3);
  second.root.write("cg/jobs/42/memory.high", "max\n");
  second.root.write("cg/jobs/42/step/memory.high", strf("{}\n", 4 * gib));
  CHECK(MemoryFiles(proc).memory(MemoryFiles(proc).cgroup_of(7)).limit() == 4 * gib);

  const Kernel first(1);
  first.root.write("proc/self/mountinfo",
                   "31 25 0:27 / /cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n");
  first.root.write("cpu/cpu.cfs_period_us", "100000\n");
  first.root.write("cpu/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(cpu_quota(ProcFs(first.root.path()), 7));
  first.root.write("cpu/cpu.cfs_quota_us", "50000\n");
  CHECK(cpu_quota(ProcFs(first.root.path()), 7) == 1);
}

TEST_CASE(
    "A file of PyTorch's is the job's if the process that it is named after was, and has died") {
  const auto dead_pid = [] {
    const pid_t pid = spawn({.argv = {"true"}});
    wait_for_exit(pid);
    return pid;
  };
  const pid_t ours = dead_pid();
  const Words names{strf("torch_{}_1_1", ours), strf("torch_{}_1_1", dead_pid()),
                    strf("torch_{}_1_1", getpid())};
  SegmentClaims claims;
  for (const std::string& name : names) write_file(std::string(shm_folder) + name, "");
  claims.update(ProcFs(), [&] { return std::vector{ours, getpid()}; });
  const Words removed = remove_segments(claims.claimed());
  for (const std::string& name : names) remove_tree(std::string(shm_folder) + name);
  CHECK(removed == Words{names[0]});
}

TEST_CASE("An OOM kill is witnessed under cgroup v1, cgroup v2 and none, and forgotten in time") {
  for (const int version : {0, 1, 2}) {
    CAPTURE(version);
    const Kernel kernel(version);
    MemoryHistory memory_history{MemoryFiles(ProcFs(kernel.root.path()))};
    const auto cgroup = memory_history.files().cgroup_of(7);
    Instant now;
    CHECK(memory_history.observe(cgroup, now).room() == (version == 0 ? 180 * gib : 3 * gib));

    const Plan plan = plan_of(command_file(1));
    const auto verdict = [&] {
      const std::vector<Incident> death{
          Exited{.status = {.signal = 9},
                 .circumstances = memory_history.circumstances_of_death(cgroup, now += 500ms)}};
      const Verdict found = diagnose({.plan = plan, .incidents = death});
      return found.summary + join(found.evidence, "\n");
    };
    CHECK_THAT(verdict(), has("was killed by SIGKILL"));
    kernel.set_kills(1);
    if (version == 0) {
      CHECK_THAT(verdict(), has("probably ran out of memory") && has("from 10 to 11") &&
                                has("the host has 256 GiB in all"));
    } else {
      CHECK_THAT(verdict(), has("gpu1 ran out of memory") &&
                                has("the limit is 16 GiB (the host has 180 GiB free)"));
    }
    for (int beat = 0; beat < 40; ++beat) memory_history.observe(cgroup, now += 500ms);
    CHECK_THAT(verdict(), has("was killed by SIGKILL"));
  }
}

TEST_CASE("Under cgroup v1, an exiting process is not taken to be in the root cgroup") {
  const Kernel kernel(1);
  const MemoryFiles files{ProcFs(kernel.root.path())};
  kernel.root.write("proc/7/cgroup", "4:memory:/\n");
  CHECK(files.cgroup_of(7) == Cgroup{.version = 1, .mount = "/cg", .directory = "/cg"});
  kernel.root.write("proc/7/stat", "7 (python) R 1 7 7 0 -1 4");  // Its flags are PF_EXITING.
  CHECK_FALSE(files.cgroup_of(7));
  kernel.root.write("proc/7/stat", "");
  CHECK_FALSE(files.cgroup_of(7));
}

TEST_CASE("/dev/shm is remembered as full after its segments have gone") {
  const Kernel kernel(0);
  const auto after = [&](std::initializer_list<uint64_t> mebibytes) {
    MemoryHistory memory_history{MemoryFiles(ProcFs(kernel.root.path()))};
    Instant now;
    for (const uint64_t used : mebibytes) {
      memory_history.observe({.size = 64 * mib, .used = used * mib}, now += 5ms);
    }
    const Circumstances seen = memory_history.circumstances_of_death({}, now);
    return std::pair(seen.shm_full, seen.shm_filling);
  };
  CHECK(after({10, 64, 0}) == std::pair(true, false));
  CHECK(after({10, 30, 50, 0}) == std::pair(false, true));
  CHECK(after({10, 11, 12, 0}) == std::pair(false, false));
}

TEST_CASE("A process's name cannot confuse the reader of /proc") {
  const TemporaryDirectory root;
  root.write("proc/7/stat", "7 (a) Z 1 (b) T 3 7 7 0 -1 0 0 0 0 0 150 50 0 0 20 0 1 0 12345 0 0\n");
  root.write("proc/8/stat", "8 (c) S 7 7 7 0\n");
  root.write("proc/9/stat", "9 (d) S 1 9 9 0\n");
  const auto tree = ProcFs(root.path()).descendants(3);
  REQUIRE(tree.size() == 2);
  CHECK(std::tuple(tree[0].name, tree[0].state, tree[0].start_time, tree[1].pid) ==
        std::tuple("a) Z 1 (b", 'T', 12345U, 8));
}

TEST_CASE("Output is cut into whole lines of bounded length") {
  LineCutter cutter;
  CHECK(cutter.feed("one\r\ntw") == "one\n");
  CHECK(cutter.feed("o\n\n\r10%\r20%\r") == "two\n\n10%\n20%\n");
  CHECK(cutter.feed(std::string(LineCutter::max_line + 3, 'x')).size() == LineCutter::max_line + 1);
  CHECK(cutter.finish() == "xxx\n");
  Tail tail;
  for (int line = 0; line < 100'000; ++line) tail.add("0123456789\n");
  CHECK(tail.text().size() == Tail::max_bytes / 11 * 11);
}

TEST_CASE("Prepending to an unset search path adds no empty entry") {
  using How = EnvironmentEdit::How;
  Environment environment{{"PATH", "/bin"}, {"THREADS", "8"}};
  apply_edits(std::vector<EnvironmentEdit>{{"PATH", "/a", How::prepend},
                                           {"LIBS", "/b", How::prepend},
                                           {"THREADS", "1", How::fallback}},
              environment);
  CHECK(environment == Environment{{"PATH", "/a:/bin"}, {"LIBS", "/b"}, {"THREADS", "8"}});
}

TEST_CASE("A sweep spares a process that only has a recorded pid, or is from another boot") {
  Program bystander({.argv = {built("misbehave"), "hang"}});
  const uint64_t started = must(ProcFs().stat(bystander.pid())).start_time;
  const auto sweep_with = [&](const std::string& boot_id, uint64_t start_time) {
    const TemporaryDirectory job;
    Ledger{.boot_id = boot_id, .tag = "nobody's", .processes = {{bystander.pid(), start_time}}}
        .save(job.path());
    CHECK(sweep(job.path()).empty());
    CHECK_FALSE(path_exists(job.path()));
  };
  sweep_with(ProcFs().boot_id(), started - 1);
  sweep_with("another boot", started);
  CHECK(bystander.running());
  sweep_with(ProcFs().boot_id(), started);
  CHECK(bystander.wait().code == 128 + 9);
}

TEST_CASE("A supervisor that is killed as it starts leaves nothing in the way of the next") {
  const TemporaryDirectory scratch;
  const auto serve = [&] {
    return Program({.argv = {"/bin/sh", "-c", R"(true | "$0" serve "$1")",
                             built("drover-supervisor"), scratch.path("job")}})
        .wait();
  };
  const auto leave_ledger = [&](const std::string& boot_id, uint64_t start_time) {
    make_directories(scratch.path("job"));
    Ledger{.boot_id = boot_id, .tag = "nobody's", .processes = {{getpid(), start_time}}}.save(
        scratch.path("job"));
  };
  const uint64_t started = must(ProcFs().stat(getpid())).start_time;

  scratch.write("job/.ledger.0123abcd", "boot");
  CHECK(sweep(scratch.path("job")).empty());
  CHECK_FALSE(path_exists(scratch.path("job")));
  make_directories(scratch.path("job"));
  CHECK(serve().code == 0);
  leave_ledger(ProcFs().boot_id(), started - 1);
  CHECK(serve().code == 0);
  CHECK_FALSE(path_exists(scratch.path("job")));

  leave_ledger(ProcFs().boot_id(), started);
  CHECK(serve().code == no_scratch_code);
  leave_ledger("another machine's", started - 1);
  CHECK(serve().code == no_scratch_code);
}

TEST_CASE("A sweep spares a directory that is no job's") {
  const TemporaryDirectory directory;
  directory.write("thesis.tex", "years of work");
  CHECK(sweep(directory.path()).empty());
  CHECK(path_exists(directory.path("thesis.tex")));
}

TEST_CASE("A progress report has a step, metrics and a note, and a flood of them is thinned") {
  ProgressReports reports;
  reports.add("7 loss=0.5, lr=1e-3 phase=warm =4\n");
  CHECK(reports.step() == 7);
  CHECK(reports.note() == "loss=0.5, lr=1e-3 phase=warm =4");
  const auto metrics = reports.take_metrics(Instant(), false);
  REQUIRE(metrics.size() == 2);
  CHECK((metrics[1].name == "lr" && metrics[1].step == 7 && metrics[1].value == 0.001));

  for (int step = 8; step <= 50'000; ++step) reports.add(strf("{0} loss={0} name{0}=1", step));
  const auto flood = reports.take_metrics(Instant(), true);
  CHECK(flood.size() < 2100);
  CHECK((flood.back().name == "loss" && flood.back().value == 50'000));
}

TEST_CASE("logind's files tell whether it kills a user's processes at logout") {
  const TemporaryDirectory root;
  const auto kills = [&](const char* user) { return kills_at_logout(root.path(), user); };
  CHECK_FALSE(kills("ada"));
  root.write("usr/lib/systemd/logind.conf", "[Login]\n#KillUserProcesses=yes\n");
  CHECK(kills("ada"));
  CHECK_FALSE(kills("root"));
  root.write("etc/systemd/logind.conf", "[Login]\n#KillUserProcesses=no\n");
  CHECK_FALSE(kills("ada"));
  root.write("etc/systemd/logind.conf.d/site.conf",
             "KillUserProcesses = yes\nKillExcludeUsers=a b\n");
  CHECK(kills("root"));
  CHECK_FALSE(kills("b"));
}

TEST_CASE("A process whose files in /proc cannot be read has not ended while it lives") {
  const TemporaryDirectory root;
  ProcessTable table{ProcFs(root.path())};
  const pid_t living = getppid();
  constexpr pid_t gone = INT32_MAX;
  for (const pid_t pid : {living, gone}) {
    const std::string stat = strf("proc/{}/stat", pid);
    root.write(stat, strf("{} (python) S 1", pid));
    table.adopt(pid, 0);
    root.write(stat, "");
  }
  const std::vector<TreeProcess> ended = table.update();
  REQUIRE(ended.size() == 1);
  CHECK(ended[0].stat.pid == gone);
  CHECK(table.tree_processes().contains(living));
}

}  // namespace
}  // namespace drover::testing

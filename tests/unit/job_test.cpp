#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <csignal>

#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"
#include "tests/harness/simulation.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

/// What a mishap must lead to. No cause: the job does not fail.
struct Fate {
  std::optional<Cause> cause;
  std::optional<size_t> process;
  std::optional<size_t> host;
  int exit_code = 1;
};

Fate befall(Simulation& world, size_t kind) {
  const size_t process = world.random_below(world.plan().processes.size());
  const size_t host = world.plan().processes[process].host;
  const auto death = [&](Cause cause, ExitStatus status, const Circumstances& seen = {},
                         const std::optional<Failure>& complaint = {}) {
    world.die(
        {.process = process, .status = status, .circumstances = seen, .body = "ValueError: no\n"},
        complaint);
    return Fate{.cause = cause, .process = process, .host = host};
  };
  const Circumstances oom{.cgroup_oom_kills = Counter{.after = 1}};
  switch (kind) {
    case 0:
      return death(Cause::signal, {.signal = SIGKILL});
    case 1:
      return death(Cause::signal, {.signal = SIGSEGV}, oom);
    case 2:
      return death(Cause::out_of_memory, {.signal = SIGKILL}, oom);
    case 3:
      return death(Cause::out_of_memory, {.code = 137}, oom);
    case 4:
      return death(Cause::shm_full, {.signal = SIGBUS}, {.shm_full = true});
    case 5:
      return death(Cause::exit, {.code = 3});
    case 6:
      if (!world.plan().trainers().passes_gates()) return death(Cause::exit, {.code = 1});
      return death(Cause::bad_data, {.code = 1}, {}, Failure{.cause = Cause::bad_data});
    case 7:
      world.freeze(process, 'T');
      return {.cause = Cause::stopped, .process = process, .host = host};
    case 8:
      world.set_link(host, false);
      world.working = false;
      return {.cause = Cause::host_lost, .host = host};
    case 9:
      world.kill_keeper(host);
      return {.cause = Cause::supervisor_lost, .host = host};
    case 10:
      world.kill_worker(host, world.random_below(2) == 0 ? ExitStatus{.code = worker_died_code}
                                                         : ExitStatus{.signal = SIGKILL});
      return {.cause = Cause::supervisor_lost, .host = host};
    case 11:
      world.deliver(Interrupted{});
      return {.exit_code = 130};
    default:
      world.finish();
      return {.exit_code = 0};
  }
}

const Verdict& verdict_of(const Simulation& world) {
  REQUIRE(world.endings.size() == 1);
  const auto& verdict = world.endings[0].verdict;
  if (!verdict) throw std::logic_error("the job did not fail");
  return *verdict;
}

TEST_CASE(
    "However events are delayed and reordered, a job ends once, with the right verdict and no "
    "timer") {
  constexpr size_t kinds = 13;
  for (unsigned seed = 0; seed < 100 * kinds; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto up_to = [&](int most) { return static_cast<int>(random() % most) + 1; };
    const int hosts = up_to(4);
    const int trainers = up_to(2);
    Simulation world(plan_of(up_to(2) == 1 ? runtime_file(hosts, trainers, up_to(3) - 1)
                                           : command_file(hosts, trainers)),
                     seed, Duration(up_to(1500)));
    world.run_until_running();
    world.run_for(Duration(up_to(3000)));
    REQUIRE(world.endings.empty());

    const Fate fate = befall(world, seed % kinds);
    world.run_for(20s);
    REQUIRE(world.endings.size() == 1);
    REQUIRE(world.endings[0].exit_code == fate.exit_code);
    REQUIRE(world.endings[0].verdict.has_value() == fate.cause.has_value());
    if (fate.cause) {
      const Verdict& verdict = verdict_of(world);
      INFO(verdict.summary);
      REQUIRE(name(verdict.cause) == name(*fate.cause));
      REQUIRE(verdict.process == (fate.process
                                      ? std::optional(world.plan().processes[*fate.process].name)
                                      : std::nullopt));
      REQUIRE(verdict.host == world.plan().host_name(must(fate.host)));
    }
    REQUIRE_FALSE(world.job().next_tick());
    REQUIRE(world.job().handle(Interrupted{}, world.now() + 1h).empty());
  }
}

TEST_CASE("However events are delayed, each failure costs one restart, and has its own verdict") {
  constexpr std::array<size_t, 9> kinds{0, 1, 2, 4, 5, 7, 8, 9, 10};
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const std::string keys = "job.restarts = 2\ncluster.spares = ['spare[1-2]']\n";
    Simulation world(plan_of(keys + (seed % 2 == 0 ? runtime_file(3) : command_file(3))), seed);
    for (size_t failures = 1; failures <= 2; ++failures) {
      world.run_until_running();
      const size_t kind = kinds.at(world.random_below(kinds.size()));
      const std::vector<HostSpec> hosts = world.plan().machines;
      const Fate fate = befall(world, kind);
      for (int seconds = 0; world.restarts.size() < failures && seconds < 30; ++seconds)
        world.run_for(1s);
      REQUIRE(world.restarts.size() == failures);
      const Verdict verdict = must(world.restarts.back().verdict);
      REQUIRE(name(verdict.cause) == name(must(fate.cause)));
      REQUIRE(verdict.host == hosts[must(fate.host)].name);
      REQUIRE(world.restarts.back().spares.size() == (verdict.cause == Cause::host_lost ? 1 : 0));
    }
    world.run_until_running();
    const Fate last = befall(world, seed % 3 == 0 ? 0 : 12);
    world.run_for(20s);
    REQUIRE(world.endings.size() == 1);
    REQUIRE(world.endings[0].exit_code == last.exit_code);
    REQUIRE(world.job().attempt() == 3);
    REQUIRE_FALSE(world.job().next_tick());
  }
}

TEST_CASE(
    "A supervisor that dies while it is probed costs a restart, and the network is not blamed") {
  Job job(plan_of("job.restarts = 1\n" + command_file(2)), {.job = "j"}, Goal::run, Instant());
  const auto hear = [&](size_t host, const Report& report) {
    job.handle(Reported{.host = host, .attempt = 1, .report = report}, Instant());
  };
  for (const size_t host : {0, 1}) {
    hear(host, Hello{});
    hear(host, Prepared{.descriptor_limit = 1 << 20,
                        .memory = {.total = 64 * gib, .available = 60 * gib},
                        .interfaces = {{.name = "eth0", .address = strf("10.0.0.{}", host + 1)}}});
  }
  hear(1, Probed{});
  hear(0, Probed{.failures = {{.host = 1, .address = "10.0.0.2", .reason = "refused"}}});
  job.handle(Hangup{.host = 1, .status = ExitStatus{.code = worker_died_code}}, Instant());
  hear(0, Cleared{});
  CHECK(job.attempt() == 2);
}

TEST_CASE("Restarts end early for one failure without progress, and for one that would last") {
  Simulation world(plan_of("job.restarts = 9\n" + runtime_file(2)), 1, 5ms);
  const auto crash_at = [&](uint64_t step, const std::optional<Failure>& complaint = {}) {
    world.run_until_running();
    world.die({.process = must(world.plan().find("trainer-1")),
               .status = {.code = 1},
               .last = {.step = step}},
              complaint);
    world.run_for(1s);
  };
  SECTION("The same again") {
    for (const uint64_t step : {10, 20, 30, 40, 40}) crash_at(step);
    CHECK(world.endings.empty());
    crash_at(40);
    CHECK_THAT(verdict_of(world).evidence.back(), has("3 attempts in a row"));
  }
  SECTION("Bad data") {
    crash_at(10, Failure{.cause = Cause::bad_data});
    CHECK(verdict_of(world).cause == Cause::bad_data);
    CHECK(world.restarts.empty());
  }
}

TEST_CASE("A restart waits for a host, or for the launcher's own link, and waiting costs nothing") {
  const unsigned seed = GENERATE(range(0U, 20U));
  const std::string spares = seed % 2 == 0 ? "cluster.spares = ['spare']\n" : "";
  Simulation world(plan_of("job.restarts = 1\n" + spares + runtime_file(2)), seed);
  world.run_until_running();
  world.working = false;
  spares.empty() ? world.set_link(1, false) : world.set_launcher_link(false);
  world.run_for(25s + seed * 27s);
  REQUIRE(world.endings.empty());
  SECTION("It comes back, and no spare is spent") {
    world.set_launcher_link(true);
    world.run_until_running();
    world.finish();
    world.run_for(10s);
    REQUIRE(world.endings.size() == 1);
    CHECK(world.endings[0].state == JobState::succeeded);
    REQUIRE(world.restarts.size() == 1);
    CHECK(world.restarts[0].spares.empty());
  }
  SECTION("It stays away for longer than timeouts.reconnect") {
    world.run_for(11min);
    CHECK(verdict_of(world).cause == Cause::unreachable);
    CHECK_THAT(verdict_of(world).evidence.back(), has("waited 10m") && has("went silent"));
    CHECK(world.endings[0].exit_code == 1);
    CHECK_THAT(world.endings[0].leftovers,
               has("2] could not be confirmed") || has("gpu2 could not be"));
  }
}

TEST_CASE(
    "A spare stands in for a host that does not come back with the others, at no further cost") {
  Simulation world(plan_of("job.restarts = 1\ncluster.spares = ['spare']\n" + runtime_file(2)), 1);
  world.run_until_running();
  world.working = false;
  world.set_launcher_link(false);
  world.run_for(1min);
  world.set_launcher_link(true);
  world.set_link(1, false);
  world.run_until_running();
  CHECK(world.plan().host_name(1) == "spare");
}

TEST_CASE("With no spare a job goes on with the hosts that remain, down to cluster.min_hosts") {
  const unsigned seed = GENERATE(range(0U, 12U));
  Simulation world(plan_of("job.restarts = 5\ncluster.min_hosts = 2\ntimeouts.reconnect = '1m'\n" +
                           (seed % 2 == 0 ? runtime_file(4) : command_file(4))),
                   seed);
  std::vector<std::string> names{"gpu1", "gpu2", "gpu3", "gpu4"};
  for (size_t losses = 1; losses <= 2; ++losses) {
    world.run_until_running();
    const size_t lost = world.random_below(names.size());
    world.set_link(lost, false);
    names.erase(names.begin() + static_cast<ptrdiff_t>(lost));
    world.run_for(1min);
    REQUIRE(world.restarts.size() == losses);
    REQUIRE(world.plan().hosts.size() == names.size());
    for (size_t host = 0; host < names.size(); ++host)
      CHECK(world.plan().host_name(host) == names[host]);
  }
  world.run_until_running();
  world.set_link(0, false);
  world.run_for(5min);
  CHECK(verdict_of(world).host == names[0]);
}

TEST_CASE("A job that would not fit on fewer hosts waits for the lost one") {
  Simulation world(plan_of("job.restarts = 1\ncluster.min_hosts = 1\n" + runtime_file(2)), 1);
  world.memory.available = world.plan().needs(0).required();
  world.run_until_running();
  world.set_link(1, false);
  world.run_for(1min);
  world.set_link(1, true);
  world.run_until_running();
  CHECK(world.plan().hosts.size() == 2);
}

TEST_CASE("Trainers that still make progress save their work when a connection is lost") {
  Simulation world(plan_of(runtime_file(2)), 1, 5ms);
  world.run_until_running();
  world.run_for(2s);
  SECTION("To silence") {
    world.set_link(1, false);
  }
  SECTION("At once") {
    world.deliver(Hangup{.host = 1});
  }
  world.run_for(15s);
  CHECK(verdict_of(world).cause == Cause::host_lost);
  CHECK(world.saved_step.has_value());
}

TEST_CASE("A job has ended only when its supervisors have exited, or their hosts are seen to") {
  Simulation world(plan_of(runtime_file(2)), 1);
  world.run_until_running();
  std::string expected = "nothing is left running";
  SECTION("A supervisor that is killed as it exits leaves a directory, which a sweep removes") {
    world.on_disconnect = [&] { world.kill_worker(1, {.signal = SIGKILL}); };
  }
  SECTION("A supervisor that is not seen to exit is doubted") {
    world.on_disconnect = [&] { world.set_link(1, false); };
    expected = "gpu2 could not be confirmed clean (`drover kill job-1` tries again)";
  }
  world.finish();
  world.run_for(15s);
  REQUIRE(world.endings.size() == 1);
  CHECK(world.endings[0].state == JobState::succeeded);
  CHECK(world.endings[0].leftovers == expected);
  CHECK(world.sweeps == (contains(expected, "gpu2") ? 0 : 1));
}

TEST_CASE("SIGHUP is never taken for a second Ctrl-C") {
  Simulation world(plan_of(runtime_file(2)), 1, 5ms);
  world.run_until_running();
  if (GENERATE(false, true)) world.deliver(Interrupted{});
  for (int count = 0; count < 2; ++count) world.deliver(Terminated{SIGHUP});
  world.run_for(5s);
  REQUIRE(world.endings.size() == 1);
  CHECK(world.endings[0].state == JobState::killed);
  CHECK(world.saved_step.has_value());
}

TEST_CASE("The newest checkpoint stays on record when rank 0's earlier messages come late") {
  Simulation world(plan_of(runtime_file(2)), 1, 5ms);
  world.checkpoint_time = 1h;
  world.run_until_running();
  world.deliver(Interrupted{});
  const auto hear = [&](size_t rank, const ProcessMessage& message) {
    const size_t process = world.plan().in_role(Role::trainer)[rank];
    world.deliver(Reported{.host = world.plan().processes[process].host,
                           .attempt = 1,
                           .report = Relay{.process = process, .body = encode(message)}});
  };
  const std::string failure = GENERATE("", "the disk is full");
  hear(1, Saved{.step = 32, .failure = failure, .stopping = true});
  hear(0, Restored{.step = 15});
  hear(0, Saved{.step = 30});
  world.run_for(5s);
  CHECK(world.saved_step == (failure.empty() ? 32 : 30));
  CHECK(world.warnings.size() == (failure.empty() ? 0 : 1));
}

TEST_CASE("A last checkpoint is waited for as long as it progresses, and no longer") {
  Simulation world(plan_of("job.restarts = 1\n" + runtime_file(2)), 1, 5ms);
  world.checkpoint_time = 1h;
  world.run_until_running();
  world.deliver(Interrupted{});
  world.run_for(59min);
  CHECK(world.endings.empty());
  size_t warnings = 0;
  SECTION("It is written") {
    world.run_for(2min);
  }
  SECTION("It stops moving") {
    world.working = false;
    world.run_for(7s);
    warnings = 1;
  }
  SECTION("A second Ctrl-C") {
    world.deliver(Interrupted{});
    world.run_for(1s);
  }
  REQUIRE(world.endings.size() == 1);
  CHECK(world.endings[0].state == JobState::killed);
  CHECK(world.warnings.size() == warnings);
}

TEST_CASE("An interruption at any moment of the start ends the job as killed") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Simulation world(plan_of(runtime_file(3)), seed);
    world.run_for(Duration(40 * seed));
    world.deliver(Interrupted{});
    world.run_for(5s);
    REQUIRE(world.endings.size() == 1);
    REQUIRE(world.endings[0].state == JobState::killed);
  }
}

TEST_CASE("auto never calls a stall in under 30 s, and waits longer where steps are slow") {
  Simulation world(plan_of(runtime_file(2)), 1, 5ms);
  world.run_until_running();
  SECTION("Quick steps") {
    world.run_for(5s);
    world.working = false;
    world.run_for(29s);
    CHECK(world.endings.empty());
    world.run_for(3s);
  }
  SECTION("Steps of 20 s") {
    for (int step = 0; step < 3; ++step) {
      world.working = true;
      world.run_for(500ms);
      world.working = false;
      world.run_for(19500ms);
    }
    world.run_for(170s);
    CHECK(world.endings.empty());
    world.run_for(15s);
  }
  CHECK(verdict_of(world).cause == Cause::stalled);
}

TEST_CASE(
    "Slow loading that progresses is left alone, and the rendezvous times out only without "
    "progress") {
  Simulation world(plan_of(runtime_file(2, 2)), 1);
  world.freeze(must(world.plan().find("sampler-3.0")), 'D');
  world.working = true;
  world.run_for(1h);
  CHECK(world.endings.empty());
  world.working = false;
  world.run_for(125s);
  CHECK(verdict_of(world).summary == "7 of 8 clients arrived; missing sampler-3.0 on gpu2");
  CHECK_THAT(join(verdict_of(world).evidence, "\n"), has("blocked on a disk"));
  CHECK(world.endings[0].exit_code == 3);
}

TEST_CASE("A silent command under auto is warned of, less and less often, and never ended") {
  Simulation world(plan_of(command_file(2)), 1);
  world.run_until_running();
  world.working = false;
  world.run_for(29s);
  CHECK(world.warnings.empty());
  world.run_for(1h);
  CHECK(world.endings.empty());
  REQUIRE(world.warnings.size() == 4);
  CHECK_THAT(world.warnings[0], has("no output or progress for 30") && has("running, 0% CPU"));
}

TEST_CASE("Timeouts that are off never fire") {
  Simulation world(
      plan_of(runtime_file(2) + "timeouts = {host = 'off', stall = 'off', paused = 'off'}"), 1);
  world.run_until_running();
  world.freeze(1, 'T');
  world.set_link(1, false);
  world.run_for(1h);
  CHECK(world.endings.empty());
  world.deliver(Interrupted{.now = true});
  world.run_for(5s);
  REQUIRE(world.endings.size() == 1);
  CHECK_THAT(world.endings[0].leftovers, has("gpu2 could not be confirmed"));
}

TEST_CASE(
    "A silent host is not mistaken for a stall, and a launcher that was held up blames nobody") {
  Simulation world(plan_of(runtime_file(2) + "timeouts.stall = '4s'"), 1, 5ms);
  world.run_until_running();
  SECTION("A silent host") {
    world.set_link(1, false);
    world.working = false;
    world.run_for(12s);
    CHECK(verdict_of(world).cause == Cause::host_lost);
  }
  SECTION("A launcher that was held up") {
    CHECK(world.job().handle(Tick{}, world.now() + 1min).empty());
  }
}

TEST_CASE("A straggler is flagged, and memory is warned of before it runs out") {
  Simulation world(plan_of(runtime_file(3)), 1, 5ms);
  world.run_until_running();
  const size_t slow = must(world.plan().find("trainer-1"));
  world.adjust = [&](ProcessSnapshot& snapshot) {
    snapshot.collective_microseconds =
        snapshot.beats * (snapshot.process == slow ? 10'000 : 300'000);
  };
  world.run_for(30s);
  REQUIRE(world.warnings.size() == 1);
  CHECK_THAT(world.warnings[0],
             has("trainer-1 on gpu2 is a straggler") && has("of their time waiting"));
  CHECK(world.job().live().processes[slow].straggler);

  while (world.warnings.size() == 1 && world.memory.available > 10 * gib) {
    world.memory.available -= gib;
    world.run_for(1s);
  }
  CHECK_THAT(world.warnings.back(), has("is running out of memory") && has("at this pace"));
}

TEST_CASE("Among 4,096 hosts a crash is blamed on its process, and all are cleared") {
  Simulation world(plan_of(command_file(4096)), 1, 100ms);
  world.run_until_running();
  world.die({.process = 3000, .status = {.signal = SIGSEGV}});
  world.run_for(2s);
  REQUIRE(world.endings.size() == 1);
  CHECK(must(world.endings[0].verdict).process == "trainer-3000");
  CHECK(world.endings[0].leftovers == "nothing is left running");
}

}  // namespace
}  // namespace drover::testing

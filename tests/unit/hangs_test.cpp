// The evidence on which a user's command is ended.

#include <catch2/generators/catch_generators.hpp>

#include "launcher/diagnosis/stacks.hpp"
#include "supervisor/waits/classify.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"
#include "tests/harness/simulation.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;
using namespace supervisor;

using Call = ThreadState::Call;

/// A command on three hosts that has gone quiet, in which each rank waits as `wait` says.
struct QuietJob : Simulation {
  explicit QuietJob(Wait wait, const std::string& keys = "")
      : Simulation(plan_of(keys + command_file(3)), 1) {
    run_until_running();
    working = false;
    observe = [this, wait](size_t host, Waits& waits) {
      for (ProcessWait& process : waits.processes) {
        process = {.process = process.process, .main = wait, .connected = true, .world_size = 3};
      }
      if (host == 1) on_second_host(waits);
    };
  }

  Verdict verdict_within(Duration time) {
    run_for(time);
    REQUIRE(endings.size() == 1);
    return must(endings[0].verdict);
  }

  std::function<void(Waits&)> on_second_host = [](Waits&) {};
};

TEST_CASE("A job in which every process waits for another ends after a minute, and within two") {
  QuietJob job(GENERATE(Wait::collective, Wait::queue, Wait::socket, Wait::rpc));
  if (GENERATE(false, true)) {
    // Now and then a thread is caught as its wait times out.
    job.on_second_host = [looks = 0](Waits& waits) mutable {
      if (++looks % 2 == 0 && !waits.processes.empty()) waits.processes[0].others = Wait::waking;
    };
  }
  job.run_for(59s);
  CHECK(job.endings.empty());
  const Verdict verdict = job.verdict_within(30s);
  CHECK(verdict.cause == Cause::stalled);
  CHECK_THAT(verdict.evidence.at(1), has("trainer-0, trainer-1 and trainer-2: waiting"));
}

TEST_CASE("A job is never ended while anything in it could still go on") {
  const std::vector<std::function<void(Waits&)>> reasons{
      [](Waits& waits) { waits.traffic = true; },
      [](Waits& waits) { waits.strays_active = true; },
      [](Waits& waits) { waits.processes[0].main = Wait::none; },
      [](Waits& waits) { waits.processes[0].main = Wait::unseen; },
      [](Waits& waits) { waits.processes[0].main = Wait::waking; },
      [](Waits& waits) { waits.processes[0].others = Wait::none; },
      [](Waits& waits) { waits.processes[0].awaited = {{"10.0.0.1", 5432}}; },
      [](Waits& waits) { waits.processes.push_back({.process = 1}); }};
  for (const auto& reason : reasons) {
    CAPTURE(&reason - reasons.data());
    QuietJob job(Wait::queue);
    job.on_second_host = reason;
    job.run_for(10min);
    CHECK(job.endings.empty());
    CHECK_FALSE(job.warnings.empty());
  }
}

TEST_CASE("Helpers and other threads cannot keep a job alive whose every rank is in a collective") {
  QuietJob job(Wait::collective);
  const bool whole_group = GENERATE(true, false);
  job.on_second_host = [&](Waits& waits) {
    for (ProcessWait& process : waits.processes) {
      process.others = Wait::none;
      process.world_size = whole_group ? 3 : 4;
    }
    waits.processes.push_back({.process = 1});
  };
  job.run_for(2min);
  CHECK(job.endings.size() == (whole_group ? 1 : 0));
}

TEST_CASE("Data that stays unacknowledged ends a job, unless longer outages are to be ridden out") {
  const bool patient = GENERATE(false, true);
  QuietJob job(Wait::none, patient ? "timeouts.host = '5m'\n" : "");
  job.on_second_host = [](Waits& waits) {
    waits.dead_links = {{.process = 1, .local = {"10.0.0.2", 1}, .remote = {"10.0.0.3", 2}}};
  };
  job.run_for(patient ? 6min : 59s);
  CHECK(job.endings.empty());
  CHECK_THAT(job.verdict_within(90s).summary, has("trainer-1 on gpu2 has had no answer from gpu3"));
}

TEST_CASE("A rank that waits to be joined by one that has exited is not left waiting") {
  QuietJob job(Wait::none);
  job.on_second_host = [](Waits& waits) {
    for (ProcessWait& process : waits.processes) process.main = Wait::joining;
  };
  job.run_for(5min);
  job.deliver(Reported{.host = 2, .report = Exited{.process = 2, .status = {.code = 0}}});
  CHECK_THAT(job.verdict_within(2min).summary,
             has("trainer-2 on gpu3 has exited, and trainer-1 on gpu2 has waited"));
}

TEST_CASE("An uncaught exception ends the job only once its process holds up the others") {
  QuietJob job(Wait::none);
  Wait exit_handler = Wait::none;
  job.on_second_host = [&](Waits& waits) {
    for (ProcessWait& process : waits.processes) {
      process.main = exit_handler;
      process.exception = "ValueError: no";
    }
  };
  job.run_for(5min);
  CHECK(job.endings.empty());
  exit_handler = Wait::rpc;
  CHECK(job.verdict_within(12s).summary == "trainer-1 on gpu2 failed: ValueError: no");
}

TEST_CASE("A failed Python gets a minute for its threads, and a helper's failure is left alone") {
  QuietJob job(Wait::none);
  const bool helper = GENERATE(false, true);
  job.on_second_host = [&](Waits& waits) {
    for (ProcessWait& process : waits.processes) {
      process.main = Wait::lock;
      process.others = Wait::none;
      process.stack = {"_shutdown (threading.py:1)"};
      process.helper = helper;
      process.exception = "ValueError: no";
    }
  };
  job.run_for(59s);
  CHECK(job.endings.empty());
  job.run_for(1min);
  CHECK(job.endings.size() == (helper ? 0 : 1));
}

TEST_CASE("With stall off, no host is asked to look") {
  QuietJob job(Wait::collective, "timeouts.stall = 'off'\n");
  job.run_for(10min);
  CHECK(job.endings.empty());
  CHECK(job.warnings.empty());
}

TEST_CASE("Python stacks are folded over ranks, and the odd one leads") {
  const auto in = [](size_t process, const std::string& frame) {
    return ProcessWait{.process = process, .stack = {frame, "main (train.py:9)"}};
  };
  const std::vector waits{in(0, "step (train.py:5)"), in(2, "step (train.py:5)"),
                          ProcessWait{.process = 1, .main = Wait::child},
                          in(1, "load (train.py:2)")};
  const FoldedStacks folded = fold_stacks(plan_of(command_file(3)), waits);
  CHECK(folded.odd_one == 1);
  CHECK(folded.lines == Words{"the Python stack of trainer-1:", "  load (train.py:2)",
                              "  main (train.py:9)", "the Python stack of trainer-0 and trainer-2:",
                              "  step (train.py:5)", "  main (train.py:9)"});
}

TEST_CASE("A thread waits for the job only where nothing else could wake it") {
  const PythonThread barrier{.frames = {"barrier (torch/distributed/distributed_c10d.py:1)"},
                             .called = "wait"};
  const PythonThread pickling{
      .frames = {"_object_to_tensor (torch/distributed/distributed_c10d.py:1)"}, .called = "dump"};
  const PythonThread backward{.frames = {"_engine_run_backward (torch/autograd/graph.py:1)"}};
  const PythonThread response{.frames = {"recv_rpc_message (dgl/distributed/rpc.py:1)"}};
  const PythonThread pull{.frames = {"fast_pull (dgl/distributed/rpc.py:1)"}};
  const PythonThread event{.frames = {"wait (lib/python3.11/threading.py:1)"}};
  const PythonThread native{.frames = {"main (train.py:1)"}, .called = "query"};
  const std::vector<std::pair<ThreadEvidence, Wait>> table{
      {{.call = Call::running, .active = true, .python = barrier, .grouped = true},
       Wait::collective},
      {{.call = Call::futex, .python = barrier, .grouped = true, .bypasses_sockets = true},
       Wait::unseen},
      {{.call = Call::running, .active = true, .python = pickling, .grouped = true}, Wait::none},
      {{.call = Call::futex, .python = backward, .grouped = true}, Wait::collective},
      {{.call = Call::futex, .active = true, .python = backward, .grouped = true}, Wait::none},
      {{.call = Call::running, .active = true, .python = response}, Wait::rpc},
      {{.call = Call::running, .active = true, .python = pull}, Wait::none},
      {{.call = Call::futex, .python = event}, Wait::lock},
      {{.call = Call::futex, .timed = true, .python = event}, Wait::none},
      {{.call = Call::futex, .main = true, .python = native}, Wait::lock},
      {{.call = Call::futex, .main = true, .python = native, .any_active = true}, Wait::none},
      {{.call = Call::futex, .main = true, .python = native, .may_be_woken = true}, Wait::none},
      {{.call = Call::futex, .main = true, .python = event, .may_be_woken = true}, Wait::lock},
      {{.call = Call::futex, .main = true, .python = native, .bypasses_sockets = true}, Wait::none},
      {{.call = Call::descriptors, .descriptors = Wait::socket}, Wait::socket},
      {{.call = Call::descriptors, .descriptors = Wait::pipe, .active = true}, Wait::none},
      {{.call = Call::other}, Wait::none},
      {{.call = Call::unknown}, Wait::none}};
  for (const auto& row : table) {
    CAPTURE(&row - table.data());
    CHECK(classify(row.first) == row.second);
  }
}

}  // namespace
}  // namespace drover::testing

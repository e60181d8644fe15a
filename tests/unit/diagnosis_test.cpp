#include "launcher/diagnosis/diagnosis.hpp"

#include <catch2/generators/catch_generators.hpp>

#include <csignal>

#include "launcher/diagnosis/last_words.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

/// "cause: summary", and then the evidence. It is the same in the reverse order.
std::string told(const std::string& file, std::vector<Incident> incidents) {
  const Plan plan = plan_of(file);
  const auto tell = [&] {
    const Verdict verdict = diagnose({.plan = plan, .incidents = incidents});
    return strf("{}: {}\n{}", name(verdict.cause), verdict.summary, join(verdict.evidence, "\n"));
  };
  std::string forwards = tell();
  std::ranges::reverse(incidents);
  CHECK(tell() == forwards);
  return forwards;
}

std::string traceback(const std::string& error, const std::string& prefix = "") {
  return strf(
      "{0}Traceback (most recent call last):\n{0}  File \"train.py\", line 3, in <module>\n{0}    "
      "step()\n{0}{1}\n",
      prefix, error);
}

TEST_CASE("On a full /dev/shm, a SIGBUS outweighs a neighbour whose child has merely gone") {
  const Circumstances full{.shm_full = true};
  Circumstances bereft = full;
  bereft.ended = {{.pid = 7, .command = "helper"}};
  for (const bool asked : {false, true}) {
    const std::string verdict =
        told(command_file(2),
             {Exited{.process = 0, .status = {.code = 1}, .asked = asked, .circumstances = bereft},
              Exited{.process = 1, .status = {.signal = SIGBUS}, .circumstances = full}});
    CHECK_THAT(verdict, has("shm-full: trainer-1 on gpu2 ran out") && !has("failed too"));
  }
}

TEST_CASE("A runtime process that runs out of memory is told with its phase, and advice for that") {
  const Plan plan = plan_of(runtime_file(2));
  const auto killed_in = [&](Activity activity) {
    const std::vector<Incident> incidents{
        Exited{.process = must(plan.find("trainer-1")),
               .status = {.signal = SIGKILL},
               .last = {.doing = {.activity = activity}},
               .circumstances = {.cgroup_oom_kills = Counter{.before = 4, .after = 5}}}};
    const Verdict verdict = diagnose({.plan = plan, .incidents = incidents});
    return verdict.summary + "; " + verdict.advice;
  };
  CHECK_THAT(killed_in(Activity::computing),
             has("out of memory in training") && has("train.batch_size"));
  CHECK_THAT(killed_in(Activity::evaluating),
             has("out of memory in evaluation") && has("train.hidden") && !has("batch_size"));
}

TEST_CASE("A SIGKILL is called out-of-memory only as far as the counters go") {
  const auto killed = [](std::optional<Counter> cgroup, std::optional<Counter> machine) {
    return told(
        command_file(2),
        {Exited{.process = 1,
                .status = {.signal = SIGKILL},
                .circumstances = {.cgroup_oom_kills = cgroup, .machine_oom_kills = machine}}});
  };
  const Counter still{.before = 4, .after = 4};
  const Counter rose{.before = 4, .after = 5};
  CHECK_THAT(killed(rose, rose),
             has("out-of-memory: trainer-1 on gpu2 ran out of memory") && has("from 4 to 5"));
  CHECK_THAT(killed({}, rose), has("out-of-memory: trainer-1 on gpu2 probably ran") &&
                                   has("other people's processes"));
  CHECK_THAT(killed(still, still),
             has("signal: trainer-1 on gpu2 was killed by SIGKILL") && has("did not rise"));
  CHECK_THAT(killed({}, {}), has("signal: ") && has("does not count OOM kills"));
}

TEST_CASE("An ordinary error is not blamed on an OOM kill of somebody else") {
  CHECK_THAT(
      told(command_file(1), {Exited{.status = {.code = 1},
                                    .circumstances = {.cgroup_oom_kills = Counter{.after = 1}},
                                    .body = traceback("KeyError: 'x'")}}),
      has("exit: trainer-0 on gpu1 exited with code 1: KeyError: 'x'"));
}

TEST_CASE("Nobody is sent to the log of a process that printed nothing") {
  const Plan plan = plan_of(command_file(1));
  const std::vector<Incident> incidents{Exited{.status = {.code = 3}}};
  CHECK_THAT(diagnose({.plan = plan, .incidents = incidents}).advice,
             has("running its command by hand") && !has("its log"));
}

TEST_CASE("A rank that left early or hung after its error is named before those that lost it") {
  const Exited lost{
      .status = {.code = 1},
      .body = traceback("RuntimeError: [pair.cc:534] Connection closed by peer", "[rank0]: ")};
  CHECK_THAT(told(command_file(2), {lost, Exited{.process = 1, .status = {.code = 0}}}),
             has("trainer-1 on gpu2 exited with code 0, probably"));
  CHECK_THAT(told(command_file(2), {lost, Exited{.process = 1,
                                                 .status = {.signal = SIGTERM},
                                                 .asked = true,
                                                 .body = traceback("ValueError: bad")}}),
             has("trainer-1 on gpu2 failed: ValueError: bad"));
  CHECK_THAT(told(command_file(2), {lost}),
             has("exit: trainer-0 on gpu1 exited with code 1: RuntimeError"));
}

TEST_CASE("Tracebacks that two threads printed into each other are quoted whole") {
  std::string output = "Traceback (most recent call last):\n  File \"main.py\", line 1\n" +
                       traceback("AttributeError: the first") + "    wrap()\n";
  for (int frame = 0; frame < 30; ++frame) output += "  File \"deep.py\", line 2\n";
  CHECK_THAT(
      told(command_file(1), {Exited{.status = {.code = 1}, .body = output + "KeyError: 7\n"}}),
      has("code 1: AttributeError: the first") && has("main.py") && has("KeyError: 7"));
}

TEST_CASE("Servers that await one another while they fill their caches mean the network") {
  const auto awaiting = [](size_t process, int server) {
    return ProcessSnapshot{.process = process,
                           .doing = {.activity = Activity::awaiting_server, .peer = server}};
  };
  CHECK_THAT(told(runtime_file(2), {Absence{.gate = Gate::connected,
                                            .missing = {0, 3},
                                            .snapshots = {awaiting(0, 1), awaiting(3, 0)}}}),
             has("network: server-0 on gpu1 and server-1 on gpu2 wait for one another"));
}

TEST_CASE("A rank's own broken connection is not taken for the loss of a peer") {
  CHECK_THAT(
      told(command_file(2),
           {Exited{.status = {.signal = SIGABRT},
                   .body = "what(): NCCL error: remote process exited\nException raised from "
                           "checkForNCCLErrors\n"},
            Exited{.process = 1,
                   .status = {.code = 1},
                   .body = traceback("ConnectionRefusedError: [Errno 111] Connection refused")}}),
      has("exit: trainer-1 on gpu2"));
}

TEST_CASE("A rank whose port is taken is named before those that could not reach it") {
  const std::string error = GENERATE(
      "DistNetworkError: The server socket has failed to listen on any local network address. "
      "The server socket has failed to bind to [::]:29500 (errno: 98 - Address already in use).",
      "DistNetworkError: The server socket has failed to listen on any local network address. "
      "port: 29500, useIpv6: false, code: -98, name: EADDRINUSE, message: address already in use");
  const Plan plan = plan_of(command_file(2));
  const std::vector<Incident> incidents{
      Exited{.status = {.code = 1}, .body = traceback(error)},
      Exited{.process = 1,
             .status = {.code = 1},
             .body = traceback("ConnectionRefusedError: [Errno 111] Connection refused")}};
  const Verdict verdict = diagnose({.plan = plan, .incidents = incidents});
  CHECK_THAT(verdict.summary, has("trainer-0 on gpu1 exited with code 1: DistNetworkError"));
  CHECK_THAT(verdict.advice, has("ss -tanp") && has("MASTER_PORT"));
}

TEST_CASE("A stall's verdict quotes an error that came before it, and names a rank that has left") {
  CHECK_THAT(
      told(
          command_file(2),
          {Stall{.snapshots = {{}}}, Exited{.process = 1, .status = {.code = 0}},
           Exited{.status = {.signal = SIGTERM}, .asked = true, .body = traceback("KeyError: 3")}}),
      has("stalled: trainer-0") && has("trainer-0 on gpu1 failed: KeyError: 3") &&
          has("trainer-1 had already exited with code 0"));
}

TEST_CASE("Equal failures are all named, and peers lost with nobody dead mean the network") {
  CHECK_THAT(
      told(command_file(3), {Exited{.process = 2, .status = {.code = 1}},
                             Exited{.process = 1, .status = {.code = 1}}}),
      has("exit: trainer-1") && has("trainer-2 failed too, and nothing shows which was first"));
  CHECK_THAT(told(runtime_file(2),
                  {ReportedFailure{.process = 2,
                                   .failure = {.cause = Cause::network, .peer = "server-1"}}}),
             has("network: sampler-0.0 on gpu1 lost its connection to server-1 on gpu2"));
}

TEST_CASE("A stall is laid at the process that waits for nobody, or whose wait is over") {
  const auto stall = [](Activity trainer, uint64_t sampled, Activity sampler) {
    return told(
        runtime_file(2),
        {Stall{.snapshots = {{.process = 1,
                              .step = 7,
                              .doing = {Activity::reducing_gradients},
                              .collectives = 10},
                             {.process = 4,
                              .step = 7,
                              .doing = {trainer},
                              .collectives = trainer == Activity::reducing_evaluation ? 10U : 9U},
                             {.process = 5, .step = sampled, .doing = {sampler}}},
               .length = 30s}});
  };
  CHECK_THAT(stall(Activity::computing, 9, Activity::awaiting_room),
             has("stalled: trainer-1 on gpu2") && has("trainer-0 on gpu1: in gradient all-reduce "
                                                      "#10, after step 7, waiting for trainer-1"));
  CHECK_THAT(stall(Activity::awaiting_batch, 7, Activity::sampling),
             has("stalled: sampler-1.0 on gpu2"));
  CHECK_THAT(stall(Activity::awaiting_batch, 9, Activity::awaiting_room),
             has("stalled: trainer-1 on gpu2"));
  CHECK_THAT(stall(Activity::awaiting_batch, 7, Activity::awaiting_room),
             has("stalled: sampler-1.0 on gpu2"));
  // In a GPU's evaluation, the sampler is ahead by the next epoch's batches.
  CHECK_THAT(stall(Activity::awaiting_listed, 9, Activity::sampling),
             has("stalled: sampler-1.0 on gpu2"));
  // GraphStorm 276: ranks in different collectives.
  CHECK_THAT(stall(Activity::reducing_evaluation, 9, Activity::finished),
             has("trainer-0 on gpu1: in gradient all-reduce #10") &&
                 has("trainer-1 on gpu2: in evaluation all-reduce #10"));
}

TEST_CASE("Last words are the closing tracebacks, whole, or else the last lines") {
  std::string chatter;
  for (int line = 0; line < 30; ++line) chatter += strf("step {}\n", line);
  const LastWords chained =
      read_last_words(traceback("OSError: caught long ago") + chatter + traceback("KeyError: 1") +
                      "\nDuring handling of the above exception, another exception occurred:\n\n" +
                      traceback("TypeError: 2"));
  CHECK(chained.error == "KeyError: 1");
  CHECK(chained.lines.size() == 9);

  const LastWords plain = read_last_words(traceback("OSError: caught long ago") + chatter);
  CHECK(plain.error.empty());
  CHECK(plain.lines.front() == "step 20");
  CHECK(read_last_words(
            "terminate called\n  what():  Connection reset by peer\nframe #0: a\nframe #1: b\n")
            .lost_peer);
  CHECK(read_last_words("Traceback (most recent call last):").lines.size() == 1);
  CHECK(read_last_words("").lines.empty());
}

}  // namespace
}  // namespace drover::testing

// What the launcher makes of messages and files that no sound program would write.

#include <catch2/generators/catch_generators.hpp>

#include "base/text.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"
#include "tests/harness/simulation.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

TEST_CASE("A damaged control message, cluster file or record is taken or refused") {
  for (const FuzzTarget& target : control_targets()) {
    INFO(target.name);
    CHECK(count_refusals(target, 600) > 60);
  }
}

TEST_CASE("A supervisor that names a process which is not its own is lost, and its host is swept") {
  const size_t stranger = GENERATE(size_t{3}, size_t{6}, SIZE_MAX);
  for (const Report& report : std::vector<Report>{
           Started{.process = stranger}, Output{.process = stranger}, Relay{.process = stranger},
           Relay{}, Heartbeat{.processes = {{.process = stranger}}}, Exited{.process = stranger},
           Exited{.circumstances = {.uses = {{.process = stranger}}}},
           ChildLost{.process = stranger}, Waits{.processes = {{.process = stranger}}},
           Waits{.dead_links = {{.process = stranger}}}, Forwarded{.unhandled = {stranger}},
           Probed{{{.host = stranger}}}}) {
    CAPTURE(stranger, report.index());
    Simulation world(plan_of(runtime_file(2)), 1);
    world.run_until_running();
    world.deliver(Reported{.report = report});
    world.run_for(5s);
    REQUIRE(world.endings.size() == 1);
    const Verdict verdict = must(world.endings[0].verdict);
    CHECK(verdict.host == "gpu1");
    CHECK_THAT(join(verdict.evidence, " "), has("that the job does not have there"));
    CHECK(world.endings[0].leftovers == "nothing is left running");
  }
}

TEST_CASE(
    "The greeting of the first release's supervisor is read, so that its release can be named") {
  const Frame greeting{
      .head =
          R"({"type":"hello","build":"ab","release":"0.1.0+12345678","keeper_pid":7,"worker_pid":8,"attempt":0})"};
  CHECK(std::get<Hello>(decode_report(greeting).message).release == "0.1.0+12345678");
}

TEST_CASE("A number in a record that no integer can hold is refused") {
  CHECK_THROWS_WITH(parse_entry(R"({"time":1e115,"type":"first-step"})"),
                    has("time is not a whole number"));
  CHECK_THROWS_WITH(parse_entry(R"({"time":1798213095572,"type":"memory","bytes":[1,1e99]})"),
                    has("bytes is not a whole number"));
}

TEST_CASE("A table header that begins with no key is refused with its line") {
  CHECK_THROWS_WITH(parse_config("\n[=a]\n", "job.toml"), has("job.toml:2:"));
}

}  // namespace
}  // namespace drover::testing

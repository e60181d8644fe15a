// `status` and `report`, for jobs too large or too odd to run in a test.

#include <cmath>

#include "base/text.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/display/progress_line.hpp"
#include "launcher/record/memory_log.hpp"
#include "launcher/report/charts.hpp"
#include "tests/harness/checks.hpp"
#include "tests/harness/plans.hpp"
#include "tests/harness/simulation.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

TEST_CASE("The status of 128 hosts fits on a screen, and what is unusual has a row of its own") {
  Simulation world(plan_of(runtime_file(128)), 1);
  world.adjust = [](ProcessSnapshot& snapshot) {
    snapshot.memory = (100 + snapshot.process) * mib;
    snapshot.doing = {Activity::awaiting_server, static_cast<int>(snapshot.process % 128)};
  };
  world.run_until_running();
  world.set_link(76, false);
  world.run_for(4s);
  Status status{.created = {.hosts = world.plan().machines},
                .planned = listing(world.plan()),
                .live = world.job().live()};
  status.apply({.fact = BarrierOpened{}});
  for (size_t process = 0; process < status.planned.processes.size(); ++process)
    status.pids[process] = 100;
  status.apply({.fact = ProcessExited{.process = 16, .signal = "SIGBUS"}});

  const std::string text = describe_job(status, {});
  INFO(text);
  CHECK(lines(text).size() < 16);
  CHECK_THAT(text, has("127 trainers  gpu[1-5],gpu[7-128]") && has("128 servers") &&
                       has("100 MiB to 481 MiB"));
  CHECK_THAT(text,
             has("\ntrainer-5 ") && has("killed by SIGBUS") && has("\ngpu77 ") && has("silent"));
  CHECK(lines(describe_job(status, {}, Rows::all)).size() > 512);
}

TEST_CASE("A long list of hosts is cut short, with the number that are left out") {
  std::vector<std::string> names;
  for (int number = 1; number < 100; number += 2) names.push_back(strf("gpu{}", number));
  CHECK(brief_hosts(names) == "gpu1,gpu3,gpu5,gpu7,gpu9,gpu11 and 44 more");
}

TEST_CASE("A month of memory samples makes hundreds of facts, and its one spike is among them") {
  const Planned planned{.processes = {{.host = 0}, {.host = 1}, {.host = 1}}};
  Live live{.hosts = std::vector<LiveHost>(2), .processes = {{.memory = 1}, {.memory = 2}, {}}};
  MemoryLog log{Instant()};
  std::vector<uint64_t> second_host;
  for (Instant now; now < Instant(720h); now += 1min) {
    live.processes[2].memory = now == Instant(500h) ? 90 : 3;
    log.observe(planned, live);
    if (log.due(now)) second_host.push_back(must(log.take(now)).bytes.at(1));
  }
  CHECK(second_host.size() < 1000);
  CHECK(std::ranges::count(second_host, 92) == 1);
  CHECK(std::ranges::min(second_host) == 5);
}

TEST_CASE("A chart has finite coordinates whatever its values, and keeps a spike among many") {
  const auto markup = [](const std::vector<Point>& points) {
    return draw(LineChart{.series = {{.points = points}}}).markup();
  };
  for (const auto& points :
       std::vector<std::vector<Point>>{{{1, 0}},
                                       {{1, 5}, {2, 5}},
                                       {{1, NAN}, {2, INFINITY}, {3, -1e299}, {4, 1e299}},
                                       {{1, 1e-320}, {2, 0}}}) {
    CHECK_THAT(markup(points), has("<polyline") && !has("nan") && !has("inf"));
  }
  CHECK(markup({{1, NAN}}).empty());

  std::vector<Point> many(100'000);
  for (size_t at = 0; at < many.size(); ++at)
    many[at] = {static_cast<double>(at), at == 777 ? 6.0 : 0.0};
  CHECK(markup(many).size() < 16 * kib);
  CHECK_THAT(markup(many), has(",10.0 "));  // The top of the plot.
}

TEST_CASE("A progress line loses its last clauses to fit a terminal, and no half of a character") {
  const std::string line = "epoch 3/10  step 7/20  loss 0.41";
  CHECK(fit_progress(line, 80) == line);
  CHECK(fit_progress(line, line.size()) == "epoch 3/10  step 7/20");
  CHECK(fit_progress("\xe5\x9b\xbe\xe5\x9b\xbe", 5) == "\xe5\x9b\xbe");
}

}  // namespace
}  // namespace drover::testing

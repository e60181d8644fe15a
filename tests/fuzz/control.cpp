// The control protocol, the cluster file, and a job's record.

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/record/reader.hpp"
#include "launcher/report/page.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/harness/plans.hpp"
#include "tests/harness/simulation.hpp"

namespace drover::testing {
namespace {

using namespace launcher;
using namespace protocol;

Frame frame_of(const std::string& wire) {
  FrameReader reader;
  reader.feed(wire);
  return reader.next().value_or(Frame{});
}

Words wire_seeds() {
  const Plan plan = plan_of(runtime_file(2));
  const std::vector<Site> sites(2);
  return {
      encode(prepare_order(plan, {}, 0), 1) + encode(start_order({plan, {}, sites}, 0), 1),
      encode(Order(Relay{.body = encode(job_config(plan, {}, {}, {}))}), 1) + encode(Credit{7}, 2)};
}

/// As a supervisor and its processes read the launcher's stream.
void as_orders(const TemporaryDirectory& /*files*/, std::string_view bytes) {
  FrameReader reader;
  for (size_t at = 0; at < bytes.size(); at += 100) {
    reader.feed(bytes.substr(at, 100));
    while (auto frame = reader.next()) {
      const Order order = decode_order(std::move(*frame)).message;
      if (const auto* relay = std::get_if<Relay>(&order)) decode_instruction(frame_of(relay->body));
    }
  }
}

Words report_seeds() {
  const ProcessSnapshot snapshot{
      .process = 1, .beats = 5, .step = 3, .doing = {Activity::awaiting_server, 1}};
  const Circumstances seen{
      .cgroup_oom_kills = Counter{0, 1}, .uses = {{1, 9}}, .ended = {{.pid = 5}}};
  const std::vector<Report> reports{
      Hello{},
      Prepared{.descriptor_limit = 999,
               .memory = {.total = 9 * gib, .available = 8 * gib},
               .interfaces = {{"eth0", "10.0.0.1"}}},
      Probed{{{.host = 1}}},
      Started{.process = 1},
      Output{},
      Heartbeat{.processes = {snapshot}},
      Exited{.process = 1, .status = {.signal = 9}, .last = snapshot, .circumstances = seen},
      ChildLost{.process = 1, .circumstances = seen},
      Departing{{.reason = StopReason::launcher_gone}},
      Forwarded{.signal = 10, .unhandled = {1}},
      Stopping{.reason = StopReason::signalled, .signal = 15},
      Cleared{.survivors = {{.pid = 5}}},
      Waits{.dead_links = {{.process = 1}},
            .processes = {{.process = 1,
                           .main = Wait::rpc,
                           .connected = true,
                           .stack = {"main"},
                           .exception = "E"}}}};
  const std::vector<ProcessMessage> notices{Reached{.address = "a:1"},
                                            KeySet{},
                                            KeyGet{},
                                            StepReport{1, 1, 2},
                                            EpochReport{.epoch = 2, .seconds = 3},
                                            Restored{.step = 4},
                                            Saved{.asked = true},
                                            Finished{.files = {{}}},
                                            Failure{.cause = Cause::network, .peer = "server-1"}};
  Words heads;
  for (const Report& report : reports) heads.push_back(frame_of(encode(report, 1)).head);
  for (const ProcessMessage& notice : notices) {
    heads.push_back(frame_of(encode(Report(Relay{.process = 1}), 1)).head + "\t" +
                    frame_of(encode(notice)).head);
  }
  Words seeds;
  for (const std::string& head : heads) {
    for (const char* phase : {"0", "1", "2", "9"})
      seeds.push_back(strf("{0}\n{1}\n{0}\n{1}\n", phase, head));
  }
  return seeds;
}

/// Each line is a digit, for a time that passes, or the head of a report from a host. After a tab
/// comes that of the notice within it. What can be decoded must never make the job throw.
void as_reports(const TemporaryDirectory& /*files*/, std::string_view bytes) {
  Simulation world(plan_of("job.restarts = 1\n" +
                           (bytes.size() % 2 == 0 ? runtime_file(2) : command_file(2, 2))),
                   1);
  const auto survive = [&](const std::function<void()>& deed) {
    try {
      deed();
      world.job().live();
    } catch (const std::exception& error) {
      throw std::logic_error(strf("the job threw: {}", error.what()));
    }
  };
  for (const std::string_view line : lines(bytes)) {
    if (line.size() == 1) {
      survive([&] { world.run_for((line[0] & 15) * 600ms); });
      continue;
    }
    const auto heads = split(line, '\t');
    auto [attempt, report] =
        decode_report({std::string(heads[0]), to_wire({std::string(heads.back()), ""})});
    const Reported event{.attempt = attempt, .report = std::move(report)};
    survive([&] { world.deliver(event); });
  }
  survive([&] { world.run_for(15s); });
}

void as_cluster_file(const TemporaryDirectory& /*files*/, std::string_view bytes) {
  // These would read other files.
  if (contains(bytes, "hostfile") || contains(bytes, "_config") || contains(bytes, "\\")) return;
  parse_config(decode_text(bytes, "job.toml"), "/jobs/job.toml");
}

void as_record(const TemporaryDirectory& files, std::string_view bytes) {
  files.write("events.jsonl", bytes);
  ReportData report_data;
  report_data.status = RecordReader({files.path()}, [&](const Entry& entry) {
                         report_data.entries.push_back(entry);
                       }).refresh();
  describe_job(report_data.status, {});
  to_json(report_data.status);
  if (contains(make_page(report_data), "<script")) throw std::logic_error("text became markup");
}

constexpr std::array targets{
    FuzzTarget{"orders", wire_seeds, as_orders},
    FuzzTarget{"reports", report_seeds, as_reports},
    FuzzTarget{"cluster-file",
               [] {
                 return Words{read_file(source_path("configs/sage.toml")),
                              read_file(source_path("configs/command.toml"))};
               },
               as_cluster_file},
    FuzzTarget{"record",
               [] {
                 const fs::path jobs = source_path("tests/formats/v1/state/jobs");
                 Words seeds;
                 for (const std::string& job : list_directory(jobs))
                   seeds.push_back(read_file(jobs / job / "events.jsonl") +
                                   to_line({.fact = MemoryHeld{{1, 2}}}));
                 return seeds;
               },
               as_record},
};

}  // namespace

std::span<const FuzzTarget> control_targets() {
  return targets;
}

}  // namespace drover::testing

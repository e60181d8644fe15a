#include "launcher/display/descriptions.hpp"
#include "launcher/display/progress_line.hpp"
#include "launcher/record/writer.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

using namespace catalog;
using namespace launcher;
using namespace protocol;

/// As version 1 wrote it. It must open in every later release.
constexpr std::string_view version_one =
    R"({"time":1000,"type":"created","version":1,"job":"cora-7f3a","name":"cora","file":"/jobs/cora.toml","machine":"login","boot_id":"b","locked":true,"pid":7,"access":{"transport":"ssh","ssh_config":"","scratch":"~/.cache/drover"},"hosts":[{"name":"me@gpu2:22","address":"gpu2","user":"me","port":22}],"epochs":30}
{"time":1001,"type":"planned","clients":1,"processes":[{"name":"trainer-0","role":"trainer","host":0}]}
{"time":1100,"type":"addressed","addresses":["10.0.0.2"]}
{"time":1200,"type":"process-started","process":0,"pid":4121}
{"time":1300,"type":"barrier-opened"}
{"time":1400,"type":"first-step"}
{"time":2000,"type":"epoch","epoch":1,"loss":1.5,"train":0.5,"valid":0.4,"test":null,"seconds":0.6,"eval_seconds":0.1,"samples_per_second":100.0}
{"time":2500,"type":"warning","text":"gpu2 is running out of memory"}
{"time":252900,"type":"process-exited","process":0,"exit_code":null,"signal":"SIGKILL","step":57,"peak_memory":912000000}
{"time":252950,"type":"host-cleared","host":0}
{"time":253000,"type":"ended","state":"failed","exit_code":1,"verdict":{"cause":"out-of-memory","process":"trainer-0","host":"me@gpu2:22","summary":"trainer-0 on gpu2 ran out of memory","evidence":["killed by SIGKILL","it had grown"],"aftermath":"nothing is left running","advice":"a smaller batch"},"trained":null,"leftovers":"nothing is left running"}
)";

Status read_record(const TemporaryDirectory& record, std::string_view events) {
  record.write("events.jsonl", events);
  return RecordReader({record.path()}).refresh();
}

TEST_CASE("A record of version 1 opens whole") {
  const TemporaryDirectory record;
  const Status status = read_record(record, version_one);
  CHECK(describe_ending(status, {}) ==
        "job cora-7f3a failed after 4m12s: trainer-0 on gpu2 ran out of memory\n"
        "  evidence  killed by SIGKILL\n"
        "            it had grown\n"
        "  then      nothing is left running\n"
        "  try       a smaller batch\n"
        "  log       drover logs cora-7f3a trainer-0\n");
  CHECK_THAT(to_json(status), has(R"("step": 57)") && has(R"("pid": 4121)") &&
                                  has(R"("peak_memory_bytes": 912000000)") &&
                                  has(R"("first_step_seconds": 0.4)") &&
                                  has(R"("address": "10.0.0.2")") && has("running out of memory"));
  CHECK(status.created.hosts.at(0).port == 22);
  CHECK(status.epochs.at(0).valid == 0.4);
}

TEST_CASE("A record opens with a cause, a state or a role that only a later release knows") {
  std::string text(version_one);
  for (const std::string known : {"out-of-memory", "failed", "trainer"}) {
    text.replace(text.find('"' + known + '"') + 1, known.size(), "newfangled");
  }
  const TemporaryDirectory record;
  const Status status = read_record(record, text);
  CHECK(status.state() == JobState::failed);
  CHECK(reason(status) == "newfangled: trainer-0 on gpu2 ran out of memory");
  CHECK_THAT(to_json(status), has(R"("cause": "newfangled")"));
}

TEST_CASE("A record that was cut short is a lost job, and can be added to") {
  const TemporaryDirectory record;
  const Status status =
      read_record(record, version_one.substr(0, version_one.find("process-exited")));
  CHECK(status.state() == JobState::lost);
  CHECK(status.processes().at(0).state == "lost");
  EventLog(record.path("events.jsonl")).append({.time = 999'000, .fact = HostCleared{0}});
  CHECK(RecordReader({record.path()}).refresh().processes().at(0).state == "exited");
}

TEST_CASE("Unknown facts are passed over, while damage and later versions are named") {
  const TemporaryDirectory record;
  const std::string whole(version_one);
  CHECK(read_record(record, whole + R"({"time":1,"type":"something-new"})" + "\n").state() ==
        JobState::failed);
  CHECK_THROWS_WITH(read_record(record, whole + "junk\n"), has("events.jsonl:12: "));
  CHECK_THROWS_WITH(read_record(record, R"({"time":1,"type":"created","version":99})"
                                        "\n"),
                    has("a later release"));
}

TEST_CASE("A job's id is safe in paths and shells, whatever its name") {
  CHECK_THAT(make_job_id("../my run (v1.2)"),
             Catch::Matchers::Matches("my-run-v1\\.2-[0-9a-f]{8}"));
  CHECK_THAT(make_job_id("\xe5\x9b\xbe"), Catch::Matchers::Matches("job-[0-9a-f]{8}"));
}

TEST_CASE("The progress line has the epoch, loss, accuracy, speed and time left") {
  ProgressLine line(TrainSpec{.epochs = 10});
  const Instant start;
  line.note(
      EpochDone{.epoch = 1, .valid = 0.75, .seconds = 10, .costs = {1, 7, 2, 80, 60, 3 * mib}},
      start);
  CHECK_FALSE(line.note(
      StepReport{.epoch = 2, .step = 5, .steps = 10, .loss = 0.5, .samples_per_second = 41200},
      start + 6s));
  CHECK(line.text() ==
        "epoch 2/10  step 5/10  loss 0.5000  valid accuracy 0.750 (epoch 1)  41,200 samples/s  "
        "1m42s left  (batches "
        "10%, compute 70%, all-reduce 20%; cache hits 75%, fetched 3 MiB)");
}

}  // namespace
}  // namespace drover::testing

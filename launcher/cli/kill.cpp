#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "base/exit_code.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover::launcher {
namespace {

/// A launcher writes its snapshot several times a second.
constexpr Duration launcher_patience = 10s;

/// Waits for the launcher to end the job. False if it has stopped answering.
bool ask_launcher(const RecordPaths& paths, RecordReader& reader, bool now) {
  const Fd request = open_file(paths.kill_request(), O_WRONLY | O_CREAT | O_APPEND);
  if (now) std::ignore = write(request.get(), "now\n", 4);
  WallTime written = 0;
  for (Instant deadline; !reader.refresh().over(); std::this_thread::sleep_for(20ms)) {
    const WallTime latest = reader.refresh().live.time + 1;
    if (std::exchange(written, latest) != latest) deadline = Clock::now() + launcher_patience;
    if (Clock::now() > deadline) return false;
  }
  for (const Instant deadline = Clock::now() + 1s;
       reader.launcher_holds_lock() && Clock::now() < deadline;) {
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

}  // namespace

int kill_command(const std::string& job, bool now) {
  const RecordPaths paths = find_job(job);
  RecordReader reader(paths);
  const bool was_over = reader.refresh().over();
  if (!was_over && !ask_launcher(paths, reader, now)) {
    show(2, "drover: the job's launcher does not answer; sweeping its hosts\n");
  }

  const Status& status = reader.refresh();
  const std::vector<std::string> doubts = sweep_job(paths, status, now);
  for (const std::string& doubt : doubts) show(2, describe_notice("drover", doubt));
  if (!doubts.empty()) return exit_code::failed;
  show(1, strf("job {} {}; nothing is left running\n", status.created.job,
               was_over ? strf("had already ended ({})", name(status.state())) : "has ended"));
  return exit_code::succeeded;
}

}  // namespace drover::launcher

#include <thread>

#include "base/exit_code.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/coordinator/job_handle.hpp"
#include "launcher/display/descriptions.hpp"

namespace drover::launcher {
namespace {

/// Waits for the launcher to end the job. False if it has stopped answering.
bool ask_launcher(JobHandle& job, bool now) {
  constexpr Duration launcher_patience = 10s;  // It writes its snapshot several times a second.
  constexpr Duration link_patience = 30s;
  bool delivered = false;
  WallTime written = 0;
  for (Instant heard;; std::this_thread::sleep_for(20ms)) {
    delivered = delivered || job.request_stop(now);
    const Status& status = job.refresh(JobHandle::Detail::state);
    if (status.over()) break;
    if (std::exchange(written, status.live.time + 1) != status.live.time + 1) heard = Clock::now();
    if (Clock::now() > heard + (status.is_stale() ? link_patience : launcher_patience))
      return false;
  }
  for (const Instant deadline = Clock::now() + 1s; !job.is_done() && Clock::now() < deadline;)
    job.follow(JobHandle::Detail::state);
  return true;
}

}  // namespace

int kill_command(const std::string& name, bool now) {
  const auto job = open_job(find_job(name));
  const Status& status = job->refresh(JobHandle::Detail::state);
  const bool was_over = status.over();
  if (!was_over && status.is_stale())
    show(2, describe_outage(status) + "drover: trying it for 30s, and then the job's hosts\n");
  if (!was_over && !ask_launcher(*job, now)) {
    show(2, "drover: the job's launcher does not answer; sweeping its hosts\n");
  }

  const std::vector<std::string> doubts = job->sweep(now);
  for (const std::string& doubt : doubts) show(2, describe_notice("drover", doubt));
  if (!doubts.empty()) return exit_code::failed;
  show(1, strf("job {} {}; nothing is left running\n", status.created.job,
               was_over ? strf("had already ended ({})", launcher::name(status.state()))
                        : "has ended"));
  return exit_code::succeeded;
}

}  // namespace drover::launcher

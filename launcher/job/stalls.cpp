#include "launcher/job/stalls.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"

namespace drover::launcher {

namespace {

/// False if nothing shows that the user's code hangs.
bool end_hang(JobContext& job, Lifecycle& lifecycle) {
  HangWatch& hangs = job.attempt->hangs;
  const std::vector<Uncaught> failures = hangs.failures(job.now);
  for (const Uncaught& failure : failures) lifecycle.fail(failure);
  if (!failures.empty()) return true;
  auto hang = lifecycle.is<Running>() ? hangs.alarm(job.now) : std::nullopt;
  if (!hang) return false;
  hang->snapshots = job.attempt->watchdog.snapshots();
  if (const auto misuse = job.attempt->passes.unmatched()) hang->suspicion = misuse->problem.what;
  lifecycle.fail(std::move(*hang));
  return true;
}

void open_inquiry(JobContext& job, Running& running, Stall stall, bool fatal) {
  running.inquiry = {.stall = std::move(stall),
                     .fatal = fatal,
                     .awaited = job.hosts.size(),
                     .deadline = job.now + 2 * protocol::stack_patience + 1s};
  job.actions.broadcast(protocol::Inspect{});
}

void close_inquiry(JobContext& job, Lifecycle& lifecycle, Running& running) {
  const Inquiry inquiry = std::exchange(running.inquiry, std::nullopt).value_or(Inquiry());
  if (inquiry.fatal) return lifecycle.fail(inquiry.stall);
  job.actions.warn(
      strf("no output or progress for {}, and no proof of a hang; with a duration in "
           "timeouts.stall, Drover would end the job\n{}",
           format_duration(inquiry.stall.length),
           join(examine(job.plan(), inquiry.stall).evidence, "\n")));
}

}  // namespace

void check_progress(JobContext& job, Lifecycle& lifecycle) {
  if (end_hang(job, lifecycle)) return;
  Running* running = lifecycle.in<Running>();
  if (running != nullptr && running->inquiry) {
    if (job.now >= running->inquiry->deadline) close_inquiry(job, lifecycle, *running);
    return;
  }

  Attempt& attempt = *job.attempt;
  auto alarm = attempt.watchdog.alarm(attempt.barrier, job.now);
  if (!alarm) {
    auto stall = running != nullptr ? attempt.watchdog.suspicion(job.now) : std::nullopt;
    if (stall) open_inquiry(job, *running, std::move(*stall), false);
    return;
  }
  auto* stall = std::get_if<Stall>(&*alarm);
  if (stall != nullptr && running != nullptr && attempt.plan.trainers().is_user_code)
    return open_inquiry(job, *running, std::move(*stall), true);
  lifecycle.fail(std::move(*alarm));
}

void note_waits(JobContext& job, Lifecycle& lifecycle, size_t host, const protocol::Waits& waits) {
  job.attempt->hangs.observe(host, waits, job.now);
  std::vector<protocol::Stranger>& known = job.attempt->strangers;
  for (const protocol::Stranger& stranger : waits.strangers) {
    if (job.plan().processes[stranger.process].traits.is_user_code &&
        std::ranges::count(known, stranger.process, &protocol::Stranger::process) == 0)
      known.push_back(stranger);
  }
  Running* running = lifecycle.in<Running>();
  if (running == nullptr || !running->inquiry || !waits.asked) return;
  Inquiry& inquiry = *running->inquiry;
  std::ranges::copy_if(waits.processes, std::back_inserter(inquiry.stall.waits),
                       [&](const protocol::ProcessWait& wait) {
                         return job.plan().processes[wait.process].traits.is_user_code;
                       });
  if (--inquiry.awaited == 0) close_inquiry(job, lifecycle, *running);
}

}  // namespace drover::launcher

// A user's command says nothing of where it hangs, so the supervisors look. What they see may prove
// a hang; and before mere silence ends the job, or is warned of, they are asked to look once more.

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/job/job.hpp"

namespace drover {

void Job::inquire(Stall stall, bool fatal) {
  inquiry_ = {.stall = std::move(stall),
              .fatal = fatal,
              .awaited = plan_.hosts.size(),
              .deadline = now_ + 2 * stack_patience + 1s};
  act(Send{.order = Inspect{}});
}

void Job::on_waits(size_t host, const Waits& waits) {
  attempt_->hangs.observe(host, waits, now_);
  if (!inquiry_ || !waits.asked) return;
  std::ranges::copy(waits.processes, std::back_inserter(inquiry_->stall.waits));
  if (--inquiry_->awaited == 0) close_inquiry();
}

bool Job::end_hang() {
  const std::vector<Uncaught> failures = attempt_->hangs.failures(now_);
  for (const Uncaught& failure : failures) fail(failure);
  if (!failures.empty()) return true;
  auto hang = phase_ == Phase::running ? attempt_->hangs.alarm(now_) : std::nullopt;
  if (hang) fail(*hang);
  return hang.has_value();
}

void Job::close_inquiry() {
  auto inquiry = std::exchange(inquiry_, std::nullopt);
  if (!inquiry || phase_ != Phase::running) return;
  if (inquiry->fatal) return fail(inquiry->stall);
  warn(strf(
      "no output or progress for {}, and no proof of a hang; with a duration in timeouts.stall, "
      "Drover would end the job\n{}",
      format_duration(inquiry->stall.length), join(examine(plan_, inquiry->stall).evidence, "\n")));
}

}  // namespace drover

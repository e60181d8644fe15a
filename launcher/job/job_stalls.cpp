// A user's command says nothing of where it hangs, so before a stall ends the job, or is warned of,
// the hosts are asked for their Python stacks.

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/job/job.hpp"

namespace drover {

void Job::inquire(Stall stall, bool fatal) {
  inquiry_ = {.stall = std::move(stall),
              .fatal = fatal,
              .awaited = plan_.hosts.size(),
              .deadline = now_ + stack_patience + 1s};
  act(Send{.order = DumpStacks{}});
}

void Job::note_stacks(const Stacks& stacks) {
  if (!inquiry_) return;
  inquiry_->stall.stacks.insert(inquiry_->stall.stacks.end(), stacks.dumps.begin(),
                                stacks.dumps.end());
  if (--inquiry_->awaited == 0) close_inquiry();
}

void Job::close_inquiry() {
  const auto inquiry = std::exchange(inquiry_, std::nullopt);
  if (!inquiry || phase_ != Phase::running) return;
  if (inquiry->fatal) return fail(inquiry->stall);
  warn(strf(
      "no output or progress for {}; with a duration in timeouts.stall, Drover would end the "
      "job\n{}",
      format_duration(inquiry->stall.length), join(examine(plan_, inquiry->stall).evidence, "\n")));
}

}  // namespace drover

#include "launcher/job/restarts.hpp"

#include "base/format.hpp"

namespace drover {

void Restarts::note_step(uint64_t step) {
  progressed_ |= step > furthest_;
  furthest_ = std::max(furthest_, step);
}

std::optional<std::string> Restarts::take(const Verdict& verdict) {
  // When all ranks raise one error, chance decides which is blamed.
  const bool alike = last_ && last_->cause == verdict.cause &&
                     (verdict.cause == Cause::exit ||
                      (last_->process == verdict.process && last_->host == verdict.host));
  alike_ = alike && !progressed_ ? alike_ + 1 : 1;
  progressed_ = false;
  last_ = verdict;
  if (alike_ >= most_alike) {
    return strf("{} attempts in a row failed this way with no progress, so there is no other",
                alike_);
  }
  ++used_;
  return std::nullopt;
}

}  // namespace drover

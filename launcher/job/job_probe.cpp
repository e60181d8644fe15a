// When NCCL's probe hangs, the job tries it again in fresh processes with other settings, since
// NCCL reads its environment only once.

#include <algorithm>

#include "base/format.hpp"
#include "launcher/job/job.hpp"
#include "launcher/plan/gpus.hpp"

namespace drover {

bool Job::climb_ladder(const Incident& alarm) {
  const auto* absence = std::get_if<Absence>(&alarm);
  if (absence == nullptr || !is_nccl_hang(*absence)) return false;
  if (!nccl_hang_) nccl_hang_ = NcclHang{.absence = *absence};
  if (rung_ + 1 == nccl_ladder().size()) {
    nccl_hang_->tried = rung_;
    fail(*nccl_hang_);
    return true;
  }
  warn(strf("NCCL's probe all-reduce hangs; trying again with {}", describe_rung(++rung_)));
  phase_ = Phase::regrouping;
  regrouped_.clear();
  act(Send{.order = Stop{.now = true}});
  return true;
}

void Job::regroup(size_t host) {
  regrouped_.insert(host);
  if (regrouped_.size() < plan_.hosts.size()) return;
  begin_attempt({});
  start_processes();
}

bool Job::accept_probe() {
  if (!nccl_hang_) return true;
  if (plan_.config.nccl_fallback) {
    warn(strf("NCCL works with {}, so the job carries on with that; it may be slower",
              describe_rung(rung_)));
    return true;
  }
  nccl_hang_->tried = rung_;
  nccl_hang_->cured = true;
  fail(*nccl_hang_);
  return false;
}

}  // namespace drover

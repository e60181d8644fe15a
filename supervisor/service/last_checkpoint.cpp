#include "supervisor/service/last_checkpoint.hpp"

#include <algorithm>

#include "protocol/runtime.hpp"

namespace drover::supervisor {
namespace {

constexpr Duration least_patience = 10s;
/// Time for the other hosts to finish too, and for a live launcher to order the stop.
constexpr Duration parting = 1s;

}  // namespace

void LastCheckpoint::observe(Instant now) {
  const Gang::Work work = gang_.unsaved_work();
  if (work.beats == beats_) return;
  if (beats_ > 0) longest_gap_ = std::max(longest_gap_, now - moved_);
  beats_ = work.beats;
  moved_ = now;
}

void LastCheckpoint::begin(Timeout patience, std::function<void()> over) {
  over_ = std::move(over);
  patience_ = std::max<Clock::duration>(
      {patience.value_or(protocol::last_checkpoint_limit), least_patience, 3 * longest_gap_});
  deadline_ = Clock::now() + protocol::last_checkpoint_limit;
  gang_.relay({.body = encode(protocol::Instruction(protocol::Save{.stop = true}))});
  look();
}

void LastCheckpoint::look() {
  const Instant now = Clock::now();
  observe(now);
  const Gang::Work work = gang_.unsaved_work();
  if (!work.any) return next_look_.set(parting, over_);
  // During a checkpoint, this host cannot see the progress of the hosts that it waits for.
  if (now >= deadline_ || (!work.being_saved && now - moved_ >= patience_)) return over_();
  next_look_.set(50ms, [this] { look(); });
}

}  // namespace drover::supervisor

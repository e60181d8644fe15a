#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace drover::protocol {

/// What a thread of the runtime is doing. Where it names a `peer`, the comment says which.
enum class Activity : uint32_t {
  unknown,
  starting,
  at_gate,
  loading,
  serving,
  sampling,
  computing,
  evaluating,
  saving,
  checkpointing,
  restoring,

  finished,
  awaiting_batch,   ///< From the trainer's sampler number `peer`.
  awaiting_turn,    ///< Behind the same trainer's sampler number `peer`.
  awaiting_listed,  ///< As those two, in a stream of listed seeds, whose batches are not steps.
  awaiting_room,    ///< In the ring, which its trainer empties.
  awaiting_server,  ///< Server number `peer`.
  awaiting_probe,   ///< From the trainer of rank `peer`.
  awaiting_piece,   ///< Of a checkpoint, on its way to or from the trainer of rank `peer`.
  // The collectives, in which a trainer waits for all the others.
  joining_group,
  reducing_probe,
  reducing_nccl_probe,
  reducing_gradients,
  reducing_embeddings,
  reducing_checkpoint,
  reducing_evaluation,
  exchanging_progress,

};

/// As `status` shows it: "gradient all-reduce".
std::string_view name(Activity activity);

constexpr bool is_collective(Activity activity) {
  return activity >= Activity::joining_group;
}

struct alignas(8) Doing {
  Activity activity = Activity::unknown;
  int32_t peer = 0;
};

/// Memory that a runtime process writes and its supervisor reads. An update costs the process one
/// atomic write, and stays readable when the process hangs or dies.
struct ProgressPage {
  std::atomic<uint64_t> beats;        ///< Rises whenever work gets done.
  std::atomic<uint64_t> step;         ///< Steps finished, or a sampler's last batch, from 1.
  std::atomic<uint64_t> collectives;  ///< How many the trainer has entered.
  std::atomic<uint64_t> collective_microseconds;  ///< How long it has spent in them.
  std::atomic<bool> asked_to_stop;                ///< By a SIGTERM that was not its supervisor's.
  std::atomic<bool> unsaved;                      ///< A trainer has work that Save would keep.
  std::atomic<Doing> main;
  std::atomic<Doing> sampling;  ///< A trainer's own sampling thread, if it has one.
};
static_assert(std::atomic<Doing>::is_always_lock_free);

/// One thread's handle for writing to the progress page.
class Progress {
 public:
  Progress(ProgressPage& page, std::atomic<Doing>& lane) : page_(&page), lane_(&lane) {}

  void beat() const { page_->beats.fetch_add(1, std::memory_order_relaxed); }
  /// Returns what the thread was doing before.
  Doing set(Doing doing) const { return lane_->exchange(doing, std::memory_order_relaxed); }
  ProgressPage& page() const { return *page_; }

 private:
  ProgressPage* page_;
  std::atomic<Doing>* lane_;
};

/// Shows a wait on the progress page for as long as this object lives.
class Waiting {
 public:
  Waiting(Progress progress, Activity activity, int peer = 0)
      : progress_(progress), before_(progress.set({.activity = activity, .peer = peer})) {}
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() { progress_.set(before_); }

 private:
  Progress progress_;
  Doing before_;
};

}  // namespace drover::protocol

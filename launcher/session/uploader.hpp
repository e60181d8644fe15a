#pragma once

#include "launcher/job/events.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// Sends hosts what they lack of a graph, a model, the runtime and the workspace.
class Uploader {
 public:
  /// `spec` must outlive it. `notice` gets what the user should know.
  Uploader(Loop& loop, const JobSpec& spec, std::function<void(std::string)> notice)
      : loop_(loop), spec_(spec), notice_(std::move(notice)) {}

  /// Returns what went wrong, if anything.
  Task<std::optional<Obstacle>> deliver(Remote& remote, Copy what);
  /// Ends every upload after its current piece. What has arrived is kept for the next launch.
  void cancel_uploads();
  /// Allows uploads again for the next attempt. Call once every upload has ended.
  void reopen() { cancelled_ = false; }
  /// "1.2 GiB of 8.0 GiB", while any upload goes on.
  std::optional<std::string> progress() const;

 private:
  class Session;
  /// Work on another thread, so that a slow disk does not hold up the loop.
  struct Background {
    bool done = false;
    std::exception_ptr error;
  };
  /// Uploads share the launch machine's network link, and data in flight delays its heartbeats.
  static constexpr int most_at_once = 4;

  /// `work` must own all that it uses.
  std::shared_ptr<Background> begin(std::function<void()> work);
  /// False if the uploads are cancelled first, or the time is up. Throws what the work threw.
  Task<bool> await(std::shared_ptr<Background> work, Timeout patience);
  /// Where this machine has the file.
  fs::path source_of(const protocol::Staging& staging, const protocol::ArtifactFile& file) const;
  Task<std::optional<HostError>> send(Remote& remote, protocol::Staging staging, bool dry_run);
  /// The first call takes the snapshot, and the rest get the same. Null if cancelled.
  Task<std::shared_ptr<const Snapshot>> snapshot();
  Task<std::optional<HostError>> send_snapshot(Remote& remote, Copy what);

  Loop& loop_;
  const JobSpec& spec_;
  std::function<void(std::string)> notice_;
  std::shared_ptr<Signal> changed_ = std::make_shared<Signal>(loop_);
  std::shared_ptr<Snapshot> snapshot_;
  std::shared_ptr<Background> taking_snapshot_;
  bool cancelled_ = false;
  int under_way_ = 0;
  uint64_t sent_ = 0;
  uint64_t total_ = 0;
};

}  // namespace drover::launcher

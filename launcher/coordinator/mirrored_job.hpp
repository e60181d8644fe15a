#pragma once

#include "launcher/coordinator/job_handle.hpp"

namespace drover::launcher {

/// A job whose record is on a coordinator. Its files only grow there, so the mirror here asks for
/// what lies beyond its own, and a broken link can neither lose nor repeat a line.
class MirroredJob final : public JobHandle {
 public:
  MirroredJob(RecordPaths paths, std::shared_ptr<Coordinator> coordinator, Timeout reconnect)
      : JobHandle(std::move(paths)), coordinator_(std::move(coordinator)), reconnect_(reconnect) {}

  const Status& refresh(Detail detail) override { return update(detail, Extent::whole); }
  const Status& follow(Detail detail) override;
  bool request_stop(bool now) override;
  std::vector<std::string> sweep(bool now) override;
  std::vector<std::string> fetch(bool again) override;

 private:
  enum class Extent {
    some,  ///< No more than keeps a screen lively.
    whole,
    again,  ///< Even if the launcher is done, since a sweep or a fetch has added to the record.
  };

  const Status& update(Detail detail, Extent extent);
  Contact poll(Detail detail, Extent extent, const Created& job, Contact contact);
  /// Says that the link is down, pauses, and throws once that has lasted too long.
  void bear_outage(const std::string& failure, bool transient);
  void end_outage();
  protocol::FileSizes read_fetched() const;
  void download_results(const Created& job, bool again);
  /// Ends the job on those of its hosts that this machine can reach by itself, and takes their
  /// outputs.
  std::vector<std::string> sweep_directly(const Status& status, bool now);

  std::shared_ptr<Coordinator> coordinator_;
  Timeout reconnect_;
  std::optional<Instant> outage_;
  bool transient_ = true;  ///< Of the last failure.
  bool has_more_ = true;
  bool is_following_ = false;
  bool plots_ = true;
  uint64_t draft_bytes_ = 0;
};

}  // namespace drover::launcher

#pragma once

#include "base/async.hpp"
#include "launcher/display/async_writer.hpp"
#include "launcher/job/events.hpp"
#include "launcher/record/writer.hpp"

namespace drover::launcher {

/// Keeps a job's record from a thread of its own, since it may be on a slow shared file system.
class Recorder {
 public:
  /// Creates the record, and writes the metrics for TensorBoard too. `deliver` is called on the
  /// loop with disk failures and requests to kill the job.
  Recorder(Loop& loop, Created created, const Planned& planned, const std::string& first_entry,
           std::function<void(const Event&)> deliver, std::function<void()> relieved);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  const Status& status() const { return status_; }
  const RecordPaths& paths() const;

  void append(const Fact& fact);
  void log(const std::string& process, const std::string& text, Screen screen);
  /// Replaces the snapshot and looks for a kill request, unless the previous refresh is pending.
  void refresh(Live live);
  bool congested() const { return async_writer_.congested(); }
  /// Waits until all is written. False if the disk does not answer.
  bool flush(Duration patience = 30s) const;
  /// Records the end, and waits for it. Returns what went wrong, if anything.
  std::optional<std::string> finish(const Ended& ended, Live live);

 private:
  struct Shared;
  void post(size_t bytes, std::function<void(Shared&)> write);

  Status status_;
  std::shared_ptr<Shared> shared_;
  AsyncWriter async_writer_;
};

}  // namespace drover::launcher

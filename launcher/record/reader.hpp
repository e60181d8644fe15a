#pragma once

// Reading job records: one directory a job, under the state directory.

#include <functional>

#include "base/files.hpp"
#include "launcher/record/status.hpp"

namespace drover::launcher {

/// The files of one job's record.
struct RecordPaths {
  fs::path directory;

  fs::path events() const { return directory / "events.jsonl"; }
  fs::path live() const { return directory / "live.json"; }
  /// The launcher holds a lock on this file for as long as it lives.
  fs::path lock() const { return directory / "lock"; }
  /// `drover kill` writes here, which also works from another machine.
  fs::path kill_request() const { return directory / "kill"; }
  /// Lists what the screen has shown, in lines of "STREAM OFFSET BYTES PROCESS" that point into the
  /// logs. STREAM is a Screen.
  fs::path screen() const { return directory / "screen"; }
  /// On a coordinator: the results, until the launch machine fetches them.
  fs::path results() const { return directory / "results"; }
  // These are only in a mirror of a coordinator's record.
  fs::path coordinated() const { return directory / "coordinator.json"; }
  fs::path contact() const { return directory / "contact.json"; }
  fs::path fetched() const {
    return directory / "fetched";
  }  ///< Lists the results that have arrived.
  fs::path log(const std::string& process) const { return directory / "logs" / (process + ".log"); }
};

/// Where a piece of a log is shown. A line of progress goes to stderr, cut to the terminal's width.
enum class Screen : char { none = '-', out = '1', error = '2', progress = 'p' };

/// The name of the log with the launcher's own messages.
inline constexpr const char* launcher_log = "launcher";
/// Without a lock to go by, a launcher that has written nothing for this long counts as dead.
inline constexpr Duration heartbeat_patience = 30s;

fs::path jobs_directory();
/// The file that caches the hashes of the runtime's libraries. Creates the state directory.
fs::path hash_memo();
std::string boot_id();

/// Every job that has a record, the oldest first.
std::vector<RecordPaths> list_jobs();
/// `job` is an id, a unique prefix, or "last".
RecordPaths find_job(const std::string& job);

/// The directory on this machine that the job's launcher writes its results to.
fs::path results_here(const RecordPaths& paths, const Created& job);

/// Where a log's last `count` lines begin.
off_t start_of_last_lines(int file, size_t count);

/// Follows a record as it grows.
class RecordReader {
 public:
  /// `listener` gets each entry as it is read.
  explicit RecordReader(RecordPaths paths, std::function<void(const Entry&)> listener = {})
      : paths_(std::move(paths)), listener_(std::move(listener)) {}
  /// Throws if the record is damaged.
  const Status& refresh();
  /// Whether the launcher still holds its lock, as it does for a moment after the job's end. A
  /// mirror's lock is held while the job is being handed to its coordinator.
  bool launcher_holds_lock() const;
  /// The size of the whole lines that have been read.
  uint64_t bytes_read() const { return offset_; }

 private:
  bool launcher_alive() const;
  void read_events();

  RecordPaths paths_;
  std::function<void(const Entry&)> listener_;
  Status status_;
  off_t offset_ = 0;
  size_t line_number_ = 0;
};

}  // namespace drover::launcher

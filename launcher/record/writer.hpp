#pragma once

#include "launcher/record/reader.hpp"

namespace drover::launcher {

/// Adds to a job's event log. A line goes in whole or not at all.
class EventLog {
 public:
  explicit EventLog(const fs::path& path);
  void append(const Entry& entry);

 private:
  std::string path_;
  Fd file_;
};

/// The launcher's side of a record. Its calls block, and throw when the disk refuses.
class RecordWriter {
 public:
  /// Fills the launcher's identity into `created`. On a coordinator, `first_entry` is the line that
  /// the launch machine's mirror begins with.
  RecordWriter(Created& created, const Planned& planned, WallTime time,
               const std::string& first_entry = "");

  const RecordPaths& paths() const { return paths_; }
  /// On a full disk it draws on a reserve, and throws only after the entry is in.
  void append(const Entry& entry);
  void log(const std::string& process, std::string_view lines, Screen screen = Screen::none);
  void replace(const Live& live);
  /// Frees the reserved disk space, and appends the job's last entry.
  void finish(const Entry& entry);

 private:
  RecordPaths paths_;
  Fd lock_;
  Fd screen_;
  std::optional<EventLog> events_;
  std::map<std::string, Fd> logs_;
};

/// Letters, digits and "._-" of a job's name, fit for paths and shells, and a random suffix.
std::string make_job_id(std::string_view name);
/// Such an id that neither a record nor any results in `output` have.
std::string unused_job_id(std::string_view name, const fs::path& output);

/// Asks the job's launcher to stop it, as `drover kill` does.
void request_stop(const RecordPaths& paths, bool now);

/// Creates the launch machine's mirror of a record that a coordinator is to keep. Returns its lock.
Fd begin_mirror(const Created& created, const Coordinated& coordinated);

}  // namespace drover::launcher

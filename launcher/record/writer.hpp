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
  /// Gives the job its id, and fills the id and the launcher's identity into `created`.
  RecordWriter(Created& created, const Planned& planned, WallTime time);

  const RecordPaths& paths() const { return paths_; }
  /// On a full disk it draws on a reserve, and throws only after the entry is in.
  void append(const Entry& entry);
  void log(const std::string& process, std::string_view lines);
  void replace(const Live& live);
  /// Frees the reserved disk space, and appends the job's last entry.
  void finish(const Entry& entry);

 private:
  RecordPaths paths_;
  Fd lock_;
  std::optional<EventLog> events_;
  std::map<std::string, Fd> logs_;
};

/// Letters, digits and "._-" of a job's name, fit for paths and shells, and a random suffix.
std::string make_job_id(std::string_view name);

}  // namespace drover::launcher

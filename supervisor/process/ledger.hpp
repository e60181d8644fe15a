#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/files.hpp"
#include "supervisor/host/segments.hpp"

namespace drover::supervisor {

/// The variable through which every process of a job inherits the ledger's tag.
inline constexpr const char* tag_variable = "DROVER_TAG";

/// What a job has on a host, kept in its directory there, so that it can be cleared away even when
/// both of the supervisor's processes are dead.
struct Ledger {
  std::string boot_id;
  /// A random tag that identifies processes started after the last save().
  std::string tag;
  std::map<pid_t, uint64_t> processes;  ///< Their start times, since pids are reused.
  pid_t worker = 0;                     ///< The worker's pid, which is among `processes`.
  std::set<Segment> segments;

  void save(const fs::path& directory) const;
  static std::optional<Ledger> load(const fs::path& directory);
};

/// Removes the job's segments and its directory, once its processes are gone. With a tag, it spares
/// a directory that another supervisor has taken over. False if something could not be removed; the
/// ledger then stays, for a later sweep.
bool clear_directory(const fs::path& directory, std::string_view tag = {});

/// Clears the directory of a supervisor that was killed as it started. A directory that is in use,
/// or another machine's, stays.
void clear_if_abandoned(const fs::path& directory);

/// Sends the job's supervisor the signal, which may be 0, and returns whether it is gone in time.
/// Calls `waiting` once a second meanwhile. SIGTERM lets the trainers save their work.
bool await_supervisor(const fs::path& directory, Duration patience, int signal,
                      const std::function<void()>& waiting);

/// Kills the job's transfers, the ledger's processes and their descendants, and then clears the
/// directory. Returns the pids that would not die.
std::vector<pid_t> sweep(const fs::path& directory);

}  // namespace drover::supervisor

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "supervisor/host/memory_history.hpp"
#include "supervisor/process/child.hpp"
#include "supervisor/process/process_table.hpp"
#include "supervisor/process/tree.hpp"

namespace drover::supervisor {

/// The planned processes of one attempt on this host: it starts them, measures each together with
/// its descendants, and reports how they end.
class Gang {
 public:
  /// What the runtime's trainers would lose if they were ended now.
  struct Work {
    bool any = false;
    bool being_saved = false;
    uint64_t beats = 0;  ///< Of all the host's processes, while there is unsaved work.
  };

  Gang(Loop& loop, ProcessTable& process_table, MemoryHistory& memory_history, Uplink& uplink);

  /// `base` has the job's environment and working directory.
  void start(const protocol::Start& order, const Spawn& base, const fs::path& job_directory);
  void relay(const protocol::Relay& message);
  protocol::Forwarded forward(const protocol::Forward& order);
  Work unsaved_work() const;

  protocol::Heartbeat heartbeat(Instant now);
  void reaped(std::span<const Reaped> processes, Instant now);

  /// Call before the first signal is sent: notes which processes were already dying, and what each
  /// had written. Returns the descendants that have outlived their planned process.
  std::vector<protocol::Descendant> before_stop(Instant now);
  void before_kill() { killed_ = true; }
  /// Passes on the last output, once the tree is gone.
  void close();

 private:
  struct Entry {
    /// An adopted process writes to its parent's pipes, and so shares its parent's Child.
    std::shared_ptr<Child> child;
    pid_t pid = 0;
    std::optional<size_t> parent;  ///< Set if the process is adopted.
    bool running = true;
    std::optional<Cgroup> cgroup;
    protocol::ProcessSnapshot last;
    std::vector<int> servers;
    Instant sampled;
    double cpu_seconds = 0;
    uint64_t io_bytes = 0;
    uint64_t output_count = 0;
    uint64_t inferred_beats = 0;
    uint64_t shared_memory = 0;  ///< The part of its resident memory that is counted for others.
    History memory{60s};
    std::deque<std::pair<Instant, protocol::Descendant>> ended;
    std::optional<std::string> lines_before_stop;  ///< Set if it was healthy when told to stop.
  };

  void enter(size_t process, std::shared_ptr<Child> child, pid_t pid);
  void adopt_newcomers();
  void notice_orphans(Instant now);
  void find_connections(Instant now);
  void read_process_table(Instant now);
  void note_ended(const TreeProcess& tree_process, Instant now);
  void measure(size_t process, Entry& entry, Instant now);
  void report_exit(size_t process, Entry& entry, const Reaped& end, Instant now);
  protocol::Circumstances circumstances(const Entry& entry, Instant now);

  Loop& loop_;
  ProcessTable& process_table_;
  MemoryHistory& memory_history_;
  Uplink& uplink_;
  ProcFs proc_;
  std::map<size_t, Entry> entries_;
  std::map<size_t, protocol::Adoption> awaited_;
  std::vector<protocol::Endpoint> servers_;
  Instant next_socket_reading_;
  bool stopping_ = false;
  bool killed_ = false;
  std::set<pid_t> dying_before_stop_;
};

}  // namespace drover::supervisor

#pragma once

#include "supervisor/host/socket_diag.hpp"
#include "supervisor/process/process_table.hpp"
#include "supervisor/service/helper_commands.hpp"
#include "supervisor/waits/classify.hpp"

namespace drover::supervisor {

/// Reports where the processes of a user's command wait. While data moves between them it reads
/// only the sockets' counters, so a busy job's threads and stacks are left alone.
class Inspector {
 public:
  Inspector(Loop& loop, const ProcessTable& process_table, const HelperCommands& helpers,
            std::function<void(const protocol::Waits&)> report);

  /// Call for each attempt, before its processes are started.
  void begin(std::set<std::string> job_addresses, const fs::path& job_directory);
  void add_hook(Environment& environment) const {
    if (hook_) hook_->add_to(environment);
  }
  void end() { watching_ = false; }
  /// Makes the next report come now, with every field filled in.
  void answer();

 private:
  /// One look at the tree.
  struct View {
    std::map<uint64_t, TcpConnection> connections;  ///< The tree's own, by inode.
    std::map<pid_t, std::vector<uint64_t>> sockets;
    std::set<std::string> inner_sockets;  ///< Unix sockets with both ends in the tree.
    std::vector<std::string> own_pipes;   ///< The supervisor's own pipes.
    std::map<pid_t, std::map<pid_t, ThreadState>> threads;
    std::map<pid_t, PythonStacks> pythons;
    Instant time;
  };

  Task<> keep_watch();
  Task<> inspect();
  void read_traffic(View& view, protocol::Waits& waits);
  std::vector<protocol::Stranger> find_strangers(const View& view) const;
  /// Returns the pids of the Python processes.
  std::set<pid_t> read_threads(View& view) const;
  protocol::ProcessWait examine(const View& view, pid_t pid);
  bool is_active(const View& view, pid_t pid, pid_t tid) const;
  protocol::Wait follow_descriptors(const View& view, const ThreadState& thread,
                                    protocol::ProcessWait& process) const;

  Loop& loop_;
  const ProcessTable& process_table_;
  const HelperCommands& helpers_;
  std::function<void(const protocol::Waits&)> report_;
  ProcFs proc_;
  std::optional<PythonHook> hook_;
  std::set<std::string> job_addresses_;
  Signal due_;
  bool started_ = false;
  bool watching_ = false;
  bool asked_ = false;
  std::map<uint64_t, uint64_t> bytes_;  ///< Of each connection within the job, at the last look.
  View last_;                           ///< The last view that included threads.
};

}  // namespace drover::supervisor

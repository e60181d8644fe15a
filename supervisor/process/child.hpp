#pragma once

#include <array>
#include <functional>

#include "base/async.hpp"
#include "base/files.hpp"
#include "base/mapping.hpp"
#include "protocol/control.hpp"
#include "supervisor/process/handover.hpp"
#include "supervisor/process/lines.hpp"
#include "supervisor/process/progress_reports.hpp"

namespace drover::supervisor {

/// Where children's reports go, and how much output may still be sent.
struct Uplink {
  std::function<void(const protocol::Report&)> send;
  Signal credited;
  int64_t window = protocol::output_window;
};

/// The supervisor's ends of one planned process: its output, its messages and its progress.
class Child {
 public:
  /// `request` has the environment and the directory; `buffers` are the memfds that it inherits.
  /// Throws if the program cannot be started.
  Child(Loop& loop, const protocol::ProcessSpec& spec, Spawn request, std::span<const int> buffers,
        const fs::path& job_directory, Uplink& uplink);

  pid_t pid() const { return pid_; }
  void relay(std::string_view message);

  /// Passes on all that the process has written so far, whatever the window.
  void drain();
  /// Like drain(), and also passes on unfinished lines. Call once the process has ended.
  void flush();
  /// Like flush(), and also releases the process's pipes and progress page.
  void close();
  /// The process's last lines on stderr; on stdout if stderr is empty, or has long been quiet.
  std::string last_lines() const;

  /// Whether the process reports its own progress. Until it does, its output and I/O stand in.
  bool reports_progress() const;
  uint64_t output_count() const { return output_count_; }
  /// Passes on the metrics that are due; with `last`, all that are held.
  void send_metrics(bool last);
  /// Fills in what the process reports about itself.
  void describe(protocol::ProcessSnapshot& snapshot) const;
  /// Null for a user's command that has no graph.
  const protocol::ProgressPage* page() const {
    return reinterpret_cast<const protocol::ProgressPage*>(page_.bytes().data());
  }

 private:
  /// Something that the process writes and the supervisor reads.
  struct Channel {
    Descriptor fd;
    std::function<void(std::string_view)> consume;
    bool is_output = false;
  };
  struct OutputStream {
    LineCutter cutter;
    Tail tail;
    Instant written;
  };

  Task<> pump(Channel& source);
  void forward(bool is_stderr, std::string lines);
  void relay_up(std::string_view bytes);

  size_t process_;
  Uplink& uplink_;
  pid_t pid_ = 0;
  std::vector<std::unique_ptr<Channel>> sources_;
  std::array<OutputStream, 2> streams_;  ///< stdout and stderr.
  uint64_t output_count_ = 0;

  // Only for a program of the runtime.
  Mapping page_;
  protocol::FrameReader frames_;
  Outbox to_process_;
  std::optional<Handover> handover_;

  ProgressReports progress_;  ///< A user's command writes them to a named pipe.
};

}  // namespace drover::supervisor

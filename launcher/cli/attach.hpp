#pragma once

#include "launcher/coordinator/job_handle.hpp"

namespace drover::launcher {

enum class Attachment {
  as_viewer,      ///< Ctrl-C detaches.
  as_launcher,    ///< Ctrl-C stops the job.
  until_running,  ///< The same, and it prints the job's id and detaches once the barrier opens.
};

/// Shows the job's screen until it ends, and fetches its results. Returns the exit code.
int attach(JobHandle& job, Attachment how);

/// For a job that is over: fetches what its coordinator has, and says how it ended.
int show_ending(JobHandle& job);

}  // namespace drover::launcher

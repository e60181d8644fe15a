#pragma once

// The user's code says nothing of where it hangs, so the supervisors look. What they see may prove
// a hang. Before mere silence ends the job, or is warned of, they are asked to look once more.

#include "launcher/job/lifecycle.hpp"

namespace drover::launcher {

/// At a tick of Gathering or Running: ends the attempt if it hangs, and warns if it may.
void check_progress(JobContext& job, Lifecycle& lifecycle);
/// Takes a host's report of where its processes wait.
void note_waits(JobContext& job, Lifecycle& lifecycle, size_t host, const protocol::Waits& waits);

}  // namespace drover::launcher

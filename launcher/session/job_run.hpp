#pragma once

#include "launcher/plan/plan.hpp"
#include "launcher/record/claim.hpp"
#include "launcher/record/facts.hpp"
#include "launcher/session/detach.hpp"

namespace drover::launcher {

/// The first entry of the job's record.
Created describe_job(const JobSpec& spec, const std::string& job);

/// Throws unless a prediction's --out is free, and keeps other launchers away from it.
std::unique_ptr<Claim> claim_output(const JobSpec& spec);
/// The same for the checkpoints that the job takes over, if it does.
std::unique_ptr<Claim> claim_checkpoints(const JobSpec& spec);

/// Runs a job from this machine, with its record and its screen, and returns the exit code.
/// `history` has the epochs of the job that it resumes. A pending `detachment` is let go when the
/// barrier opens, or on a coordinator as soon as the record exists.
int run_job(JobSpec spec, const std::string& job, const std::vector<EpochDone>& history,
            Detachment& detachment);

}  // namespace drover::launcher

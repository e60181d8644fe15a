#pragma once

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// The host's number of GPUs: CUDA's count if they were surveyed, or else that of device files.
int gpus_of(const protocol::Prepared& prepared);
/// Why the host cannot give each of its trainers a GPU that works, in a job that trains on GPUs.
std::optional<protocol::Problem> check_gpus(const Plan& plan, size_t host,
                                            const protocol::Prepared& prepared);
/// The index of a rank's GPU within CUDA_VISIBLE_DEVICES.
int gpu_of_rank(const Plan& plan, size_t host, int rank);

}  // namespace drover::launcher

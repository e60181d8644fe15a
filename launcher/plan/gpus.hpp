#pragma once

#include "launcher/plan/plan.hpp"

namespace drover {

/// As CUDA counts them, if it was asked, and otherwise by their device files.
int gpus_of(const Prepared& prepared);
/// Why the host cannot give each of its trainers a GPU that works, in a job that trains on GPUs.
std::optional<Problem> check_gpus(const Plan& plan, size_t host, const Prepared& prepared);
/// Within CUDA_VISIBLE_DEVICES.
int gpu_of_rank(const Plan& plan, size_t host, int rank);

/// The settings that NCCL is probed with, one gang after another, when its all-reduce hangs. The
/// first is the user's own.
const std::vector<std::vector<std::string>>& nccl_ladder();
/// "NCCL_IB_DISABLE=1".
std::string describe_rung(size_t rung);

}  // namespace drover

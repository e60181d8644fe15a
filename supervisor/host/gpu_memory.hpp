#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace drover::supervisor {

/// The nvidia-smi command for each process's GPU memory. A static program cannot load the driver's
/// library.
std::vector<std::string> gpu_memory_query();
/// Bytes by pid, over all GPUs.
std::map<pid_t, uint64_t> parse_gpu_memory(std::string_view output);

/// The command for the memory in use on each GPU, by any process.
std::vector<std::string> gpu_use_query();
/// Bytes for each GPU that CUDA shows, in its order. `visible` is CUDA_VISIBLE_DEVICES.
std::vector<uint64_t> parse_gpu_use(std::string_view output,
                                    std::optional<std::string_view> visible);

}  // namespace drover::supervisor

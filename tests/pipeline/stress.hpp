#pragma once

#include <functional>

#include "dist-runtime/data/batch/device.hpp"

namespace drover::testing {

/// Sends batches of changing sizes through a small ring and the device's pipeline, and returns how
/// many were not intact when the compute stream read them. `dawdle` may queue other work on that
/// stream ahead of each read.
int count_corrupt_batches(data::Device& device, int batches,
                          const std::function<void(int)>& dawdle = {});

/// One of the pipeline's three waits.
enum class Wait { compute_for_copy, copy_for_compute, ring_for_copy };

/// The same device, on which that wait returns at once, as if the pipeline did not have it.
std::unique_ptr<data::Device> without(Wait wait, data::Device& device);

}  // namespace drover::testing

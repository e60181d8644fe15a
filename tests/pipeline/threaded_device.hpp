#pragma once

#include "dist-runtime/data/batch/device.hpp"

namespace drover::testing {

/// A device whose streams are threads, which hold each piece of work back by a seeded random time.
/// It throws at a thread that uses it without having selected it; the calling one has.
std::unique_ptr<data::Device> make_threaded_device(uint64_t seed);

}  // namespace drover::testing

#pragma once

#include <string_view>

namespace drover::protocol {

/// The version, and a hash of the protocol's sources. Builds with the same release can work
/// together.
std::string_view release();

}  // namespace drover::protocol

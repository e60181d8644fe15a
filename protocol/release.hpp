#pragma once

#include <string_view>

namespace drover {

/// The version, and a hash of the sources of what programs say to each other. Builds that have the
/// same can work together.
std::string_view release();

}  // namespace drover

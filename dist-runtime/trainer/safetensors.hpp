#pragma once

#include <map>
#include <span>
#include <string>

#include "dist-runtime/models/learner.hpp"

namespace drover {

/// The bytes of a .safetensors file.
std::string to_safetensors(std::span<const NamedArray> arrays,
                           const std::map<std::string, std::string>& metadata);

/// A hash of the arrays' names and exact values.
std::string weights_digest(std::span<const NamedArray> arrays);

}  // namespace drover

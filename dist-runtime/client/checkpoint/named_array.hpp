#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace drover::client {

/// A tensor, for code that does not link LibTorch.
struct NamedArray {
  std::string name;
  std::vector<int64_t> shape;
  std::vector<float> values;
};

}  // namespace drover::client

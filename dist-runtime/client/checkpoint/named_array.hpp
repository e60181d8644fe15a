#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace drover {

/// A tensor, for those that do not link LibTorch.
struct NamedArray {
  std::string name;
  std::vector<int64_t> shape;
  std::vector<float> values;
};

}  // namespace drover

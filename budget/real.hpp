#pragma once

#include <cstdint>

namespace drover::budget {

/// Estimates are in floating point, where products of counts cannot overflow.
inline double real(uint64_t count) {
  return static_cast<double>(count);
}

}  // namespace drover::budget

#pragma once

// The two kinds of float that take 16 bits.

#include <bit>
#include <cstdint>

#include "base/element_type.hpp"

namespace drover {

/// Rounds to the nearest f16 or bf16, and to even on a tie. `value` is not a NaN.
inline uint16_t to_half(float value, ElementType type) {
  if (type == ElementType::f16) return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float from_half(uint16_t bits, ElementType type) {
  if (type == ElementType::f16) return static_cast<float>(std::bit_cast<_Float16>(bits));
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

}  // namespace drover

#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace drover {

/// The type of an array's elements. Graphs store these names.
enum class ElementType { u8, u16, u32, u64, i32, i64, f16, bf16, f32, f64, i8, i16, boolean };

std::string_view name(ElementType type);

/// Whether nodes' features can be stored as this.
constexpr bool is_feature_type(ElementType type) {
  return type == ElementType::f32 || type == ElementType::f16 || type == ElementType::bf16;
}

constexpr size_t element_size(ElementType type) {
  constexpr std::array<size_t, 13> sizes{1, 2, 4, 8, 4, 8, 2, 2, 4, 8, 1, 2, 1};
  return sizes.at(static_cast<size_t>(type));
}

}  // namespace drover

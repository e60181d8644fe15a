#pragma once

#include <magic_enum/magic_enum.hpp>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

/// The enumerator's own name with dashes for underscores, as in "out-of-memory". Empty for a value
/// that has no enumerator.
template <class Enum>
std::string_view dashed_name(Enum value) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const std::string_view name : magic_enum::enum_names<Enum>())
      std::ranges::replace(all.emplace_back(name), '_', '-');
    return all;
  }();
  const auto index = magic_enum::enum_index(value);
  return index ? std::string_view(names[*index]) : std::string_view();
}

/// The enumerator whose name() is `text`.
template <class Enum>
std::optional<Enum> enum_named(std::string_view text) {
  for (const Enum value : magic_enum::enum_values<Enum>()) {
    if (name(value) == text) return value;
  }
  return std::nullopt;
}

}  // namespace drover

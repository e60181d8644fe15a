#pragma once

#include <format>
#include <string>
#include <string_view>

namespace drover {

std::string vstrf(std::string_view pattern, std::format_args arguments);

/// std::format, with the formatting machinery compiled once and not in every file that calls it.
template <class... Args>
std::string strf(std::format_string<const Args&...> pattern, const Args&... arguments) {
  return vstrf(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace drover

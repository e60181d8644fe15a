#include "base/format.hpp"

namespace drover {

std::string vstrf(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

}  // namespace drover

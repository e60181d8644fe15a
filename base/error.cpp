#include "base/error.hpp"

#include <cctype>
#include <system_error>

namespace drover {

Error Error::within(std::string_view context) const {
  return Error(strf("{}: {}", context, what()), code_);
}

Error system_failure(int code, std::string_view what) {
  std::string reason = std::generic_category().message(code);
  reason[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(reason[0])));
  return Error(strf("{}: {}", what, reason), code);
}

}  // namespace drover

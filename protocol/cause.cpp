#include "protocol/cause.hpp"

#include "base/enums.hpp"

namespace drover::protocol {

std::string_view name(Cause cause) {
  return dashed_name(cause);
}

}  // namespace drover::protocol

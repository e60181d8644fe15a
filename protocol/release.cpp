#include "protocol/release.hpp"

namespace drover::protocol {

std::string_view release() {
  return DROVER_RELEASE;
}

}  // namespace drover::protocol

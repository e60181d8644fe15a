#include "protocol/release.hpp"

namespace drover {

std::string_view release() {
  return DROVER_RELEASE;
}

}  // namespace drover

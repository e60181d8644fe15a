#include "base/element_type.hpp"

#include "base/enums.hpp"

namespace drover {

std::string_view name(ElementType type) {
  return dashed_name(type);
}

}  // namespace drover

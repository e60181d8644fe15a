#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace drover {

template <class Element>
struct UninitializedAllocator : std::allocator<Element> {
  template <class Other>
  struct rebind {                                 // NOLINT(readability-identifier-naming)
    using other = UninitializedAllocator<Other>;  // NOLINT(readability-identifier-naming)
  };
  template <class Other, class... Args>
  void construct(Other* at, Args&&... arguments) {
    if constexpr (sizeof...(Args) > 0) std::construct_at(at, std::forward<Args>(arguments)...);
  }
};

/// A vector of plain values whose resize() leaves new elements unset, for memory that is about to
/// be overwritten.
template <class Element>
using Buffer = std::vector<Element, UninitializedAllocator<Element>>;

}  // namespace drover

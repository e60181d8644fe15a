#pragma once

#include <thread>
#include <vector>

namespace drover {

/// Calls `body` with each number below `threads`, all at once, and 0 on the calling thread. `body`
/// must not throw.
template <class Body>
void on_threads(size_t threads, const Body& body) {
  std::vector<std::jthread> others;
  for (size_t number = 1; number < threads; ++number) others.emplace_back(std::cref(body), number);
  body(size_t{0});
}

}  // namespace drover

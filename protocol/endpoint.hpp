#pragma once

#include <cstdint>
#include <string>

namespace drover::protocol {

struct Endpoint {
  std::string address;
  uint16_t port = 0;
  auto operator<=>(const Endpoint&) const = default;
};

}  // namespace drover::protocol

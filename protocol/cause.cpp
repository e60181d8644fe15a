#include "protocol/cause.hpp"

#include <array>

namespace drover {

std::string_view name(Cause cause) {
  static constexpr std::array names{"exit",      "signal",      "out-of-memory", "shm-full",
                                    "disk-full", "stopped",     "stalled",       "rendezvous",
                                    "network",   "unreachable", "host-lost",     "supervisor-lost",
                                    "preflight", "bad-data",    "device"};
  static_assert(names.size() == static_cast<size_t>(Cause::device) + 1);
  return names.at(static_cast<size_t>(cause));
}

}  // namespace drover

#pragma once

#include "launcher/transport/transport.hpp"

namespace drover::launcher {

/// A TCP connection to the first of the name's addresses that answers. `family` is ssh's
/// AddressFamily. Throws HostError.
Task<Fd> dial(Loop& loop, std::string host, std::string port, std::string family,
              Duration patience);

}  // namespace drover::launcher

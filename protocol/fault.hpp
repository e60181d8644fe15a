#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "protocol/cause.hpp"

namespace drover::protocol {

/// A failure whose cause the runtime knows. It becomes the job's verdict, unless it only follows
/// from another process's.
class Fault : public std::runtime_error {
 public:
  Fault(Cause why, const std::string& message, std::string remedy)
      : runtime_error(message), cause(why), advice(std::move(remedy)) {}

  /// `name` is empty when the library that noticed does not say which peer it was.
  static Fault lost_peer(std::string name, const std::string& message) {
    Fault fault(Cause::network, message, "");
    fault.peer = std::move(name);
    return fault;
  }

  Cause cause;
  std::string advice;
  std::string peer;
};

}  // namespace drover::protocol

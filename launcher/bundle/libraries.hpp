#pragma once

#include <map>
#include <span>
#include <string>

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover {

/// The shared libraries that some programs bring with them, which are those that they find through
/// their own search paths. The rest, such as glibc and NVIDIA's driver, are the system's.
struct Libraries {
  /// By the name that each is loaded by: its real path.
  std::map<std::string, fs::path> files;
  /// Further names of those, as libblas.so.3 may be of liblapack.so.3. A copy under each name would
  /// be loaded twice.
  std::map<std::string, std::string> aliases;
  Platform platform;
};

Libraries find_libraries(std::span<const fs::path> programs);

}  // namespace drover

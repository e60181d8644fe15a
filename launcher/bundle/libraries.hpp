#pragma once

#include <map>
#include <span>
#include <string>

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover::launcher {

/// The shared libraries that programs find through their own search paths, and so bring with them.
/// The rest, such as glibc and NVIDIA's driver, are the system's.
struct Libraries {
  /// Each library's real path, by the name that it is loaded under.
  std::map<std::string, fs::path> files;
  /// Other names of those libraries, as libblas.so.3 may be of liblapack.so.3. A copy under each
  /// name would be loaded twice.
  std::map<std::string, std::string> aliases;
  protocol::Platform platform;
};

/// `for_any_model` adds the large ones that LibTorch opens by name, which no built-in model uses.
Libraries find_libraries(std::span<const fs::path> programs, bool for_any_model = false);

}  // namespace drover::launcher

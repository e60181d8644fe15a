#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover::launcher {

/// What a program or a shared library asks of the dynamic loader.
struct ElfNeeds {
  std::vector<std::string> libraries;
  std::string rpath;            ///< Searched for indirect dependencies too.
  std::string runpath;          ///< Searched for direct dependencies only.
  protocol::Platform platform;  ///< A library names no loader.
};

/// Anything but a 64-bit ELF file, such as a script, needs nothing. Throws if it is damaged.
ElfNeeds read_elf(const fs::path& file);

}  // namespace drover::launcher

#pragma once

#include "base/document.hpp"
#include "base/files.hpp"

namespace drover::launcher {

/// The cluster file that is being read.
struct ConfigFile {
  Value root;
  fs::path directory;
  Value absent{.held = Value::Table{}};

  /// An empty table if the file has no such section.
  const Value& section(std::string_view name) const;
  /// The place to name in an error about a key that the section lacks.
  const std::string& place_of(const Value& table) const;
  /// Makes a path absolute, from the file's directory.
  std::string resolve(std::string path) const;
  std::string path(const Value& value) const;
  /// Like path(), but a leading "~" stays, since each host has its own home.
  std::string path_on_hosts(const Value& value) const;
};

}  // namespace drover::launcher

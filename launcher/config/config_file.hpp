#pragma once

#include "base/document.hpp"
#include "base/files.hpp"

namespace drover {

/// The file that is being read.
struct ConfigFile {
  Value root;
  fs::path directory;
  Value absent{.held = Value::Table{}};

  /// An empty one if the file has none.
  const Value& section(std::string_view name) const;
  /// Where a key that is missing from the section should have been.
  const std::string& place_of(const Value& table) const;
  /// Makes a path absolute, from the file's directory.
  std::string resolve(std::string path) const;
  std::string path(const Value& value) const;
  /// The same, but a leading "~" stays, since each host has its own home.
  std::string path_on_hosts(const Value& value) const;
};

}  // namespace drover

#include "launcher/config/config_file.hpp"

#include "base/process.hpp"

namespace drover::launcher {

const Value& ConfigFile::section(std::string_view name) const {
  const Value* found = root.find(name);
  return found != nullptr ? *found : absent;
}

const std::string& ConfigFile::place_of(const Value& table) const {
  return &table == &absent || table.overridden() ? root.origin : table.origin;
}

std::string ConfigFile::resolve(std::string path) const {
  if (path == "~" || path.starts_with("~/")) {
    path.replace(0, 1, environment_variable("HOME").value_or("~"));
  }
  // Not lexically: ".." after a symbolic link leads elsewhere than it seems to.
  fs::path resolved;
  for (const fs::path& part : directory / path) {
    if (part == "..") {
      std::error_code unknown;
      resolved =
          (fs::is_symlink(resolved, unknown) ? fs::weakly_canonical(resolved, unknown) : resolved)
              .parent_path();
    } else if (part != "." && !part.empty()) {
      resolved /= part;
    }
  }
  return resolved;
}

std::string ConfigFile::path(const Value& value) const {
  if (value.text().empty()) value.refuse("is empty");
  return resolve(value.text());
}

std::string ConfigFile::path_on_hosts(const Value& value) const {
  const std::string text = value.text();
  std::string resolved = text == "~" || text.starts_with("~/") ? text : path(value);
  if (resolved.find('\n') != std::string::npos) value.refuse("cannot hold a line break");
  return resolved;
}

}  // namespace drover::launcher

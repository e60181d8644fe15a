#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover::launcher {

/// The patterns of one file in the format of .gitignore.
class IgnoreRules {
 public:
  explicit IgnoreRules(std::string_view text);

  /// Whether the last pattern that matches leaves the path out; none if no pattern matches. The
  /// path starts at the file's directory.
  std::optional<bool> ignores(std::string_view path, bool is_directory) const;
  /// Whether a negated pattern names something below this directory, as "!data/small.csv" does.
  bool reaches_into(std::string_view directory) const;

 private:
  struct Pattern {
    std::vector<std::string> parts;  ///< Between its slashes. "**" stands for any number of names.
    bool negated = false;
    bool directories_only = false;
  };

  std::vector<Pattern> patterns_;
};

}  // namespace drover::launcher

#include "launcher/workspace/ignore_rules.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace drover::launcher {
namespace {

bool matches(std::span<const std::string> parts, std::span<const std::string_view> names) {
  std::vector<bool> reached(names.size() + 1);  // By how many names the parts so far can take.
  reached[0] = true;
  for (const std::string& part : parts) {
    std::vector<bool> next(reached.size());
    for (size_t taken = 0; taken <= names.size(); ++taken) {
      if (part == "**") {
        next[taken] = reached[taken] || (taken > 0 && next[taken - 1]);
      } else if (taken > 0 && reached[taken - 1]) {
        next[taken] = fnmatch(part.c_str(), std::string(names[taken - 1]).c_str(), 0) == 0;
      }
    }
    reached = std::move(next);
  }
  return reached.back();
}

}  // namespace

IgnoreRules::IgnoreRules(std::string_view text) {
  for (std::string_view line : lines(text)) {
    while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
    if (line.empty() || line.starts_with('#')) continue;
    Pattern pattern{.negated = line.starts_with('!'), .directories_only = line.ends_with('/')};
    line.remove_prefix(pattern.negated ? 1 : 0);
    line.remove_suffix(pattern.directories_only ? 1 : 0);
    if (!contains(line, "/")) pattern.parts.emplace_back("**");
    for (const std::string_view part : split(line.substr(line.starts_with('/') ? 1 : 0), '/'))
      pattern.parts.emplace_back(part);
    if (pattern.parts.back() == "**") pattern.parts.emplace_back("*");  // What is inside.
    patterns_.push_back(std::move(pattern));
  }
}

std::optional<bool> IgnoreRules::ignores(std::string_view path, bool is_directory) const {
  const std::vector<std::string_view> names = split(path, '/');
  for (const Pattern& pattern : std::views::reverse(patterns_)) {
    if ((is_directory || !pattern.directories_only) && matches(pattern.parts, names))
      return !pattern.negated;
  }
  return std::nullopt;
}

bool IgnoreRules::reaches_into(std::string_view directory) const {
  const std::vector<std::string_view> names = split(directory, '/');
  return std::ranges::any_of(patterns_, [&](const Pattern& pattern) {
    const std::span parts(pattern.parts);
    const size_t leading = std::ranges::find(parts, "**") - parts.begin();
    const size_t depth = std::min(leading, names.size());
    return pattern.negated && depth > 0 && depth < parts.size() &&
           matches(parts.first(depth), std::span(names).first(depth));
  });
}

}  // namespace drover::launcher

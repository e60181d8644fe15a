#include "catalog/settings_text.hpp"

#include <algorithm>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "catalog/settings.hpp"

namespace drover::catalog {

namespace {

std::string default_of(const Setting& setting) {
  if (!setting.default_text.empty()) return std::string(setting.default_text);
  const std::string text = setting.field.text({});
  return setting.field.choices.empty() ? text : toml_string(text);
}

/// `"gcn", "gat" or "rgcn"`: the words that the key takes besides its default, each within `marks`.
std::string other_choices(const Setting& setting, std::string_view marks) {
  std::vector<std::string> others;
  for (const std::string& word : setting.field.choices) {
    if (!contains(default_of(setting), toml_string(word)))
      others.push_back(strf("{0}{1}{0}", marks, toml_string(word)));
  }
  if (others.size() < 2) return join(others, "");
  return strf("{} or {}", join(std::span(others).first(others.size() - 1), ", "), others.back());
}

/// A definition's text, in lines of at most 100 characters.
std::string definition(std::string_view text) {
  std::string all;
  std::string line = ":  ";
  for (const std::string_view word : words(text)) {
    if (line.size() + 1 + word.size() > 100) all += std::exchange(line, "   ") + "\n";
    line += strf(" {}", word);
  }
  return all + line + "\n";
}

}  // namespace

std::string settings_for_init() {
  std::string text;
  for (const Setting::Init style : {Setting::Init::shown, Setting::Init::commented}) {
    for (const Setting& setting : settings()) {
      if (setting.init != style) continue;
      const std::string line =
          strf("{}{} = {}", style == Setting::Init::shown ? "" : "# ", setting.key,
               setting.init_value.empty() ? default_of(setting) : setting.init_value);
      const std::string others = other_choices(setting, "");
      const std::string comment =
          others.empty() ? std::string(setting.init_comment) : "or " + others;
      text += comment.empty() ? line + "\n" : strf("{:<33} # {}\n", line, comment);
    }
  }
  return text;
}

std::string settings_for_manual() {
  std::string text;
  for (const Setting& setting : settings()) {
    std::string help = setting.help;
    const auto is_named = [&](const std::string& word) {
      return contains(default_of(setting) + help, toml_string(word));
    };
    if (!std::ranges::all_of(setting.field.choices, is_named))
      help += strf(" It can also be {}.", other_choices(setting, "`"));
    if (!setting.scope().empty()) help += strf(" Only for {}.", setting.scope());
    const std::string value = default_of(setting);
    text += strf("**{}** ({}, {})\n{}\n", setting.key, setting.field.type,
                 value == "-" ? "no default" : "default " + value, definition(help));
  }
  return text;
}

}  // namespace drover::catalog

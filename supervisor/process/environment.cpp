#include "supervisor/process/environment.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::supervisor {

void apply_edits(std::span<const protocol::EnvironmentEdit> edits, Environment& environment) {
  for (const auto& [name, value, how] : edits) {
    std::string& held = environment[name];
    // An empty entry in a search path means the current directory, so none is made.
    if (held.empty() || how == protocol::EnvironmentEdit::How::set) {
      held = value;
    } else if (how == protocol::EnvironmentEdit::How::prepend) {
      held = strf("{}:{}", value, held);
    } else if (how == protocol::EnvironmentEdit::How::append) {
      held = strf("{}:{}", held, value);
    }
  }
}

std::string serialize(const Environment& environment) {
  std::string text;
  for (const auto& [name, value] : environment) text += strf("{}={}{}", name, value, '\0');
  return text;
}

Environment parse_environment(std::string_view text) {
  Environment environment;
  for (const std::string_view entry : split(text, '\0')) {
    const size_t equals = entry.find('=');
    if (equals != std::string_view::npos) {
      environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }
  return environment;
}

}  // namespace drover::supervisor

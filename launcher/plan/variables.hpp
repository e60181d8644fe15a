#pragma once

#include "base/format.hpp"
#include "protocol/control.hpp"

namespace drover::launcher {

/// What a process's environment gets on top of the job's.
struct Variables {
  template <class Value>
  void set(const char* name, const Value& value) {
    edits.push_back({.name = name, .value = strf("{}", value)});
  }
  /// Sets a variable unless the user's environment already has it.
  template <class Value>
  void suggest(const char* name, const Value& value) {
    set(name, value);
    edits.back().how = protocol::EnvironmentEdit::How::fallback;
  }

  std::vector<protocol::EnvironmentEdit> edits;
};

}  // namespace drover::launcher

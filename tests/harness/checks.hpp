#pragma once

// What all test files share of Catch2.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "tests/harness/program.hpp"

namespace drover::testing {

inline auto has(const std::string& text) {
  return Catch::Matchers::ContainsSubstring(text);
}

/// Skips the test, saying what this machine lacks. In CI nothing may be skipped.
inline void need(bool present, const std::string& what) {
  if (present) return;
  if (environment_variable("CI")) FAIL("this test needs " << what);
  SKIP("this test needs " << what);
}

/// The value of an optional that must have one.
template <class Value>
Value must(const std::optional<Value>& value) {
  if (!value) throw std::logic_error("a value was expected");
  return *value;
}

}  // namespace drover::testing

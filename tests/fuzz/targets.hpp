#pragma once

#include <span>

#include "tests/harness/program.hpp"

namespace drover::testing {

/// A parser, as a fuzzer sees it. Whatever the bytes, it returns or throws Error; and a graph that
/// comes of them is sound.
struct FuzzTarget {
  std::string_view name;
  Words (*seeds)();
  void (*run)(const TemporaryDirectory& files, std::string_view bytes);
};

std::span<const FuzzTarget> file_targets();
std::span<const FuzzTarget> control_targets();
std::span<const FuzzTarget> request_targets();
/// False if the bytes were refused.
bool accepts(const FuzzTarget& target, const TemporaryDirectory& files, std::string_view bytes);

/// Runs it on its seeds, which it must take, and then on seeded mutations of them. Returns how many
/// of those it refused.
int count_refusals(const FuzzTarget& target, int trials);

}  // namespace drover::testing

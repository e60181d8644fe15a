#pragma once

#include <span>

#include "launcher/record/facts.hpp"

namespace drover::launcher {

struct Moment {
  WallTime time = 0;
  std::string text;
};

/// A job's facts in words. A run of like facts, such as each process's start, is one moment.
std::vector<Moment> timeline(std::span<const Entry> entries);

}  // namespace drover::launcher

#pragma once

namespace drover {

/// Consecutive numbers, from `begin` up to but not including `end`.
struct Range {
  int begin = 0;
  int end = 0;
  int size() const { return end - begin; }
  bool contains(int number) const { return number >= begin && number < end; }
};

}  // namespace drover

#pragma once

// A seeded graph of users who visit items, for the tests of time and of edges' labels.

#include <span>

#include "tests/harness/program.hpp"

namespace drover::testing {

struct Visit {
  int user = 0;
  int item = 0;
  int second = 0;  ///< From `first_second`. Many visits have the same.
  int label = 0;
  int weight = 1;
};

struct Visits {
  static constexpr int users = 60;
  static constexpr int items = 40;
  static constexpr int64_t first_second = 1'700'000'000;

  /// Users mostly visit the items of their own group of 4, and a visit's label is whether its user
  /// is odd. The seconds are from `begin` up to `end`.
  static std::vector<Visit> draw(int count, int begin, int end);
  /// The second at which an item comes to be, which may be after some of its visits.
  static int second_of(int item) { return item * 7 % 50; }

  /// Writes the tables, and returns their description's path. Ids are as "u7" and "i7". `keys` are
  /// more of its [[edges]], whose table has the columns time, label, weight and stamp, which is
  /// the second over 64.
  static std::string write(const TemporaryDirectory& directory, std::span<const Visit> visits,
                           const std::string& keys, bool timed_items = false);
};

}  // namespace drover::testing

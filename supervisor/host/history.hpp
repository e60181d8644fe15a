#pragma once

#include <algorithm>
#include <deque>

#include "base/units.hpp"

namespace drover::supervisor {

/// The recent readings of one number.
class History {
 public:
  struct Reading {
    Instant time;
    uint64_t value = 0;
  };

  explicit History(Duration span) : span_(span) {}

  /// Keeps one reading from before the span, so that it is known how the span began.
  void add(Instant now, uint64_t value) {
    readings_.push_back({.time = now, .value = value});
    while (readings_.size() > 2 && readings_[1].time <= now - span_) readings_.pop_front();
  }

  bool empty() const { return readings_.empty(); }
  const std::deque<Reading>& readings() const { return readings_; }
  Reading oldest() const { return readings_.front(); }
  Reading latest() const { return readings_.back(); }
  Reading highest() const { return std::ranges::max(readings_, {}, &Reading::value); }

 private:
  Duration span_;
  std::deque<Reading> readings_;
};

}  // namespace drover::supervisor

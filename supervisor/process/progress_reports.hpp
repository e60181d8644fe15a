#pragma once

#include "protocol/control.hpp"

namespace drover::supervisor {

/// What a user's command has written to DROVER_PROGRESS: "[STEP] [NAME=NUMBER]... [NOTE]".
class ProgressReports {
 public:
  void add(std::string_view bytes);

  uint64_t count() const { return count_; }
  std::optional<uint64_t> step() const { return step_; }
  const std::string& note() const { return note_; }

  /// The metrics that have come since the last call. After a name's first 2,000, only its
  /// latest is given, every few seconds or if `last` is set, so that a record stays small.
  std::vector<protocol::Measurement> take_metrics(Instant now, bool last);

 private:
  static constexpr size_t most_names = 64;

  void add_line(std::string_view line);
  /// Passes over a word that is no metric.
  void add_metric(std::string_view word);

  uint64_t count_ = 0;
  std::optional<uint64_t> step_;
  std::string note_;

  struct Seen {
    uint64_t times = 0;
    uint64_t step = 0;
    uint64_t steps_before = 0;  ///< A step that begins anew, as in each epoch, counts on from here.
  };
  std::map<std::string, Seen> seen_;
  std::vector<protocol::Measurement> pending_;
  std::map<std::string, protocol::Measurement> latest_;
  Instant thinned_;
};

}  // namespace drover::supervisor

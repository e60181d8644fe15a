#pragma once

#include "launcher/diagnosis/verdict.hpp"
#include "launcher/plan/plan.hpp"

namespace drover {

/// Judges whether a job that has failed gets another attempt.
class Restarts {
 public:
  /// So many failures of one kind, with no progress between them, will not be the last.
  static constexpr int most_alike = 3;

  explicit Restarts(int allowed) : allowed_(allowed) {}

  bool any_left() const { return used_ < allowed_; }
  int used() const { return used_; }

  /// Further than any attempt has come, or a new checkpoint, is progress.
  void note_step(uint64_t step);
  void note_progress() { progressed_ = true; }

  /// Takes one of the restarts. Returns why not, if it had better not.
  std::optional<std::string> take(const Verdict& verdict);

 private:
  int allowed_;
  int used_ = 0;
  uint64_t furthest_ = 0;
  bool progressed_ = false;
  std::optional<Verdict> last_;
  int alike_ = 0;
};

}  // namespace drover

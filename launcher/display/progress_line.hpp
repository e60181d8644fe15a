#pragma once

#include "base/terminal.hpp"
#include "launcher/record/facts.hpp"
#include "protocol/runtime.hpp"

namespace drover::launcher {

/// The job-wide line: epoch, loss, metrics, samples a second, and the time left.
class ProgressLine {
 public:
  explicit ProgressLine(const catalog::TrainSpec& train);

  // Each returns whether the line is worth keeping, in a log or above the one that is redrawn.
  bool note(const protocol::StepReport& step, Instant now);
  bool note(const EpochDone& epoch, Instant now);
  const std::string& text() const { return text_; }

 private:
  bool compose(const std::string& head, double done, double samples_per_second, Duration spacing,
               Instant now);

  bool is_command_ = false;
  int epochs_ = 0;
  std::string metric_;
  std::string train_metric_;
  std::optional<std::pair<Instant, double>>
      first_;  ///< The first report, and the epochs done by then.
  std::string valid_;
  int valid_epoch_ = 0;
  std::string costs_;
  std::string text_;
  Instant kept_;
};

/// On a terminal, drops a progress line's last clauses until it fits.
std::string fit_progress(std::string line, const Terminal& terminal);
std::string fit_progress(std::string line, size_t columns);

/// "loss 0.4321, accuracy 0.81", for the first few.
std::string describe_logged(const protocol::Logged& logged, std::string_view separator);
/// " (movie to user 0.223, user to movie 0.024)"; empty if there are no directions.
std::string describe_directions(const catalog::Metrics& directions, int decimals);

}  // namespace drover::launcher

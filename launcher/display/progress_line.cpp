#include "launcher/display/progress_line.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "catalog/tasks.hpp"

namespace drover::launcher {
namespace {

std::string describe_costs(const EpochDone& epoch) {
  const protocol::EpochCosts& costs = epoch.costs;
  const auto percent = [](auto part, auto whole) {
    return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
  };
  const double all = costs.waiting_seconds + costs.compute_seconds + costs.all_reduce_seconds;
  std::string text = strf("  (batches {:.0f}%, compute {:.0f}%, all-reduce {:.0f}%",
                          percent(costs.waiting_seconds, all), percent(costs.compute_seconds, all),
                          percent(costs.all_reduce_seconds, all));
  if (costs.remote_rows > 0) {
    text += strf("; cache hits {:.0f}%, fetched {}", percent(costs.cached_rows, costs.remote_rows),
                 format_size(costs.network_bytes));
  }
  return text + ")";
}

}  // namespace

std::string fit_progress(std::string line, size_t columns) {
  // In bytes, which no character has fewer of than columns. The last column would wrap the cursor.
  while (line.size() >= columns && contains(line, "  ")) line.erase(line.rfind("  "));
  while (!line.empty() && (line.size() >= columns || !is_utf8(line))) line.pop_back();
  return line;
}

std::string fit_progress(std::string line, const Terminal& terminal) {
  return terminal.redraws() ? fit_progress(std::move(line), terminal.columns()) : std::move(line);
}

std::string describe_logged(const protocol::Logged& logged, std::string_view separator) {
  std::vector<std::string> clauses;
  for (const auto& [name, value] : logged) {
    if (clauses.size() < 6) clauses.push_back(strf("{} {:.4g}", printable(name), value));
  }
  return join(clauses, separator);
}

std::string describe_directions(const catalog::Metrics& directions, int decimals) {
  std::vector<std::string> clauses;
  for (const auto& [name, score] : directions)
    clauses.push_back(strf("{} {}", printable(name), format_metric(score, decimals)));
  return clauses.empty() ? "" : strf(" ({})", join(clauses, ", "));
}

ProgressLine::ProgressLine(const catalog::TrainSpec& train)
    : is_command_(train.is_command),
      epochs_(train.is_command ? 0 : train.epochs),
      metric_(train.task.metric),
      train_metric_(catalog::task_kind(train.task).train_metric) {}

bool ProgressLine::note(const protocol::StepReport& step, Instant now) {
  if (is_command_) {
    // A script need not count epochs, or take its batches from a loader of Drover's.
    epochs_ = step.epochs;
    const std::string head = strf(
        "{}step {}{}  {}", epochs_ > 0 ? strf("epoch {}/{}  ", step.epoch, epochs_) : "", step.step,
        step.steps > 0 ? strf("/{}", step.steps) : "", describe_logged(step.logged, "  "));
    return compose(
        head, step.epoch - 1 + (step.steps > 0 ? static_cast<double>(step.step) / step.steps : 0),
        step.samples_per_second, 30s, now);
  }
  return compose(strf("epoch {}/{}  step {}/{}  loss {:.4f}", step.epoch, epochs_, step.step,
                      step.steps, step.loss),
                 step.epoch - 1 + static_cast<double>(step.step) / step.steps,
                 step.samples_per_second, 30s, now);
}

bool ProgressLine::note(const EpochDone& epoch, Instant now) {
  if (epoch.logged) {
    const std::string head =
        strf("epoch {}{}  {}", epoch.epoch, epochs_ > 0 ? strf("/{}", epochs_) : "",
             describe_logged(*epoch.logged, "  "));
    return compose(head, epoch.epoch, epoch.samples_per_second, epoch.epoch == epochs_ ? 0s : 2s,
                   now);
  }
  costs_ = describe_costs(epoch);
  if (epoch.valid) {
    valid_ = strf("  valid {} {}{}", metric_, format_metric(*epoch.valid, 3),
                  describe_directions(epoch.directions, 3));
    valid_epoch_ = epoch.epoch;
  }
  return compose(strf("epoch {}/{}  loss {:.4f}  train {} {}", epoch.epoch, epochs_, epoch.loss,
                      train_metric_, format_metric(epoch.train, 3)),
                 epoch.epoch, epoch.samples_per_second,
                 epoch.valid || epoch.epoch == epochs_ ? 0s : 2s, now);
}

bool ProgressLine::compose(const std::string& head, double done, double samples_per_second,
                           Duration spacing, Instant now) {
  text_ = strf("{}{}{}  {} samples/s", head, valid_,
               valid_.empty() || done == valid_epoch_ ? "" : strf(" (epoch {})", valid_epoch_),
               format_count(static_cast<uint64_t>(samples_per_second)));
  const bool keep = !first_ || now - kept_ >= spacing;
  if (!first_) first_.emplace(now, done);
  if (done > first_->second && done < epochs_) {
    const double pace = to_seconds(now - first_->first) / (done - first_->second);
    text_ += strf("  {} left", format_duration(pace * (epochs_ - done)));
  }
  text_ += costs_;
  if (keep) kept_ = now;
  return keep;
}

}  // namespace drover::launcher

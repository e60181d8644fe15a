#include "supervisor/process/progress_reports.hpp"

#include <utility>

#include "base/text.hpp"

namespace drover::supervisor {

void ProgressReports::add(std::string_view bytes) {
  ++count_;
  // Each write is one report, with or without a line end.
  for (const std::string_view line : lines(bytes)) {
    if (!trim(line).empty()) add_line(trim(line));
  }
}

void ProgressReports::add_line(std::string_view line) {
  const std::string_view first = words(line).at(0);
  if (const auto step = parse_number<uint64_t>(first)) {
    step_ = step;
    line = trim(line.substr(first.size()));
  }
  note_ = line.substr(0, 80);
  for (std::string_view word : words(line)) {
    if (word.ends_with(',')) word.remove_suffix(1);
    add_metric(word);
  }
}

void ProgressReports::add_metric(std::string_view word) {
  constexpr uint64_t kept_whole = 2000;
  const size_t equals = word.rfind('=');
  if (equals == 0 || equals > 80) return;
  const auto value = parse_number<double>(word.substr(equals + 1));
  const std::string name(word.substr(0, equals));
  if (!value || (seen_.size() == most_names && !seen_.contains(name))) return;
  Seen& seen = seen_[name];
  const uint64_t step = step_.value_or(seen.times + 1);
  if (step < seen.step) seen.steps_before += seen.step + (step == 0 ? 1 : 0);
  seen.step = step;
  const protocol::Measurement metric{name, seen.steps_before + step, *value};
  if (++seen.times <= kept_whole) {
    pending_.push_back(metric);
  } else {
    latest_[name] = metric;
  }
}

std::vector<protocol::Measurement> ProgressReports::take_metrics(Instant now, bool last) {
  if (last || now > thinned_ + 5s) {
    thinned_ = now;
    for (auto& [name, metric] : std::exchange(latest_, {})) pending_.push_back(std::move(metric));
  }
  return std::exchange(pending_, {});
}

}  // namespace drover::supervisor

#pragma once

// What tells one run from another: its settings and its metrics.

#include "launcher/record/status.hpp"

namespace drover::launcher {

/// Begins the names of what a trainer of the runtime has within an epoch, as in "step/loss".
inline constexpr std::string_view step_prefix = "step/";

/// By their keys in the cluster file.
Fingerprint all_settings(const Status& status);
/// The keys whose values are not the same for all of the jobs that have them.
std::vector<std::string> differing_settings(std::span<const Status> jobs);

/// The name of the built-in trainer's metric; "metric" if the record has none.
std::string metric_name(const Status& status);
/// The built-in trainer's epoch with the best validation so far. Null if there is none.
const EpochDone* best_epoch(const Status& status);
/// A command's latest metrics; or those of the built-in trainer's best epoch.
std::map<std::string, double> headline_metrics(const Status& status);

/// A row for each job, under one of headings: its state, the settings that differ, and its metrics.
std::vector<std::vector<std::string>> comparison_rows(std::span<const Status> jobs);

}  // namespace drover::launcher

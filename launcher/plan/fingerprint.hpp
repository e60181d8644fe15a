#pragma once

#include "launcher/plan/job_spec.hpp"

namespace drover::launcher {

inline constexpr const char* job_kind_key = "job.kind";
inline constexpr const char* prediction_kind = "prediction";
inline constexpr const char* graph_id_key = "graph.id";

bool is_prediction(const Fingerprint& fingerprint);
/// What messages and the report call a key.
std::string fingerprint_label(const std::string& key);

/// The settings that a fingerprint leaves out, and that still tell one run from another.
Fingerprint other_settings(const JobSpec& spec);

/// Each difference is a phrase such as "train.hidden was 64, and is 128".
struct Differences {
  std::vector<std::string> of_model;  ///< Changes that prevent resuming.
  std::vector<std::string> others;

  bool any() const { return !of_model.empty() || !others.empty(); }
};

/// A key of [train] that the earlier job's release did not have is taken to have had its default.
Differences compare(const Fingerprint& before, const Fingerprint& now);

}  // namespace drover::launcher

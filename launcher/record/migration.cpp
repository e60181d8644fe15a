#include "launcher/record/migration.hpp"

#include "base/text.hpp"
#include "catalog/setting_fields.hpp"
#include "catalog/tasks.hpp"
#include "launcher/plan/fingerprint.hpp"

namespace drover::launcher {

namespace {

/// Converts a phrase such as "0.05 and 0.05 by seed 3".
void migrate_edge_split(const std::string& phrase, Fingerprint& fingerprint) {
  const std::vector<std::string_view> parts = words(phrase);
  if (parts.size() != 6) return;
  const double valid = parse_number<double>(parts[0]).value_or(0);
  const double test = parse_number<double>(parts[2]).value_or(0);
  fingerprint["train.edge_split"] =
      catalog::setting_text(std::array{1 - valid - test, valid, test});
  fingerprint["train.split_seed"] = parts[5];
}

}  // namespace

Fingerprint migrate_fingerprint(const Fingerprint& stored) {
  static const std::map<std::string, std::string> renamed{
      {"the graph's id", graph_id_key},
      {"the hash of [env]", "env.hash"},
      {"the hash of job.setup", "job.setup.hash"}};
  Fingerprint fingerprint;
  for (const auto& [key, value] : stored) {
    if (key == "the job") {
      fingerprint[job_kind_key] = value.starts_with("a ") ? value.substr(2) : value;
    } else if (key == "the task") {
      const auto task =
          std::ranges::find(catalog::task_kinds(), value, &catalog::TaskKind::objective);
      fingerprint["train.task"] = task == catalog::task_kinds().end() ? value : task->name;
    } else if (key == "the split of the edges") {
      migrate_edge_split(value, fingerprint);
    } else if (key != "the length of train.fanout") {
      fingerprint[renamed.contains(key) ? renamed.at(key) : key] = value;
    }
  }
  return fingerprint;
}

}  // namespace drover::launcher

#include "launcher/plan/fingerprint.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "catalog/settings.hpp"

namespace drover::launcher {

namespace {

const catalog::Setting* find_setting(const std::string& key) {
  const auto found = std::ranges::find(
      catalog::settings(), key,
      [](const catalog::Setting& setting) { return strf("train.{}", setting.key); });
  return found == catalog::settings().end() ? nullptr : &*found;
}

void note_change(const std::string& key, const std::string& was, const std::string& is,
                 Differences& differences) {
  if (was == is) return;
  const catalog::Setting* setting = find_setting(key);
  const auto length = [](const std::string& list) { return std::ranges::count(list, ',') + 1; };
  if (setting != nullptr && setting->resume == catalog::Setting::Resume::refused_if_resized &&
      length(was) != length(is)) {
    differences.of_model.push_back(
        strf("the length of {} was {}, and is {}", key, length(was), length(is)));
  }
  const bool refused = setting != nullptr ? setting->resume == catalog::Setting::Resume::refused
                                          : key == job_kind_key || key == graph_id_key;
  const auto spelled = [&](const std::string& value) {
    if (value.empty()) return std::string("not set");
    return key == job_kind_key && value != "training" ? "a " + value : value;
  };
  (refused ? differences.of_model : differences.others)
      .push_back(strf("{} was {}, and is {}", fingerprint_label(key), spelled(was), spelled(is)));
}

}  // namespace

bool is_prediction(const Fingerprint& fingerprint) {
  return fingerprint.contains(job_kind_key) && fingerprint.at(job_kind_key) == prediction_kind;
}

std::string fingerprint_label(const std::string& key) {
  static const std::map<std::string, std::string> labels{
      {job_kind_key, "the job"},
      {graph_id_key, "the graph's id"},
      {"env.hash", "the hash of [env]"},
      {"job.setup.hash", "the hash of job.setup"}};
  return labels.contains(key) ? labels.at(key) : key;
}

Fingerprint other_settings(const JobSpec& spec) {
  const Config& config = spec.config;
  std::vector<std::string> hosts(config.hosts.size());
  std::ranges::transform(config.hosts, hosts.begin(), &HostSpec::name);
  const auto or_auto = [](std::optional<int> count) {
    return count ? std::to_string(*count) : "auto";
  };
  Fingerprint all{{"cluster.hosts", fold_hosts(hosts)},
                  {"roles.trainers", or_auto(config.trainers)},
                  {"roles.threads", or_auto(config.threads)}};
  if (config.graph.empty()) return all;
  all["roles.samplers"] = or_auto(config.chosen_samplers);
  all["cluster.encryption"] = config.encrypted ? "tls" : "off";
  all["graph.path"] = config.graph;
  all["graph.cache"] = config.cache_bytes ? format_size(*config.cache_bytes) : "auto";
  for (const catalog::Setting& setting : catalog::settings()) {
    if (setting.resume == catalog::Setting::Resume::ignored && !config.command)
      all[strf("train.{}", setting.key)] = setting.field.text(config.train);
  }
  return all;
}

Differences compare(const Fingerprint& before, const Fingerprint& now) {
  Differences differences;
  for (const auto& [key, value] : now) {
    if (before.contains(key)) note_change(key, before.at(key), value, differences);
  }
  // A different model or task has different keys anyway.
  if (!differences.of_model.empty()) return differences;
  for (const auto& [key, value] : now) {
    const catalog::Setting* setting = before.contains(key) ? nullptr : find_setting(key);
    if (setting != nullptr) note_change(key, setting->field.text({}), value, differences);
  }
  return differences;
}

}  // namespace drover::launcher

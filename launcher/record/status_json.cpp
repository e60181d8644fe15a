// The JSON that scripts are written against.

#include "base/json.hpp"
#include "launcher/record/status.hpp"
#include "launcher/record/summary.hpp"
#include "protocol/stored_json.hpp"

namespace drover::launcher {
namespace {

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

std::string iso_time(WallTime time) {
  const time_t seconds = time / 1000;
  tm parts{};
  gmtime_r(&seconds, &parts);
  return strf("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
              parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, time % 1000);
}

Json seconds_until(const Status& status, std::optional<WallTime> time) {
  return time ? Json(static_cast<double>(*time - status.created_at) / 1000) : Json();
}

Json describe(const Status& status, const ProcessStatus& process) {
  return {{"name", process.listed.name},
          {"role", name(process.listed.role)},
          {"host", status.created.hosts.at(process.listed.host).name},
          {"pid", process.pid},
          {"state", process.state},
          {"arrived", process.live.arrived || status.attempts.back().opened},
          {"connected_to", process.live.connected_to},
          {"step", process.live.step},
          {"doing", text_or_null(process.live.doing)},
          {"straggler", process.live.straggler},
          {"cpu", process.live.cpu},
          {"memory_bytes", process.live.memory},
          {"peak_memory_bytes", process.live.peak_memory},
          {"gpu_memory_bytes", process.live.gpu_memory},
          {"exit_code", process.exit_code},
          {"signal", process.signal}};
}

Json describe_host(const Status& status, size_t index) {
  const LiveHost host =
      index < status.live.hosts.size() ? status.live.hosts[index] : LiveHost{.link = "connecting"};
  return {{"host", status.created.hosts[index].name},
          {"address", index < status.addresses.size() ? Json(status.addresses[index]) : Json()},
          {"link", status.over() ? "closed" : host.link},
          {"cleared", status.is_cleared(index)},
          {"supervisor_pids",
           host.keeper_pid == 0 ? Json::array() : Json{host.keeper_pid, host.worker_pid}},
          {"memory_limit_bytes", host.memory_limit},
          {"memory_free_bytes", host.memory_free},
          {"shm_size_bytes", host.shm_size},
          {"shm_used_bytes", host.shm_used}};
}

Json describe(const Verdict& verdict) {
  return {{"cause", verdict.cause_name()}, {"process", verdict.process},
          {"host", verdict.host},          {"summary", verdict.summary},
          {"evidence", verdict.evidence},  {"aftermath", verdict.aftermath},
          {"advice", verdict.advice}};
}

Json describe_result(const Status& status, const Trained& trained) {
  Json json{{"metric", trained.best.metric},
            {"valid", trained.best.valid},
            {"test", trained.best.test},
            {"metrics", {{"valid", trained.best.all_valid}, {"test", trained.best.all_test}}},
            {"best_epoch", trained.best.epoch == 0 ? Json() : Json(trained.best.epoch)},
            {"epoch_seconds", Json::array()},
            {"weights_digest", text_or_null(trained.weights_digest)},
            {"output", trained.output}};
  if (trained.logged) {
    json["metric"] = nullptr;
    json["metrics"] = *trained.logged;
  }
  for (const EpochDone& epoch : status.epochs) json["epoch_seconds"].push_back(epoch.seconds);
  return json;
}

Json describe_attempts(const Status& status) {
  Json all = Json::array();
  for (const AttemptStatus& attempt : status.attempts) {
    all.push_back({{"attempt", all.size() + 1},
                   {"started_seconds", seconds_until(status, attempt.started_at)},
                   {"first_step_seconds", seconds_until(status, attempt.first_step_at)},
                   {"resumed_step", attempt.resumed_step},
                   {"verdict", attempt.verdict ? describe(*attempt.verdict) : Json()}});
  }
  return all;
}

Json describe_checkpoint(const Status& status) {
  if (!status.checkpoint) return {};
  return {{"step", status.checkpoint->step},
          {"bytes", status.checkpoint->bytes},
          {"seconds", status.checkpoint->seconds},
          {"directory", status.created.lineage.directory(status.created.job)}};
}

/// Numbers, truth values and lists have their types.
Json describe_settings(const Fingerprint& settings) {
  Json all = Json::object();
  for (const auto& [key, text] : settings) {
    const Json value = key.starts_with("train.") || key.starts_with("roles.")
                           ? Json::parse(text, nullptr, false)
                           : Json(text);
    all[key] = value.is_discarded() ? text_or_null(text) : value;
  }
  return all;
}

Json describe_coordinator(const Status& status) {
  if (!status.contact) return {};
  return {
      {"host", status.created.coordinator},
      {"reachable", !status.is_stale()},
      {"error", text_or_null(status.contact->failure)},
      {"last_contact", status.contact->time == 0 ? Json() : Json(iso_time(status.contact->time))},
      {"fetched", status.fetched}};
}

Json best_epoch_number(const Status& status) {
  const EpochDone* best = best_epoch(status);
  return best == nullptr ? Json() : Json(best->epoch);
}

Json describe(const Status& status) {
  const Ended ended = status.ended.value_or(Ended{});
  Json json{{"job", status.created.job},
            {"name", status.created.name},
            {"state", name(status.state())},
            {"attempt", status.attempts.size()},
            {"attempts", describe_attempts(status)},
            {"resumed_from", status.created.lineage.resumed_from},
            {"checkpoint", describe_checkpoint(status)},
            {"clients", status.planned.clients},
            {"exit_code", status.over() ? Json(status.exit_code()) : Json()},
            {"file", status.created.file},
            {"launcher", {{"host", status.created.machine}, {"pid", status.created.pid}}},
            {"coordinator", describe_coordinator(status)},
            {"settings", describe_settings(all_settings(status))},
            {"metrics", headline_metrics(status)},
            {"started", iso_time(status.created_at)},
            {"seconds", status.seconds()},
            {"barrier_seconds", seconds_until(status, status.barrier_at)},
            {"first_step_seconds", seconds_until(status, status.first_step_at)},
            {"epoch", status.epochs.empty() ? 0 : status.epochs.back().epoch},
            {"hosts", Json::array()},
            {"processes", Json::array()},
            {"warnings", status.warnings},
            {"verdict", ended.verdict ? describe(*ended.verdict) : Json()},
            {"result", ended.trained ? describe_result(status, *ended.trained) : Json()}};
  for (size_t host = 0; host < status.created.hosts.size(); ++host) {
    json["hosts"].push_back(describe_host(status, host));
  }
  for (const ProcessStatus& process : status.processes()) {
    json["processes"].push_back(describe(status, process));
  }
  return json;
}

std::string with_history(const Status& status, Json json) {
  json["settings"] = describe_settings(all_settings(status));
  for (const auto& [name, by_step] : status.reported) json["steps"][name] = by_step;
  for (const EpochDone& epoch : status.epochs) {
    if (epoch.logged) {
      json["epochs"].push_back(*epoch.logged);
      json["epochs"].back().update({{"epoch", epoch.epoch},
                                    {"seconds", epoch.seconds},
                                    {"samples_per_second", epoch.samples_per_second},
                                    {"waiting_seconds", epoch.costs.waiting_seconds}});

      continue;
    }
    json["epochs"].push_back({{"epoch", epoch.epoch},
                              {"loss", epoch.loss},
                              {"train", epoch.train},
                              {"valid", epoch.valid},
                              {"test", epoch.test},
                              {"seconds", epoch.seconds},
                              {"eval_seconds", epoch.eval_seconds},
                              {"samples_per_second", epoch.samples_per_second},
                              {"advice", epoch.advice.empty() ? Json() : Json(epoch.advice)}});
    json["epochs"].back().update(Json(epoch.costs));
  }
  return dump_for_terminal(json);
}

}  // namespace

std::string to_json(const Status& status) {
  return dump_for_terminal(describe(status));
}

std::string to_json(std::span<const Status> jobs) {
  Json all = Json::array();
  for (const Status& job : jobs) all.push_back(describe(job));
  return dump_for_terminal(all);
}

std::string comparison_json(std::span<const Status> jobs) {
  const std::vector<std::string> keys = differing_settings(jobs);
  Json all = Json::array();
  for (const Status& job : jobs) {
    Fingerprint settings = all_settings(job);
    std::erase_if(settings,
                  [&](const auto& item) { return std::ranges::count(keys, item.first) == 0; });
    all.push_back({{"job", job.created.job},
                   {"state", name(job.state())},
                   {"settings", describe_settings(settings)},
                   {"metrics", headline_metrics(job)},
                   {"best_epoch", best_epoch_number(job)}});
  }
  return dump_for_terminal(all);
}

std::string metrics_json(const Status& status, const Trained& trained) {
  Json json{{"job", status.created.job}, {"state", name(JobState::succeeded)}};
  json.update(describe_result(status, trained));
  json.erase("output");
  return with_history(status, std::move(json));
}

std::string metrics_json(const Status& status) {
  return with_history(status, {{"job", status.created.job},
                               {"state", name(status.state())},
                               {"metrics", headline_metrics(status)},
                               {"best_epoch", best_epoch_number(status)}});
}

}  // namespace drover::launcher

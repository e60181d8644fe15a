#include "launcher/session/check_run.hpp"

#include "base/json.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/diagnosis.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/plan/explain.hpp"
#include "launcher/plan/gpus.hpp"
#include "launcher/record/writer.hpp"
#include "launcher/session/driver.hpp"

namespace drover::launcher {
namespace {

struct Warnings final : JobObserver {
  using JobObserver::note;
  void note(const Fact& fact) override {
    if (const auto* warned = std::get_if<Warned>(&fact)) texts.push_back(warned->text);
  }
  std::vector<std::string> texts;
};

std::string host_table(const Case& evidence) {
  Table table({"HOST", "ADDRESS", "CORES", "GPUS", "MEMORY FREE", "/dev/shm FREE"});
  for (size_t host = 0; host < evidence.sites.size(); ++host) {
    const auto& [prepared, data, seen_as] = evidence.sites[host];
    const HostMemory& memory = prepared.memory;
    if (memory.total == 0) {
      table.add({evidence.plan.host_name(host), "-", "-", "-", "-", "-"});
      continue;
    }
    table.add({evidence.plan.host_name(host),
               data.address.empty() ? "-" : strf("{} ({})", data.address, data.name),
               std::to_string(prepared.cores), std::to_string(gpus_of(prepared)),
               strf("{} of {}", format_size(memory.room()), format_size(memory.limit())),
               format_size(memory.shm_size - memory.shm_used)});
  }
  return table.text();
}

std::string as_json(const Case& evidence, const Ended& ended,
                    const std::vector<std::string>& warnings) {
  Json json{{"ok", ended.state == JobState::succeeded},
            {"clients", evidence.plan.clients()},
            {"hosts", Json::array()},
            {"problems", Json::array()},
            {"warnings", warnings},
            {"verdict", nullptr}};
  for (size_t host = 0; host < evidence.sites.size(); ++host) {
    const auto& [prepared, data, seen_as] = evidence.sites[host];
    json["hosts"].push_back({{"host", evidence.plan.host_name(host)},
                             {"reached", prepared.memory.total > 0},
                             {"address", data.address.empty() ? Json() : Json(data.address)},
                             {"interface", data.name.empty() ? Json() : Json(data.name)},
                             {"cores", prepared.cores},
                             {"gpus", gpus_of(prepared)},
                             {"memory_limit_bytes", prepared.memory.limit()},
                             {"memory_free_bytes", prepared.memory.room()},
                             {"shm_size_bytes", prepared.memory.shm_size},
                             {"shm_used_bytes", prepared.memory.shm_used}});
  }
  for (const auto& [hosts, cause, problem] : fold_problems(evidence)) {
    Json names = Json::array();
    for (const size_t host : hosts) names.push_back(evidence.plan.host_name(host));
    json["problems"].push_back({{"hosts", names},
                                {"cause", name(cause)},
                                {"what", problem.what},
                                {"advice", problem.advice}});
  }
  if (const auto& verdict = ended.verdict) {
    json["verdict"] = {{"cause", name(verdict->cause)}, {"process", nullptr},
                       {"host", verdict->host},         {"summary", verdict->summary},
                       {"evidence", verdict->evidence}, {"advice", verdict->advice}};
  }
  return dump_for_terminal(json);
}

}  // namespace

CheckReport run_check(JobSpec spec, bool json) {
  Loop loop;
  Warnings warnings;
  Driver driver(loop, make_plan(std::move(spec)), {.job = make_job_id("check")}, Goal::check,
                warnings);
  const Ended ended = driver.run();
  const Case evidence = driver.job().evidence();
  if (json) return {as_json(evidence, ended, warnings.texts), ended.exit_code};
  std::string text = host_table(evidence) + "\n";
  for (const std::string& warning : warnings.texts) text += describe_notice("warning", warning);
  if (const auto& verdict = ended.verdict) {
    text += describe_notice("check failed", verdict->summary) + describe_verdict(*verdict, "");
  } else if (ended.state == JobState::succeeded) {
    text += strf("ready to launch: {}\n", client_sum(evidence.plan));
  }
  return {text, ended.exit_code};
}

}  // namespace drover::launcher

#include "launcher/record/facts.hpp"

#include <array>

#include "base/json.hpp"
#include "launcher/record/migration.hpp"
#include "protocol/stored_json.hpp"

namespace drover::protocol {

DROVER_JSON_ENUM(Cause)
DROVER_JSON_ENUM(Role)
DROVER_JSON(Measurement, name, step, value)

}  // namespace drover::protocol

namespace drover::launcher {

DROVER_JSON_ENUM(JobState)
DROVER_JSON_ENUM(Transport)
DROVER_JSON(Access, transport, ssh_config, scratch, prefix, accept_new_host_keys, slurm_job,
            own_host)
DROVER_JSON(HostSpec, name, address, user, port, number)
DROVER_JSON(Lineage, resumed_from, root, owner, earlier, attempts_before, saved_step)
DROVER_JSON(Choice, threads, cache_limit)
DROVER_JSON(Created, version, job, name, file, overrides, machine, boot_id, locked, pid, access,
            hosts, epochs, settings, signed_sums, lineage, staged, output, out, shards, results,
            has_outputs, coordinator, metric, other_settings)
DROVER_JSON(Listed, name, role, host)
DROVER_JSON(Planned, clients, processes)
DROVER_JSON(Addressed, addresses, choices)
DROVER_JSON(ProcessStarted, process, pid)
DROVER_JSON(EpochDone, epoch, loss, train, valid, test, directions, seconds, eval_seconds,
            samples_per_second, costs, advice, logged)
DROVER_JSON(ProcessExited, process, exit_code, signal, step, peak_memory)

DROVER_JSON(MemoryHeld, bytes)
DROVER_JSON(Warned, text)
DROVER_JSON(HostCleared, host)
DROVER_JSON(HostDirty, host)
DROVER_JSON(Verdict, cause, process, host, summary, evidence, aftermath, advice)
DROVER_JSON(Substitution, host, spare)
DROVER_JSON(Restarted, attempt, verdict, spares, dropped)
DROVER_JSON(MetricsReported, values)
DROVER_JSON(OutputsFetched, files, complete)
DROVER_JSON(Checkpointed, step, bytes, seconds)
DROVER_JSON(Resumed, step, epochs)
DROVER_JSON(Trained, best, weights_digest, output, logged)
DROVER_JSON(Ended, state, exit_code, verdict, trained, leftovers)
DROVER_JSON(LiveProcess, arrived, stopped, straggler, step, doing, cpu, memory, peak_memory,
            gpu_memory, connected_to)
DROVER_JSON(LiveHost, link, keeper_pid, worker_pid, memory_limit, memory_free, shm_size, shm_used)
DROVER_JSON(Live, time, hosts, processes, progress)
DROVER_JSON(CoordinatorAddress, host, access, uses_slurm)
DROVER_JSON(Coordinated, address, reconnect, staged)
DROVER_JSON(Contact, time, failure, launcher_alive, launcher_done, has_logs)

namespace {

/// Bounded so that the difference of two times fits in a clock's nanoseconds.
bool is_plausible(WallTime time) {
  return time >= 0 && time < WallTime{1} << 43;
}

/// If a later release wrote a name that this one lacks, puts `stand_in` there and returns the name.
template <class Enum>
std::string replace_unknown(Json& object, const char* field, Enum stand_in) {
  if (!object.contains(field)) return "";
  auto text = object[field].get<std::string>();
  if (enum_named<Enum>(text)) return "";
  object[field] = name(stand_in);
  return text;
}

/// Replaces the names that this release does not know. Returns the verdict's cause if it was one.
std::string replace_unknown_names(Json& json) {
  replace_unknown(json, "state", JobState::failed);
  if (json.contains("processes")) {
    for (Json& process : json["processes"]) replace_unknown(process, "role", protocol::Role::after);
  }
  return json.contains("verdict") ? replace_unknown(json["verdict"], "cause", protocol::Cause::exit)
                                  : "";
}

}  // namespace

WallTime wall_time() {
  return std::chrono::system_clock::now().time_since_epoch() / 1ms;
}

std::string_view name(JobState state) {
  return dashed_name(state);
}

std::string to_line(const Entry& entry) {
  Json json{{"time", entry.time}};
  std::visit(
      [&]<class Held>(const Held& held) {
        json["type"] = Held::tag;
        if constexpr (!std::is_empty_v<Held>) json.update(Json(held));
      },
      entry.fact);
  return dump(json) + "\n";
}

std::optional<Entry> parse_entry(std::string_view line) {
  try {
    Json json = Json::parse(line);
    int version = 0;
    get_field(json, "version", version);
    if (version > record_version) {
      fail("it was written by a later release of Drover");
    }
    const std::string unknown_cause = replace_unknown_names(json);
    auto fact = alternative_tagged<Fact>(json.at("type").get<std::string>());
    if (!fact) return std::nullopt;
    std::visit(
        [&]<class Held>(Held& held) {
          if constexpr (!std::is_empty_v<Held>) json.get_to(held);
          if constexpr (std::is_same_v<Held, Created>) {
            if (held.version < 2) held.settings = migrate_fingerprint(held.settings);
          }
          if constexpr (requires { held.verdict; }) {
            if (held.verdict) held.verdict->unknown_cause = unknown_cause;
          }
        },
        *fact);
    refuse_fractions(json.at("time"), "time");
    const auto time = json.at("time").get<WallTime>();
    if (!is_plausible(time)) fail("{} is not a time", time);
    return Entry{.time = time, .fact = std::move(*fact)};
  } catch (const Json::exception& error) {
    fail("{}", json_fault(error));
  }
}

std::string to_text(const Live& live) {
  return dump(live) + "\n";
}

Live parse_live(std::string_view text) {
  try {
    Live live = Json::parse(text).get<Live>();
    return is_plausible(live.time) ? live : Live();
  } catch (const Json::exception&) {
    return {};
  }
}

std::string to_text(const Coordinated& job) {
  return dump(job) + "\n";
}

Coordinated parse_coordinated(std::string_view text) {
  try {
    return Json::parse(text).get<Coordinated>();
  } catch (const Json::exception& error) {
    fail("{}", json_fault(error));
  }
}

std::string to_text(const Contact& contact) {
  return dump(contact) + "\n";
}

Contact parse_contact(std::string_view text) {
  try {
    return Json::parse(text).get<Contact>();
  } catch (const Json::exception&) {
    return {};
  }
}

}  // namespace drover::launcher

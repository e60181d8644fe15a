#pragma once

// What a job's record holds. These are stored, so fields may be added, and never renamed or given
// a new meaning. docs/architecture.md describes the files.

#include <variant>

#include "launcher/config/config.hpp"
#include "launcher/diagnosis/verdict.hpp"
#include "launcher/plan/lineage.hpp"
#include "protocol/epoch_costs.hpp"
#include "protocol/runtime.hpp"

namespace drover::launcher {

/// Version 1 had other keys in `Created::settings`, and is migrated as it is read.
inline constexpr int record_version = 2;

/// Milliseconds since 1970.
using WallTime = int64_t;
WallTime wall_time();

enum class JobState { starting, running, succeeded, failed, killed, lost };
std::string_view name(JobState state);

/// The first line of a record. Where the job has a coordinator, the launch machine writes one that
/// names no hosts, and the coordinator adds the whole of it.
struct Created {
  static constexpr std::string_view tag = "created";
  int version = record_version;
  std::string job;
  std::string name;
  std::string file;
  std::vector<std::string> overrides;  ///< Of --set. Those that may be secret have no value.
  std::string machine;                 ///< The launcher's host name.
  std::string boot_id;
  bool locked = false;  ///< Whether the file system granted the lock.
  int pid = 0;
  Access access;
  std::vector<HostSpec> hosts;
  int epochs = 0;
  Fingerprint settings;
  bool signed_sums = true;  ///< As InputMap has it. The first release did not record it.
  Lineage lineage;
  std::vector<std::string> staged;  ///< What hosts may get copies of, under their scratch.
  std::string output;               ///< job.output, if the job downloads results.
  std::string out;                  ///< A prediction's --out.
  std::string shards;               ///< Above a prediction's directory on the hosts, if it has one.
  std::string results;              ///< The directory for its results, on the launch machine.
  bool has_outputs = false;         ///< Whether its processes get DROVER_OUTPUT.
  std::string coordinator;          ///< The host that runs its launcher, under --on.
  std::string metric;               ///< The built-in trainer's, which chooses the best epoch.
  Fingerprint other_settings;       ///< Those that decide only where and how fast it runs.
};

struct Listed {
  std::string name;
  protocol::Role role = protocol::Role::trainer;
  size_t host = 0;
};

/// The job's processes. A later Planned, made once the hosts' GPUs are known, replaces this one.
struct Planned {
  static constexpr std::string_view tag = "planned";
  int clients = 0;
  std::vector<Listed> processes;
};

struct Addressed {
  static constexpr std::string_view tag = "addressed";
  // By host.
  std::vector<std::string> addresses;
  std::vector<Choice> choices;
};

struct ProcessStarted {
  static constexpr std::string_view tag = "process-started";
  size_t process = 0;
  int pid = 0;
};

struct Substitution {
  size_t host = 0;
  HostSpec spare;
};

/// The earlier attempt's processes are gone, and new ones take their place.
struct Restarted {
  static constexpr std::string_view tag = "restarted";
  int attempt = 0;
  std::optional<Verdict> verdict;  ///< Of the attempt before; none if it only tried a setting.
  std::vector<Substitution> spares;
  std::vector<size_t> dropped;  ///< The hosts that it goes on without. A new Planned follows.
};

struct Checkpointed {
  static constexpr std::string_view tag = "checkpoint";
  uint64_t step = 0;
  uint64_t bytes = 0;
  double seconds = 0;
};

/// The attempt goes on from a checkpoint. Any later epochs in the record will be trained again.
struct Resumed {
  static constexpr std::string_view tag = "resumed";
  uint64_t step = 0;
  int epochs = 0;
};

struct BarrierOpened {
  static constexpr std::string_view tag = "barrier-opened";
};

struct FirstStep {
  static constexpr std::string_view tag = "first-step";
};

struct EpochDone {
  static constexpr std::string_view tag = "epoch";
  int epoch = 0;
  double loss = 0;
  double train = 0;
  std::optional<double> valid;
  std::optional<double> test;
  catalog::Metrics directions;  ///< Of `valid`; see catalog::by_direction().
  double seconds = 0;
  double eval_seconds = 0;
  double samples_per_second = 0;
  protocol::EpochCosts costs;
  std::string advice;  ///< The setting that would help.
  std::optional<protocol::Logged>
      logged;  ///< By the user's command, which has no `loss` or `train`.
};

/// Metrics by step, as a user's command reports them, or as a trainer has them within an epoch.
struct MetricsReported {
  static constexpr std::string_view tag = "metrics";
  std::vector<protocol::Measurement> values;
};

/// Files of DROVER_OUTPUT have arrived in the results' directory.
struct OutputsFetched {
  static constexpr std::string_view tag = "outputs";
  uint64_t files = 0;
  bool complete = false;  ///< No host has any more.
};

/// By host: the peak memory of the job's processes since the previous MemoryHeld.
struct MemoryHeld {
  static constexpr std::string_view tag = "memory";
  std::vector<uint64_t> bytes;
};

struct ProcessExited {
  static constexpr std::string_view tag = "process-exited";
  size_t process = 0;
  std::optional<int> exit_code;
  std::optional<std::string> signal;
  std::optional<uint64_t> step;
  uint64_t peak_memory = 0;
};

struct Warned {
  static constexpr std::string_view tag = "warning";
  std::string text;
};

/// Nothing of the job is left on the host.
struct HostCleared {
  static constexpr std::string_view tag = "host-cleared";
  size_t host = 0;  ///< The HostSpec's number.
};

/// The job's directory may still be on the host, though its processes are gone. A later HostCleared
/// supersedes this.
struct HostDirty {
  static constexpr std::string_view tag = "host-littered";
  size_t host = 0;  ///< The HostSpec's number.
};

struct Trained {
  catalog::Score best;
  std::string weights_digest;
  std::string output;                      ///< The directory with the results.
  std::optional<protocol::Logged> logged;  ///< By the user's command, which has no `best`.
};

struct Ended {
  static constexpr std::string_view tag = "ended";
  JobState state = JobState::succeeded;
  int exit_code = 0;
  std::optional<Verdict> verdict;
  std::optional<Trained> trained;
  std::string leftovers;  ///< "nothing is left running", or what may be.
};

using Fact = std::variant<Created, Planned, Addressed, ProcessStarted, Restarted, BarrierOpened,
                          FirstStep, Checkpointed, Resumed, EpochDone, MetricsReported, MemoryHeld,
                          ProcessExited, OutputsFetched, Warned, HostCleared, HostDirty, Ended>;

struct Entry {
  WallTime time = 0;
  Fact fact;
};

// What changes too often for the log. Each snapshot replaces the last.

struct LiveProcess {
  bool arrived = false;  ///< At the gate that is shut, or past the barrier.
  bool stopped = false;
  bool straggler = false;
  std::optional<uint64_t> step;
  std::string doing;
  double cpu = 0;
  uint64_t memory = 0;
  uint64_t peak_memory = 0;
  uint64_t gpu_memory = 0;
  std::vector<std::string> connected_to;  ///< For one of DGL's clients.
};

struct LiveHost {
  std::string link;  ///< "connecting", "connected", "silent" or "closed".
  int keeper_pid = 0;
  int worker_pid = 0;
  uint64_t memory_limit = 0;
  uint64_t memory_free = 0;
  uint64_t shm_size = 0;
  uint64_t shm_used = 0;
};

struct Live {
  WallTime time = 0;
  std::vector<LiveHost> hosts;
  std::vector<LiveProcess> processes;
  std::string progress;
};

// What the launch machine keeps beside its mirror of a coordinator's record.

struct Coordinated {
  CoordinatorAddress address;
  Timeout reconnect;
  std::vector<std::string> staged;  ///< What the coordinator has of the job, under its scratch.
};

/// How the last try to reach the coordinator went.
struct Contact {
  WallTime time = 0;    ///< Of the last one that worked, by this machine's clock.
  std::string failure;  ///< Empty if the last one did.
  bool launcher_alive = true;
  bool launcher_done = false;  ///< It has exited, and the mirror has all of its events.
  bool has_logs = false;       ///< And all of its logs.
};

/// One line, with its "\n".
std::string to_line(const Entry& entry);
/// None for a kind of fact that a later release added. Throws if it is damaged.
std::optional<Entry> parse_entry(std::string_view line);
std::string to_text(const Live& live);
/// Returns an empty snapshot if the text is damaged.
Live parse_live(std::string_view text);
std::string to_text(const Coordinated& job);
/// Throws if the text is damaged.
Coordinated parse_coordinated(std::string_view text);
std::string to_text(const Contact& contact);
/// Returns the default if the text is damaged.
Contact parse_contact(std::string_view text);

}  // namespace drover::launcher

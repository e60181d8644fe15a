#pragma once

// What the launcher and a supervisor say to each other. Both are of one release(), so these
// messages need no versioning. A `process` is an index into the plan's processes.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/memory.hpp"
#include "base/process.hpp"
#include "base/units.hpp"
#include "protocol/frame.hpp"
#include "protocol/progress.hpp"
#include "protocol/waits.hpp"

namespace drover::protocol {

/// Precedes whatever a supervisor writes, since a login shell may have printed things before it.
inline constexpr std::string_view supervisor_greeting = "\n\x01drover-supervisor\x01\n";
/// How often each side shows the other that it is alive.
inline constexpr Duration heartbeat_interval = 500ms;
/// The output that a supervisor may send before the launcher gives Credit for it. It bounds memory
/// on both sides, and how much can be queued ahead of a heartbeat.
inline constexpr int64_t output_window = 256 * kib;
/// How long SIGKILL is given before a process is reported as one that will not end.
inline constexpr Duration kill_patience = 10s;
/// The longest that a supervisor waits for a last checkpoint when no launcher is watching.
inline constexpr Duration last_checkpoint_limit = 10min;
/// The keeper's exit code when the worker died and the keeper ended the tree.
inline constexpr int worker_died_code = 70;
/// The keeper's exit code when it cannot create the job's directory.
inline constexpr int no_scratch_code = 73;

/// What `drover-supervisor await` prints of a supervisor that has not gone.
inline constexpr std::string_view still_running = "running";

/// Names the job's directory in the environment of the commands that move files for it, so that a
/// sweep finds those that a broken connection has left waiting.
inline constexpr const char* transfer_variable = "DROVER_TRANSFER";

/// In the job's directory on a host: the results, while they are being made.
inline constexpr const char* results_directory = "results";
// Under the scratch directory, with a folder for each job: finished results, which outlive the
// supervisor, so that a broken connection costs nothing.
inline constexpr const char* outgoing_directory = "outgoing";  ///< Results that can be remade.
inline constexpr const char* kept_directory = "results";       ///< A model with no checkpoint.
// Also under the scratch directory.
inline constexpr const char* workspaces_directory = "workspaces";  ///< A snapshot for each job.
inline constexpr const char* outputs_directory = "outputs";  ///< DROVER_OUTPUT, as JOB.HOST_NUMBER.
/// Has a file for each job that was ended or resumed while its coordinator could not be reached.
inline constexpr const char* fences_directory = "fences";
/// What a supervisor says of a job that has a fence there.
inline constexpr const char* fenced_message =
    "the job was ended or resumed elsewhere, while its coordinator could not be reached";
/// In a copy. Whoever uses the copy holds a shared lock on it, which keeps `drover clean` away.
inline constexpr const char* in_use_file = ".in-use";

// The launcher's orders.

struct EnvironmentEdit {
  enum class How { set, prepend, append, fallback };
  std::string name;
  std::string value;
  How how = How::set;
};

struct RequiredFile {
  std::string path;
  std::string what;  ///< For messages: "Drover's runtime".
  std::string hash;  ///< If empty, any contents will do.
};

/// A file that a host needs.
struct ArtifactFile {
  /// What a host's own copy of the file must be, for the host to use it.
  enum class Kind {
    data,     ///< Of the same size.
    index,    ///< Of the same hash.
    program,  ///< Of the same hash, and executable.
    present,  ///< Anything.
    extra,    ///< It may be absent.
  };
  std::string source;  ///< Its path on the launch machine.
  std::string name;    ///< Its path within a copy. It has no line break.
  uint64_t size = 0;
  std::string hash;
  Kind kind = Kind::data;
};

/// A set of files that hosts need. A host uses them in place if it has them all at the launch
/// machine's path, and otherwise gets a copy.
struct Artifact {
  std::string kind;  ///< "graph", "model", "runtime", "launcher", or DGL's "partition".
  std::string path;  ///< Their directory on the launch machine.
  std::string key;   ///< A hash of the contents.
  std::vector<ArtifactFile> files;
  std::map<std::string, std::string> links;  ///< Symbolic links in a copy, and their targets.
  bool always_copied = false;

  /// Where a copy goes, under the scratch directory.
  std::string copy_path() const { return kind + "s/" + key; }
};

/// What the runtime needs of a host's C library, which is never copied.
struct Platform {
  std::string loader;
  std::array<int, 2> glibc{};
};

/// The ports and files that DGL uses on a host, under names that cannot be configured.
struct DglResources {
  std::vector<Endpoint> ports;
  std::string conflict_variable;           ///< The "NAME=value" that marks another DGL job.
  std::vector<std::string> segment_marks;  ///< Parts of the names of its files in /dev/shm.
  /// Files that DGL copies to /dev/shm, each with the least fraction of it that is copied.
  std::map<std::string, double> shared_files;
};

/// Which hosts work in a snapshot of the launch machine's workspace.
enum class Sync { none, lacking, all };

/// Run the user's set-up, check the host, and answer with Prepared. Every attempt begins with it,
/// and the set-up's environment is kept from the first.
struct Prepare {
  static constexpr std::string_view tag = "prepare";
  std::string workspace;
  bool workspace_required = false;  ///< Otherwise the job's own directory may stand in.
  Sync sync = Sync::none;
  std::vector<RequiredFile> scripts;  ///< A host's own workspace should have these.
  bool has_outputs = false;           ///< Whether its processes get DROVER_OUTPUT.
  std::string setup;
  std::vector<EnvironmentEdit> environment;
  std::vector<std::string> programs;
  std::vector<RequiredFile> files;
  std::vector<Artifact> artifacts;
  std::optional<Platform> platform;
  /// The job's checkpoint directory, which outlives its attempts, and then those of the jobs that
  /// it resumes. They may start with "~".
  std::vector<std::string> checkpoint_dirs;
  std::optional<DglResources> dgl_resources;
  /// The command that surveys GPUs. It runs if the host has GPUs, or if `gpus_required` is set.
  std::vector<std::string> gpu_survey;
  bool gpus_required = false;
  std::optional<int> gpus_used;  ///< The job takes the first so many that are visible, or else all.
  bool restartable = false;
  std::string probe_token;  ///< What this host answers probes with; empty if there will be none.
  Timeout setup_timeout;
  Timeout host_timeout;
  Timeout stop_timeout;
};

struct ProbeTarget {
  size_t host = 0;
  std::string address;
  uint16_t port = 0;
  std::string token;
};

/// Connect to each target, except this host's own, and answer with Probed.
struct Probe {
  static constexpr std::string_view tag = "probe";
  std::vector<ProbeTarget> targets;
  Duration timeout{};
};

/// Identifies a planned process that another one starts: it is the next descendant of `parent` to
/// have `mark` as an argument.
struct Adoption {
  size_t parent = 0;
  std::string mark;
};

/// A descriptor that the processes which give the same name share.
struct SharedBuffer {
  enum class Kind {
    memory,
    file,    ///< It has no name.
    socket,  ///< Each of two processes gets one end.
  };

  std::string name;
  Kind kind = Kind::memory;
};

struct ProcessSpec {
  size_t process = 0;
  std::string name;
  std::vector<std::string> argv;
  std::vector<EnvironmentEdit> environment;
  /// A program of the runtime inherits a socket and a progress page; see runtime.hpp.
  bool runtime = false;
  bool handover = false;              ///< It fetches them from a socket, and inherits nothing.
  std::vector<SharedBuffer> buffers;  ///< The process inherits these as well.
  std::optional<Adoption> adoption;
};

struct Start {
  static constexpr std::string_view tag = "start";
  std::vector<ProcessSpec> processes;
  std::vector<Endpoint> servers;  ///< Heartbeats say who is connected to these.
};

/// A framed message of runtime.hpp, which the supervisor passes on unread, in either direction.
struct Relay {
  static constexpr std::string_view tag = "relay";
  std::optional<size_t> process;  ///< None: to every runtime process on the host.
  std::string body;
};

/// End the whole tree. Answered with Stopping at once, and with Cleared when it is gone.
struct Stop {
  static constexpr std::string_view tag = "stop";
  bool now = false;     ///< SIGKILL without SIGTERM first.
  Duration patience{};  ///< How long the tree is first left to end by itself.
};

/// Returns part of the output window. With 0 bytes it is the launcher's heartbeat.
struct Credit {
  static constexpr std::string_view tag = "credit";
  int64_t bytes = 0;
};

/// Sent before Start: give Pythons the hook, and report Waits until the order to stop.
struct Watch {
  static constexpr std::string_view tag = "watch";
  std::set<std::string> job_addresses;  ///< Every address of the job's hosts.
};

/// Answered with Waits.
struct Inspect {
  static constexpr std::string_view tag = "inspect";
};

/// Pass a signal to those of a user's processes that have a handler for it.
struct Forward {
  static constexpr std::string_view tag = "forward";
  int signal = 0;
  std::vector<size_t> processes;
};

using Order = std::variant<Prepare, Probe, Start, Relay, Stop, Credit, Watch, Inspect, Forward>;

// A supervisor's reports.

/// Every release must be able to read this one message of any other, to say that they differ.
struct Hello {
  static constexpr std::string_view tag = "hello";
  std::string build;  ///< The hash of the supervisor's own file.
  std::string release;
  int keeper_pid = 0;
  int worker_pid = 0;
};

struct Interface {
  std::string name;
  std::string address;
  int prefix_bits = 0;       ///< The length of its subnet's prefix.
  int megabits = 0;          ///< The link's speed, where the kernel knows it.
  bool carries_ssh = false;  ///< The launcher reached the host at this address.
};

/// Something that keeps the job from starting on a host. Equal problems are merged over hosts.
struct Problem {
  std::string what;
  std::string advice;
};

/// How a helper program ended, and the last of its output.
struct HelperResult {
  std::optional<ExitStatus> status;  ///< None if it ran out of time.
  std::string output;
};

/// Where a host has its share of an artifact, or will receive it.
struct Staging {
  std::string kind;
  std::string source;  ///< On the launch machine.
  std::string path;
  std::vector<ArtifactFile> lacking;
  uint64_t lacking_bytes = 0;  ///< Less what an earlier launch has already sent.

  bool is_copy() const { return path != source; }
  /// Where the host has the artifact's file that the launch machine has at `file`.
  std::string locate(const Artifact& artifact, const std::string& file) const;
};

/// The file system under a directory.
struct Disk {
  enum class Kind { local, network, memory };
  Kind kind = Kind::local;
  uint64_t device = 0;
  uint64_t free = UINT64_MAX;
};

struct Prepared {
  static constexpr std::string_view tag = "prepared";
  std::vector<Problem> problems;
  std::vector<std::string> stale_segments;
  std::vector<Staging> stagings;             ///< One for each artifact.
  std::vector<std::string> checkpoint_dirs;  ///< Absolute.
  std::string snapshot;         ///< The directory that the job works in, if that is a snapshot.
  bool lacks_snapshot = false;  ///< It has yet to arrive, so the set-up has not run.
  std::vector<std::string> other_scripts;  ///< Those of Prepare::scripts that differ here.
  /// The number of another host whose job directory is seen here, so that they share their copies.
  std::optional<size_t> shares_scratch_with;
  Disk scratch_disk;
  Disk checkpoint_disk;   ///< Space that its checkpoints already take counts as free.
  std::string directory;  ///< The job's own on this host, removed when the supervisor exits.
  int cores = 1;
  int gpus = 0;  ///< Counted by device files.
  std::optional<HelperResult> gpu_survey;
  uint64_t descriptor_limit = 0;
  uint64_t lock_limit = 0;  ///< The bytes that a process may lock in memory.
  bool has_rdma = false;
  HostMemory memory;
  std::vector<Interface> interfaces;
  uint16_t probe_port = 0;
  uint16_t free_port = 0;  ///< Reserved all through the attempt, for MASTER_PORT.

  /// Null if the job has no such artifact.
  const Staging* staging(std::string_view kind) const;
  /// Whether the runtime has yet to be uploaded. If so, the host's GPUs have not been surveyed.
  bool lacks_runtime() const;
  /// Whether some checks wait for files that have yet to be uploaded.
  bool is_provisional() const;
};

struct ProbeFailure {
  size_t host = 0;
  std::string address;
  std::string reason;
};

struct Probed {
  static constexpr std::string_view tag = "probed";
  std::vector<ProbeFailure> failures;
  std::set<std::string> seen_as;  ///< Its address as others saw it, which NAT may have changed.
};

struct Started {
  static constexpr std::string_view tag = "started";
  size_t process = 0;
  int pid = 0;
};

/// Whole lines, each ended by "\n".
struct Output {
  static constexpr std::string_view tag = "output";
  size_t process = 0;
  bool is_stderr = false;
  std::string body;
};

/// A named number that a user's command has written to DROVER_PROGRESS.
struct Measurement {
  std::string name;
  uint64_t step = 0;
  double value = 0;
};

struct Measured {
  static constexpr std::string_view tag = "measured";
  size_t process = 0;
  std::vector<Measurement> values;
};

/// The state of a planned process together with its descendants.
struct ProcessSnapshot {
  size_t process = 0;
  char state = 'R';     ///< The kernel's letter; T if any of them is stopped.
  int stopped_pid = 0;  ///< The stopped process.
  /// SIGTERM or SIGINT, while the largest of them seems to be in its handler for that.
  int handling = 0;
  double cpu = 0;       ///< Cores used since the last snapshot.
  uint64_t memory = 0;  ///< A page that N processes share counts as 1/N.
  uint64_t peak_memory = 0;
  uint64_t gpu_memory = 0;
  uint64_t beats = 0;  ///< Rises with progress.
  std::optional<uint64_t> step;
  Doing doing;
  uint64_t collectives = 0;
  uint64_t collective_microseconds = 0;
  std::vector<int> servers;    ///< The Start::servers that it is connected to, or is.
  bool asked_to_stop = false;  ///< A runtime process has got SIGTERM from somebody else.
  std::string note;            ///< What a user's command last said that it was doing.
};

/// The supervisor's heartbeat.
struct Heartbeat {
  static constexpr std::string_view tag = "sample";
  HostMemory memory;
  std::vector<ProcessSnapshot> processes;
};

struct Counter {
  uint64_t before = 0;
  uint64_t after = 0;
  bool rose() const { return after > before; }
};

/// A process that a planned process started.
struct Descendant {
  int pid = 0;
  std::string command;
  uint64_t memory = 0;
  std::optional<ExitStatus> status;  ///< Unknown when its own parent reaped it.
};

struct MemoryUse {
  size_t process = 0;
  uint64_t bytes = 0;
};

/// The state of the host around a death.
struct Circumstances {
  std::optional<Counter> cgroup_oom_kills;
  std::optional<Counter> machine_oom_kills;
  HostMemory memory;  ///< Of the victim's cgroup. shm_used is the highest of the last moments.
  bool shm_full = false;
  bool shm_filling = false;  ///< Not seen full, but growing fast enough to have been.
  std::vector<MemoryUse> uses;
  uint64_t grown_from = 0;  ///< The process's memory `grown_over` ago.
  Duration grown_over{};
  std::vector<Descendant> ended;  ///< Its descendants that ended in the last moments.
};

struct Exited {
  static constexpr std::string_view tag = "exited";
  size_t process = 0;
  ExitStatus status;
  std::string start_error;  ///< Why it never ran.
  bool asked = false;       ///< It ended because the supervisor told it to.
  bool premature =
      false;  ///< The launcher sets this for a process that had yet to say it was done.
  ProcessSnapshot last;
  Circumstances circumstances;
  std::string body;  ///< Its last lines of error output, from before any order to stop.
};

/// A descendant ended while memory or /dev/shm was exhausted, and its planned process lives on.
struct ChildLost {
  static constexpr std::string_view tag = "bereaved";
  size_t process = 0;
  Circumstances circumstances;
};

/// Why the supervisor began to end its tree.
enum class StopReason { ordered, launcher_gone, launcher_silent, keeper_died, signalled };

struct Stopping {
  static constexpr std::string_view tag = "stopping";
  StopReason reason = StopReason::ordered;
  int signal = 0;
};

/// The supervisor is about to end its tree and exit, and has first asked the runtime's trainers for
/// a last checkpoint.
struct Departing {
  static constexpr std::string_view tag = "departing";
  Stopping why;
};

struct Cleared {
  static constexpr std::string_view tag = "cleared";
  std::vector<Descendant> stragglers;  ///< Processes that had outlived their parent.
  std::vector<Descendant> survivors;   ///< Processes that even SIGKILL did not end.
  std::vector<std::string> segments;   ///< The job's files that were removed from /dev/shm.
  bool has_outputs = false;            ///< Whether anything is in DROVER_OUTPUT.
};

/// Answers Forward.
struct Forwarded {
  static constexpr std::string_view tag = "forwarded";
  int signal = 0;
  std::vector<size_t> unhandled;  ///< The processes with no handler for the signal.
};

using Report = std::variant<Hello, Prepared, Probed, Started, Output, Relay, Heartbeat, Exited,
                            ChildLost, Departing, Stopping, Cleared, Waits, Forwarded, Measured>;

/// A message with the attempt that it belongs to.
template <class Message>
struct Stamped {
  int attempt = 0;
  Message message;
};

std::string encode(const Order& order, int attempt);
std::string encode(const Report& report, int attempt);
Stamped<Order> decode_order(Frame frame);
Stamped<Report> decode_report(Frame frame);

}  // namespace drover::protocol

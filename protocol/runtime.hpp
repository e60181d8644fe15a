#pragma once

// What the launcher and a program of the bundled runtime say to each other, through the supervisor.

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "protocol/cause.hpp"
#include "protocol/epoch_costs.hpp"
#include "protocol/frame.hpp"
#include "protocol/job_layout.hpp"

namespace drover::protocol {

/// The descriptors that a runtime program inherits.
namespace inherited {
inline constexpr int channel = 3;
inline constexpr int progress_page = 4;
inline constexpr int tables = 5;  ///< The host's writable tables.
inline constexpr int cache = 6;
inline constexpr int embeddings = 7;
inline constexpr int streams = 8;  ///< A trainer's streams of batches. Servers have none.
// Where the trainer is the user's command, these take the place of `streams`.
inline constexpr int embeddings_file = 8;  ///< For the embeddings that do not fit in memory.
inline constexpr int first_link = 9;       ///< A trainer has a socket to each of its samplers.
}  // namespace inherited

/// Names the socket from which the user's command fetches those descriptors, since a program
/// between it and the supervisor may close what it inherits.
inline constexpr const char* handover_variable = "DROVER_HANDOVER";

/// Start-up is a sequence of gates, and every process waits at each until all have reached it. The
/// last is the barrier: the job is running once it opens.
enum class Gate {
  started,    ///< The program runs; a server has its address.
  probed,     ///< The trainers have done an all-reduce.
  loaded,     ///< The parts are checked, and shared memory is reserved.
  connected,  ///< The caches are full, and every client has had an answer from its servers.
};

// Messages to a process.

/// Who this process is.
struct Assignment {
  static constexpr std::string_view tag = "assignment";
  int host = 0;
  int number = 0;   ///< A server's number, or the rank of a trainer or of a sampler's trainer.
  int sampler = 0;  ///< A sampler's number among its trainer's.

  std::optional<int> gpu;  ///< A trainer's, within CUDA_VISIBLE_DEVICES.
  std::string address;     ///< This host's, for data traffic.
  std::string graph_path;
  std::string model_path;     ///< The directory of JobConfig::model.
  std::string results_path;   ///< Where trainers make the results.
  std::string outgoing_path;  ///< Where trainers leave the results for the launcher.
  std::string kept_path;      ///< Used instead if no checkpoint can remake the results.
  std::vector<std::string>
      checkpoint_dirs;  ///< Checkpoints go to the first, and are read from any.
};

/// The settings that are the same for every process.
struct JobConfig {
  static constexpr std::string_view tag = "briefing";
  std::string secret;
  bool encrypted = true;  ///< Whether calls to servers use mutual TLS.
  /// Every address from which one of the job's hosts may connect to another.
  std::set<std::string> addresses;
  std::string graph_id;
  std::string library_hash;  ///< Of the libdrover.so that a user's trainer must have loaded.
  std::vector<HostLayout> hosts;
  std::vector<std::string> host_names;
  int samplers = 0;
  catalog::TrainSpec train;
  std::optional<ModelFiles> model;
  std::optional<PredictSpec> predict;
  /// Counts the attempts that have written to the first checkpoint directory, earlier jobs' too.
  int generation = 1;
  std::optional<uint64_t> saved_step;  ///< Of the last checkpoint that the launcher knows of.
};

/// Answers CertificateRequest.
struct Certificate {
  static constexpr std::string_view tag = "certificate";
  std::string own;
  std::string authority;  ///< The attempt's, and the only one that its processes trust.
};

struct Release {
  static constexpr std::string_view tag = "release";
  Gate gate = Gate::started;
  std::vector<std::string> servers;  ///< Their "address:port" by number, at the first gate.
};

/// Answers KeyGet, once the key is set.
struct KeyValue {
  static constexpr std::string_view tag = "store-value";
  std::string body;
};

/// Write a checkpoint, and answer with Saved.
struct Save {
  static constexpr std::string_view tag = "save";
  bool stop = false;  ///< Stop training after the checkpoint.
};

/// Every trainer has finished: nobody needs this process any more.
struct Dismiss {
  static constexpr std::string_view tag = "dismiss";
};

using Instruction =
    std::variant<Assignment, JobConfig, Certificate, Release, KeyValue, Save, Dismiss>;

// Messages from a process.

/// A process makes its own key, so that no private key ever travels.
struct CertificateRequest {
  static constexpr std::string_view tag = "certificate-request";
  std::string public_key;
};

struct Reached {
  static constexpr std::string_view tag = "reached";
  Gate gate = Gate::started;
  std::string address;  ///< A server's "address:port".
};

struct KeySet {
  static constexpr std::string_view tag = "store-set";
  std::string key;
  std::string body;
};

struct KeyGet {
  static constexpr std::string_view tag = "store-get";
  std::string key;
};

/// What the user's command has logged, by its own names.
using Logged = std::map<std::string, double>;

/// From rank 0, about the whole job, at the first step and then a few times a second.
struct StepReport {
  static constexpr std::string_view tag = "step";
  int epoch = 0;  ///< From 1.
  int step = 0;   ///< Finished in this epoch.
  int steps = 0;
  double loss = 0;  ///< The mean over this epoch so far.
  double samples_per_second = 0;
  // From the user's command, which has these in place of `loss`.
  int epochs = 0;
  Logged logged;
};

/// From rank 0, about the whole job. `valid` and `test` are absent for an empty split, and for an
/// epoch that was not evaluated.
struct EpochReport {
  static constexpr std::string_view tag = "epoch";
  int epoch = 0;
  double loss = 0;
  double train = 0;
  std::optional<double> valid;
  std::optional<double> test;
  catalog::Metrics directions;  ///< See catalog::by_direction().
  double seconds = 0;           ///< Training alone.
  double eval_seconds = 0;
  double samples_per_second = 0;
  EpochCosts costs;
  std::optional<Logged> logged;  ///< From the user's command, in place of the loss and the metrics.
};

/// From rank 0, before the barrier: training goes on from a checkpoint.
struct Restored {
  static constexpr std::string_view tag = "restored";
  uint64_t step = 0;
  int epochs = 0;  ///< Finished.
  std::vector<std::string> warnings;
};

/// A checkpoint is committed, or has been given up. Rank 0 sends this, but every rank does for the
/// last checkpoint, since the launcher may have lost any of them.
struct Saved {
  static constexpr std::string_view tag = "saved";
  uint64_t step = 0;
  uint64_t bytes = 0;
  double seconds = 0;
  std::string failure;
  bool asked = false;     ///< It answers Save.
  bool stopping = false;  ///< The trainers take no more steps.
};

/// A file that a trainer has left on its host.
struct ResultFile {
  std::string name;  ///< Entries with the same name are pieces of one file.
  int piece = 0;
  std::string path;
  uint64_t size = 0;
  std::string hash;
};

/// A trainer has done all its work.
struct Finished {
  static constexpr std::string_view tag = "finished";
  catalog::Score best;
  std::string weights_digest;
  bool checkpointed = false;  ///< A checkpoint was saved after the last epoch.
  std::vector<ResultFile> files;
  std::vector<std::string> warnings;  ///< From rank 0.
  Logged logged;                      ///< From rank 0: the last value of each name.
};

/// The user's command has begun to iterate a loader whose seeds the ranks divide. All must begin
/// the same passes, in the same order.
struct PassBegun {
  static constexpr std::string_view tag = "pass";
  std::string seeds;  ///< A hash of the seeds and of how they are batched.
  std::string where;  ///< The place in the user's code.
};

/// Something for the user to know, from the user's command.
struct Warning {
  static constexpr std::string_view tag = "warning";
  std::string text;
};

/// Why a process is about to exit.
struct Failure {
  static constexpr std::string_view tag = "failure";
  Cause cause = Cause::exit;  ///< `network` says that it lost a peer, and is itself sound.
  std::string message;
  std::string advice;
  std::string peer;  ///< The process that it lost, if it knows.
};

using ProcessMessage =
    std::variant<CertificateRequest, Reached, KeySet, KeyGet, StepReport, EpochReport, Restored,
                 Saved, Finished, PassBegun, Warning, Failure>;

// A process belongs to one attempt, and the Relay around these messages says which.
std::string encode(const Instruction& instruction);
std::string encode(const ProcessMessage& notice);
Instruction decode_instruction(Frame frame);
ProcessMessage decode_process_message(Frame frame);

}  // namespace drover::protocol

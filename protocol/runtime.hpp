#pragma once

// What the launcher and a program of the bundled runtime say to each other, through the supervisor.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "protocol/cause.hpp"
#include "protocol/epoch_costs.hpp"
#include "protocol/frame.hpp"
#include "protocol/job_spec.hpp"

namespace drover {

/// The descriptors that a runtime program inherits.
namespace inherited {
inline constexpr int link = 3;
inline constexpr int progress_page = 4;
inline constexpr int tables = 5;  ///< The host's writable tables.
inline constexpr int cache = 6;
inline constexpr int ring = 7;  ///< The trainer's ring of batches. Servers have none.
}  // namespace inherited

/// Start-up is a row of gates, and every process waits at each until all have reached it. The last
/// is the barrier: the job is running once it opens.
enum class Gate {
  started,    ///< The program runs; a server has its address.
  probed,     ///< The trainers have done an all-reduce.
  loaded,     ///< The parts are checked, and shared memory is reserved.
  connected,  ///< The caches are full, and every client has had an answer from its servers.
};

// To a process.

/// Who this process is.
struct Assignment {
  static constexpr std::string_view tag = "assignment";
  int host = 0;
  int number = 0;   ///< A server's number, or the rank of a trainer or of a sampler's trainer.
  int sampler = 0;  ///< A sampler's number among its trainer's.
  int threads = 1;
  std::optional<int> gpu;  ///< A trainer's, within CUDA_VISIBLE_DEVICES.
  std::string address;     ///< This host's, for data traffic.
  std::string graph_path;
  std::string model_path;  ///< Where rank 0 leaves the best model.
};

/// What is the same for every process.
struct Briefing {
  static constexpr std::string_view tag = "briefing";
  std::string secret;
  std::string graph_id;
  std::vector<HostLayout> hosts;
  int samplers = 0;
  TrainSpec train;
};

struct Release {
  static constexpr std::string_view tag = "release";
  Gate gate = Gate::started;
  std::vector<std::string> servers;  ///< Their "address:port" by number, at the first gate.
};

/// Answers StoreGet, once the key is set.
struct StoreValue {
  static constexpr std::string_view tag = "store-value";
  std::string body;
};

/// Every trainer has finished: nobody needs this process any more.
struct Dismiss {
  static constexpr std::string_view tag = "dismiss";
};

using Instruction = std::variant<Assignment, Briefing, Release, StoreValue, Dismiss>;

// From a process.

struct Reached {
  static constexpr std::string_view tag = "reached";
  Gate gate = Gate::started;
  std::string address;  ///< A server's "address:port".
};

struct StoreSet {
  static constexpr std::string_view tag = "store-set";
  std::string key;
  std::string body;
};

struct StoreGet {
  static constexpr std::string_view tag = "store-get";
  std::string key;
};

/// From rank 0, about the whole job, at the first step and then a few times a second.
struct StepReport {
  static constexpr std::string_view tag = "step";
  int epoch = 0;  ///< From 1.
  int step = 0;   ///< Finished in this epoch.
  int steps = 0;
  double loss = 0;  ///< The mean over this epoch so far.
  double samples_per_second = 0;
};

/// From rank 0, about the whole job. Accuracies are absent for an empty split, and for an epoch
/// that was not evaluated.
struct EpochReport {
  static constexpr std::string_view tag = "epoch";
  int epoch = 0;
  double loss = 0;
  double train = 0;
  std::optional<double> valid;
  std::optional<double> test;
  double seconds = 0;  ///< Training alone.
  double eval_seconds = 0;
  double samples_per_second = 0;
  EpochCosts costs;
};

/// A trainer has done all its work.
struct Finished {
  static constexpr std::string_view tag = "finished";
  int best_epoch = 0;
  std::string weights_digest;
  std::string model_hash;  ///< Of the file that rank 0 saved.
};

/// Why a process is about to exit.
struct Failure {
  static constexpr std::string_view tag = "failure";
  Cause cause = Cause::exit;  ///< `network` says that it lost a peer, and is itself sound.
  std::string message;
  std::string advice;
  std::string peer;  ///< The process that it lost, if it knows.
};

using Notice =
    std::variant<Reached, StoreSet, StoreGet, StepReport, EpochReport, Finished, Failure>;

// A process belongs to one attempt, and the Relay around these messages says which.
std::string encode(const Instruction& instruction);
std::string encode(const Notice& notice);
Instruction decode_instruction(Frame frame);
Notice decode_notice(Frame frame);

}  // namespace drover

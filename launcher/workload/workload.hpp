#pragma once

#include "budget/footprint.hpp"
#include "launcher/plan/job_spec.hpp"

namespace drover::launcher {

struct Plan;
struct StartContext;
struct Variables;

/// What the state machine and the diagnosis may ask of a process, in place of what it is.
struct ProcessTraits {
  /// How it shows that it is ready for the barrier.
  enum class Readiness {
    gates,      ///< It has a control channel, and says when it reaches each gate.
    started,    ///< It has been executed.
    connected,  ///< The kernel shows it listening, or connected to every server.
  };

  Readiness readiness = Readiness::started;
  /// It reports its steps and its waits on a progress page. Otherwise only its output shows
  /// progress.
  bool has_progress_page = false;
  bool saves = false;         ///< It writes a checkpoint when it is asked to.
  bool is_user_code = false;  ///< It is the user's code, which may do or wait for anything.
  /// Its handler for SIGTERM and SIGINT only exits, so one that takes long has hung.
  bool exits_in_handler = false;

  bool passes_gates() const { return readiness == Readiness::gates; }
};

/// A kind of job: what it runs, what it needs on the hosts, and what decides its result.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual ProcessTraits traits(protocol::Role role) const = 0;
  /// Whether Drover's servers and samplers run, on a graph that `drover partition` made.
  virtual bool has_graph() const { return false; }
  /// Whether the launcher downloads results at the end.
  virtual bool has_results() const { return false; }
  /// Whether the trainers are drover-trainer, or a program that is built like it.
  virtual bool has_builtin_trainer() const { return false; }
  /// Whether a process runs on each host once all trainers have succeeded.
  virtual bool has_after_step() const { return false; }
  /// How long processes get to exit by themselves once the work is done.
  virtual Duration parting_time() const { return 1s; }
  virtual Fingerprint fingerprint(const JobSpec& spec) const = 0;

  // Placing it.

  /// What all hosts' layouts have in common.
  virtual protocol::HostLayout common_layout(const JobSpec& /*spec*/, bool any_gpus) const {
    return {.on_gpus = any_gpus};
  }
  /// For HostLayout::ring_bytes, once the plan has its samplers.
  virtual uint64_t ring_bytes(const Plan& /*plan*/) const { return 0; }
  /// What Drover's own processes take on the host.
  virtual budget::Footprint memory(const Plan& /*plan*/, size_t /*host*/) const { return {}; }
  /// The address that the host must use for data, if the workload dictates one.
  virtual std::optional<std::string> fixed_address(size_t /*host*/) const { return std::nullopt; }
  /// Why the host cannot use that address, if it cannot.
  virtual std::optional<protocol::Problem> check_address(
      size_t /*host*/, const protocol::Prepared& /*prepared*/) const {
    return std::nullopt;
  }
  /// By number, where the servers will listen, if that is known beforehand.
  virtual std::vector<protocol::Endpoint> server_endpoints(const Plan& /*plan*/) const {
    return {};
  }

  // Running it.

  /// Adds what must be on the host to its preflight.
  virtual void prepare(const Plan& plan, size_t host, protocol::Prepare& order) const = 0;
  /// Completes a process, which has its number and its name.
  virtual void specify(const StartContext& start, protocol::ProcessSpec& spec,
                       Variables& variables) const = 0;
};

std::shared_ptr<const Workload> make_workload(const Config& config);

}  // namespace drover::launcher

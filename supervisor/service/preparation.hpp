#pragma once

#include <optional>

#include "base/files.hpp"
#include "protocol/control.hpp"

namespace drover {

/// Works out the environment and the directory that the job's processes get on this host, running
/// the user's set-up for it, and what keeps them from starting.
class Preparation {
 public:
  Preparation(Prepare order, const fs::path& job_directory, const std::string& tag);

  const Prepare& order() const { return order_; }
  /// The set-up's shell, while it runs.
  std::optional<pid_t> setup() const { return setup_; }
  /// With no status, it ran out of time.
  void setup_ended(std::optional<ExitStatus> status);

  /// Once no set-up is running.
  std::vector<Problem> finish();
  /// After finish(): what every process starts from.
  const Spawn& base() const { return base_; }

 private:
  void start_setup();

  Prepare order_;
  std::string tag_;
  Spawn base_;
  std::vector<Problem> problems_;
  std::optional<pid_t> setup_;
  Fd setup_output_;
  Fd setup_environment_;
};

}  // namespace drover

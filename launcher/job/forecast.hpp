#pragma once

#include "launcher/job/events.hpp"

namespace drover::launcher {

/// Warns of trouble that has not ended the job: memory running out, and a trainer that the others
/// wait for. A warning is not repeated until its cause has passed.
class Forecast {
 public:
  explicit Forecast(const Plan& plan) : plan_(plan), hosts_(plan.hosts.size()) {}

  /// Returns new warnings.
  std::vector<std::string> observe(size_t host, const protocol::Heartbeat& heartbeat, Instant now);
  bool is_straggler(size_t process) const { return straggler_ == process; }

 private:
  struct HostTrend {
    uint64_t room = 0;
    Instant since;
    double pace = 0;  ///< Bytes a second by which the room shrinks.
    bool memory_warned = false;
    bool shm_warned = false;
  };
  struct Waits {
    uint64_t microseconds = 0;
    Instant since;
    std::optional<double> share;  ///< The fraction of the last period spent in collectives.
  };

  std::optional<std::string> check_memory(size_t host, const protocol::Heartbeat& heartbeat,
                                          Instant now);
  std::optional<std::string> check_shm(size_t host, const HostMemory& memory);
  bool note_waits(const protocol::ProcessSnapshot& snapshot, Instant now);
  std::optional<std::string> check_straggler();

  const Plan& plan_;
  std::vector<HostTrend> hosts_;
  std::map<size_t, Waits> waits_;
  int new_shares_ = 0;  ///< Shares are compared once each rank has a new one.
  std::optional<size_t> straggler_;
  std::set<size_t> named_;
};

}  // namespace drover::launcher

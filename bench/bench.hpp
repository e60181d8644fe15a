#pragma once

#include <sched.h>

#include "tests/harness/cluster.hpp"

namespace drover::bench {

using namespace testing;

/// Repeated measurements of one figure.
class Figure {
 public:
  void add(double value) { values_.push_back(value); }
  double median() const;
  /// "12.5 ms (11.9 to 14.0, n = 9)".
  std::string text(std::string_view unit, int decimals = 0) const;

 private:
  std::vector<double> values_;
};

void print(std::string_view what, std::string_view figure, std::string_view target = "");
double milliseconds_since(Instant start);
double peak_resident_mib(pid_t pid);
/// Throws unless the launch exited with this code and left nothing behind.
void expect_clean_end(const Cluster& cluster, const Outcome& outcome, int code);

/// While it lives, what this thread starts keeps to one core.
class OneCore {
 public:
  OneCore();
  OneCore(const OneCore&) = delete;
  OneCore& operator=(const OneCore&) = delete;
  ~OneCore() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

struct Usage {
  double seconds = 0;
  double user_seconds = 0;  ///< On the CPU, outside the kernel.
  double peak_mib = 0;
};

/// Runs a command that must succeed, once the disk is idle. With a `limit` it runs in a memory
/// cgroup, which counts the pages of its files too.
Usage measure_command(const Words& argv, std::optional<uint64_t> limit = {});

void partitioning();
void tables();
void sampling();
void loaders();
void temporal_loaders();
void small_workload();
void large_workload();
void model_steps();
void other_workloads();
void python_training();
void accuracy();
void encryption();
void growth();
void more_threads();
void slower_link();
void memory();
void crash_to_verdict();
void supervisor_cost();
void output_flood();
void recovery();
void chaos();
void many_hosts();
void bare_hosts();
void coordinated_launch();
void wide_training();
void simulated_hosts();
void shared_hosts();
void endurance();

}  // namespace drover::bench

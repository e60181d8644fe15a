#pragma once

#include "bench/graphs.hpp"

namespace drover::bench {

/// A model with batches of 1,000, and one thread a trainer.
struct Workload {
  std::vector<int> fanout;
  int hidden = 0;
  double lr = 0;
  int epochs = 0;
  std::string model = "sage";
  /// Link prediction, with a dot decoder and 32 shared negatives. An "epoch" is then 20 steps.
  bool links = false;
  int embedding = 0;   ///< The width of learned rows, with sparse Adam.
  bool typed = false;  ///< On typed_graph(), where only the types without features have those.

  std::string fanout_text() const;
};

inline const Workload small{.fanout = {10, 25}, .hidden = 16, .lr = 0.02, .epochs = 8};
inline const Workload large{.fanout = {5, 10, 15}, .hidden = 256, .lr = 0.003, .epochs = 3};

/// What one job showed.
struct Run {
  double step_ms = 0;  ///< The mean after the first epoch, in which caches of all kinds warm up.
  double first_step_ms = 0;
  double accuracy = 0;  ///< DGL's is on sampled neighbourhoods.
  double evaluation_seconds = 0;
  double epoch_bytes = 0;       ///< Sent by all hosts' network interfaces; DGL's runs only.
  double training_pss_mib = 0;  ///< The peak on any host, if it was watched.
  double peak_pss_mib = 0;      ///< With evaluation.
  std::string output;
};

enum class Watch { time, memory };

/// `settings` are for --set.
Run run_drover(const Cluster& cluster, const Workload& workload, const Words& settings,
               Watch watch = Watch::time);
/// Leaves the model as "model.pt" in the cluster's files.
Run run_dgl(const Cluster& cluster, const Workload& workload, int samplers, bool tuned,
            Watch watch = Watch::time);
/// Tries DistDGL with none up to `most`.
int best_sampler_count(const Cluster& cluster, Workload workload, int most);
/// Of the last run_dgl().
double dgl_accuracy(const Cluster& cluster, const Workload& workload);

struct StepCost {
  double bytes = 0;   ///< Sent by all hosts' network interfaces.
  double cpu_ms = 0;  ///< Of the whole machine.
  double steps_per_epoch = 0;
};

/// From the difference between a short and a longer job, which leaves out all else.
StepCost cost_of_a_step(const Cluster& cluster, int hosts, Workload workload,
                        const Words& settings);

}  // namespace drover::bench

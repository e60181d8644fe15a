#include "dist-runtime/trainer/training.hpp"

#include <cmath>

#include "base/hash.hpp"
#include "dist-runtime/process/fault.hpp"
#include "dist-runtime/trainer/safetensors.hpp"

namespace drover {

Training::Training(Link& link, const Member& member, const Schedule& schedule, Pipeline& batches,
                   Learner& learner, Evaluator& evaluator, Group& group)
    : link_(link),
      member_(member),
      schedule_(schedule),
      batches_(batches),
      learner_(learner),
      evaluator_(evaluator),
      group_(group),
      progress_(link.main_progress()) {}

Finished Training::run() {
  const TrainSpec& train = member_.job.train;
  const bool leader = member_.self.number == 0;
  std::optional<double> best_valid;
  std::vector<NamedArray> best;
  Finished finished;
  progress_.set({.activity = Activity::computing});

  for (int epoch = 1; epoch <= train.epochs; ++epoch) {
    EpochReport report = train_epoch(epoch);
    if (epoch % train.eval_every == 0 || epoch == train.epochs) {
      const Instant start = Clock::now();
      const Accuracy accuracy = evaluator_.evaluate(learner_);
      report.valid = accuracy.valid;
      report.test = accuracy.test;
      report.eval_seconds = to_seconds(Clock::now() - start);
      // Among equals, and with no validation split, the latest wins.
      if (accuracy.valid >= best_valid) {
        best_valid = accuracy.valid;
        best = learner_.weights();
        finished.best_epoch = epoch;
      }
    }
    if (leader) link_.send(report);
  }

  finished.weights_digest = weights_digest(best);
  if (leader) finished.model_hash = save(best, finished.best_epoch);
  progress_.set({.activity = Activity::finished});
  return finished;
}

EpochReport Training::train_epoch(int epoch) {
  const Instant start = Clock::now();
  const uint64_t collective_microseconds = progress_.page().collective_microseconds;
  const auto steps = static_cast<int>(schedule_.steps_per_epoch());
  Totals totals;
  double examples = 0;
  const auto collect = [&] {
    const Totals latest = learner_.take_totals();
    totals.loss += latest.loss;
    totals.correct += latest.correct;
    if (!std::isfinite(totals.loss)) {
      throw Fault(Cause::exit, strf("the loss became {} in epoch {}", std::abs(totals.loss), epoch),
                  "a smaller train.lr, or features of a smaller scale");
    }
  };

  for (int done = 1; done <= steps; ++done) {
    step();
    examples += static_cast<double>(schedule_.global_batch(done - 1));
    if (member_.self.number == 0 && Clock::now() >= next_report_) {
      next_report_ = Clock::now() + 250ms;
      collect();
      link_.send(StepReport{.epoch = epoch,
                            .step = done,
                            .steps = steps,
                            .loss = totals.loss / examples,
                            .samples_per_second = examples / to_seconds(Clock::now() - start)});
    }
  }
  collect();
  const EpochCosts costs = sum_costs(start, collective_microseconds);
  const double seconds = to_seconds(Clock::now() - start);
  return {.epoch = epoch,
          .loss = totals.loss / examples,
          .train = totals.correct / examples,
          .seconds = seconds,
          .samples_per_second = examples / seconds,
          .costs = costs};
}

EpochCosts Training::sum_costs(Instant start, uint64_t collective_microseconds) {
  const Traffic traffic = std::exchange(traffic_, {});
  const auto count = [](uint64_t value) { return static_cast<int64_t>(value); };
  std::array<int64_t, 6> sums{
      (Clock::now() - start) / 1us,
      std::exchange(waited_, {}) / 1us,
      count(progress_.page().collective_microseconds - collective_microseconds),
      count(traffic.remote_rows),
      count(traffic.cached_rows),
      count(traffic.bytes)};
  group_.sum(sums, Activity::reducing_gradients);
  // The host waits for a GPU's compute and for its all-reduce as one.
  if (member_.job.train.on_gpus) sums[2] = 0;
  const auto [all, waiting, reducing, remote, cached, bytes] = sums;
  const auto mean = [&](int64_t microseconds) {
    return static_cast<double>(microseconds) / 1e6 / member_.ranks();
  };
  return {.waiting_seconds = mean(waiting),
          .compute_seconds = mean(all - waiting - reducing),
          .all_reduce_seconds = mean(reducing),
          .remote_rows = static_cast<uint64_t>(remote),
          .cached_rows = static_cast<uint64_t>(cached),
          .network_bytes = static_cast<uint64_t>(bytes)};
}

void Training::step() {
  const Instant start = Clock::now();
  const Batch batch = [&] {
    const Waiting waiting(progress_, Activity::awaiting_batch,
                          static_cast<int>(steps_ % std::max(member_.job.samplers, 1)));
    return batches_.next();
  }();
  waited_ += Clock::now() - start;
  traffic_.remote_rows += batch.shape.traffic.remote_rows;
  traffic_.cached_rows += batch.shape.traffic.cached_rows;
  traffic_.bytes += batch.shape.traffic.bytes;
  const BatchTag tag = schedule_.tag(steps_, member_.self.number);
  if (batch.shape.tag != tag) fail("the ring gave another batch than that of step {}", steps_);

  learner_.compute_gradient(batch, batch_key(member_.job.train.seed, Purpose::dropout, tag));
  batches_.done();
  learner_.update();
  progress_.page().step = ++steps_;
}

std::string Training::save(const std::vector<NamedArray>& weights, int epoch) const {
  progress_.set({.activity = Activity::saving});
  const std::string bytes = to_safetensors(
      weights, {{"model", "sage"},
                {"graph", member_.job.graph_id},
                {"epoch", std::to_string(epoch)},
                {"normalize_features", member_.job.train.normalize_features ? "true" : "false"}});
  write_file(member_.self.model_path, bytes);
  return hash_bytes(bytes);
}

}  // namespace drover

#include "dist-runtime/trainer/training.hpp"

#include <cmath>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "dist-runtime/checkpoint/safetensors.hpp"
#include "dist-runtime/process/fault.hpp"
#include "dist-runtime/trainer/outgoing.hpp"
#include "dist-runtime/trainer/targets.hpp"

namespace drover {
namespace {

constexpr std::string_view best_prefix = "best.";

Instant after(const Timeout& time) {
  return time ? Clock::now() + *time : Instant::max();
}

}  // namespace

Training::Training(const Rank& rank)
    : rank_(rank),
      schedule_(
          make_schedule(rank.member, *make_examples(rank.member, rank.data.manifest, rank.graph))),
      evaluator_(rank, {Split::valid, Split::test}),
      embeddings_(rank),
      checkpoints_(rank.member, rank.group, rank.progress) {
  restore();
  rank.learner.release_memory();
  position_.ranks = rank.member.ranks();
  position_.batch_size = rank.train().batch_size;
  rank.progress.page().step = position_.steps;
}

void Training::restore() {
  Restored restored;
  auto state = checkpoints_.restore(embeddings_.holdings(true), restored.warnings);
  if (!state) {
    // A user's model may begin differently on hosts of different kinds.
    std::string first = rank_.number() == 0 ? to_safetensors(rank_.learner.weights(), {}) : "";
    rank_.group.broadcast(first, 0, Activity::reducing_checkpoint);
    rank_.learner.load(from_safetensors(first), 0);
    if (rank_.train().task.objective == Objective::values) standardize_targets(rank_);
    return embeddings_.initialise();
  }
  position_ = state->position;
  saved_ = true;
  std::vector<NamedArray> arrays = from_safetensors(std::exchange(state->model, {}));
  rank_.learner.load(arrays, position_.steps);
  for (const NamedArray& weight : rank_.learner.weights()) {
    const auto best =
        std::ranges::find(arrays, strf("{}{}", best_prefix, weight.name), &NamedArray::name);
    if (best != arrays.end()) best_.push_back({weight.name, best->shape, std::move(best->values)});
  }
  const bool same_batches =
      position_.ranks == rank_.member.ranks() && position_.batch_size == rank_.train().batch_size;
  if (position_.step > 0 && !same_batches) {
    restored.warnings.push_back(strf(
        "epoch {} begins again with the saved weights, since it was cut into batches of {} for {}",
        position_.epochs + 1, position_.batch_size, counted(position_.ranks, "trainer")));
    position_ = {.steps = position_.steps,
                 .epochs = position_.epochs,
                 .best = position_.best,
                 .stale = position_.stale};
  }
  if (position_.epochs >= rank_.train().epochs && position_.best.epoch == 0) {
    throw Fault(Cause::bad_data,
                strf("the checkpoint is past train.epochs, with {} done and none evaluated",
                     position_.epochs),
                strf("train.epochs = {}, or more", position_.epochs + 1));
  }
  if (const int patience = rank_.train().patience; patience > 0 && position_.stale >= patience) {
    restored.warnings.emplace_back("training had stopped early; to train on, raise train.patience");
  }
  restored.step = position_.steps;
  restored.epochs = position_.epochs;
  if (rank_.number() == 0) rank_.link.send(restored);
}

Ring::Beginning Training::beginning() const {
  return {.batch = uint64_t{schedule_.steps_per_epoch()} * position_.epochs + position_.step,
          .steps = position_.steps};
}

void Training::run(Pipeline& batches) {
  const TrainSpec& train = rank_.train();
  rank_.progress.page().unsaved = true;
  rank_.progress.set({.activity = Activity::computing});
  next_checkpoint_ = after(train.checkpoint_every);
  while (position_.epochs < train.epochs &&
         (train.patience == 0 || position_.stale < train.patience)) {
    EpochReport report{.epoch = position_.epochs + 1};
    const bool evaluated = report.epoch % train.eval_every == 0 || report.epoch == train.epochs;
    if (!train_epoch(batches, report) || (evaluated && !evaluate(report))) {
      checkpoint(stop);
      return rest();
    }
    if (rank_.number() == 0) rank_.link.send(report);
    position_.epochs = report.epoch;
    position_.step = 0;
    position_.loss = position_.correct = position_.seconds = 0;
    saved_ = false;
  }
  // For training on later, and in case the results do not get home.
  if (train.has_checkpoints() && !saved_) checkpoint(due);
  rank_.link.send(save_results());
  // If the launcher goes before it has the model, a checkpoint lets another job bring it home.
  if (!saved_ && rank_.link.await_stop()) checkpoint(stop);
  rest();
}

void Training::rest() const {
  rank_.progress.set({.activity = Activity::finished});
  rank_.progress.page().unsaved = false;
}

void Training::collect() {
  const Totals latest = rank_.learner.take_totals();
  position_.loss += latest.loss;
  position_.correct += latest.correct;
  if (std::isfinite(position_.loss)) return;
  throw Fault(
      Cause::exit,
      strf("the loss became {} in epoch {}", std::abs(position_.loss), position_.epochs + 1),
      "a smaller train.lr, or features of a smaller scale");
}

bool Training::train_epoch(Pipeline& batches, EpochReport& report) {
  Instant start = Clock::now();
  const double seconds_before = position_.seconds;
  const uint64_t collective_microseconds = rank_.progress.page().collective_microseconds;
  const uint32_t steps = schedule_.steps_per_epoch();
  const uint64_t checkpoint_steps = rank_.train().checkpoint_steps;
  double examples = 0;
  for (uint32_t done = 0; done < position_.step; ++done) {
    examples += static_cast<double>(schedule_.global_batch(done));
  }

  uint64_t checkpoint_microseconds = 0;
  while (position_.step < steps) {
    examples += static_cast<double>(schedule_.global_batch(position_.step));
    step(batches);
    uint8_t wishes = confer();
    position_.seconds = seconds_before + to_seconds(Clock::now() - start);
    if (rank_.number() == 0 && Clock::now() >= next_report_) {
      next_report_ = Clock::now() + 250ms;
      collect();
      rank_.link.send(StepReport{.epoch = report.epoch,
                                 .step = static_cast<int>(position_.step),
                                 .steps = static_cast<int>(steps),
                                 .loss = position_.loss / examples,
                                 .samples_per_second = examples / position_.seconds});
    }
    if ((wishes & stop) != 0) return false;
    if (checkpoint_steps > 0 && position_.steps % checkpoint_steps == 0) wishes |= due;
    if (wishes == 0) continue;
    // An epoch's time is that of training alone.
    const Instant paused = Clock::now();
    checkpoint_microseconds -= rank_.progress.page().collective_microseconds;
    checkpoint(wishes);
    checkpoint_microseconds += rank_.progress.page().collective_microseconds;
    start += Clock::now() - paused;
  }
  collect();
  report.costs = sum_costs(start, collective_microseconds + checkpoint_microseconds);
  report.seconds = seconds_before + to_seconds(Clock::now() - start);
  report.loss = position_.loss / examples;
  report.train = position_.correct / examples;
  if (rank_.train().task.objective == Objective::values) report.train = std::sqrt(report.train);
  report.samples_per_second = examples / report.seconds;
  return true;
}

EpochCosts Training::sum_costs(Instant start, uint64_t collective_microseconds) {
  const Traffic traffic = std::exchange(traffic_, {});
  const auto count = [](uint64_t value) { return static_cast<int64_t>(value); };
  std::array<int64_t, 6> sums{
      (Clock::now() - start) / 1us,
      std::exchange(waited_, {}) / 1us,
      count(rank_.progress.page().collective_microseconds - collective_microseconds),
      count(traffic.remote_rows),
      count(traffic.cached_rows),
      count(traffic.bytes)};
  rank_.group.sum(sums, Activity::reducing_gradients);
  // The host waits for a GPU's compute and for its all-reduce as one.
  if (rank_.train().on_gpus) sums[2] = 0;
  const auto [all, waiting, reducing, remote, cached, bytes] = sums;
  const auto mean = [&](int64_t microseconds) {
    return static_cast<double>(microseconds) / 1e6 / rank_.member.ranks();
  };
  return {.waiting_seconds = mean(waiting),
          .compute_seconds = mean(all - waiting - reducing),
          .all_reduce_seconds = mean(reducing),
          .remote_rows = static_cast<uint64_t>(remote),
          .cached_rows = static_cast<uint64_t>(cached),
          .network_bytes = static_cast<uint64_t>(bytes)};
}

void Training::step(Pipeline& batches) {
  const Instant start = Clock::now();
  const Batch batch = [&] {
    const Waiting waiting(
        rank_.progress, Activity::awaiting_batch,
        static_cast<int>(batches_taken_++ % std::max(rank_.member.job.samplers, 1)));
    return batches.next();
  }();
  waited_ += Clock::now() - start;
  const BatchTag tag = schedule_.tag(beginning().batch, rank_.number());
  if (batch.shape.tag != tag) {
    fail("the ring gave another batch than that of step {}", position_.steps);
  }
  const uint64_t exchanged = rank_.embeddings.bytes();
  rank_.learner.compute_gradient(batch, batch_key(rank_.train().seed, Purpose::dropout, tag),
                                 rank_.embeddings.pull(batches.inputs()));
  batches.done();
  if (rank_.train().embedding_dim > 0) {
    rank_.embeddings.push(position_.steps + 1, rank_.learner.embedding_gradient());
  }
  rank_.learner.update();
  traffic_.remote_rows += batch.shape.traffic.remote_rows;
  traffic_.cached_rows += batch.shape.traffic.cached_rows;
  traffic_.bytes += batch.shape.traffic.bytes + rank_.embeddings.bytes() - exchanged;
  ++position_.step;
  rank_.progress.page().step = ++position_.steps;
  saved_ = false;
}

uint8_t Training::confer() {
  uint8_t wishes = rank_.link.take_save_request() ? asked : 0;
  if (rank_.link.stop_requested()) wishes |= stop;
  if (rank_.number() == 0 && Clock::now() >= next_checkpoint_) {
    wishes |= due;
    next_checkpoint_ = Instant::max();
  }
  if (rank_.train().embedding_dim == 0) return rank_.group.vote(wishes);
  // Nobody may read a row until every rank's gradients are in, so here all do wait.
  rank_.group.bitwise_or({&wishes, 1}, Activity::reducing_embeddings);
  return wishes;
}

bool Training::evaluate(EpochReport& report) {
  const Instant start = Clock::now();
  std::optional<Score> score = evaluator_.evaluate();
  if (!score) return false;
  report.valid = score->valid;
  report.test = score->test;
  // Among equals, and with no validation split, the latest wins.
  const std::optional<double> best = position_.best.valid;
  const double gain =
      score->valid && best ? (*score->valid - *best) * (score->metric == "rmse" ? -1 : 1) : 1;
  position_.stale = gain > 0 ? 0 : position_.stale + 1;
  if (gain >= 0) {
    score->epoch = report.epoch;
    score->train = report.train;
    position_.best = *score;
    best_.clear();
    best_ = rank_.learner.weights();
    for (const NamedArray& array : best_) {
      if (std::ranges::all_of(array.values, [](float value) { return std::isfinite(value); }))
        continue;
      throw Fault(Cause::exit, strf("{} is not finite after epoch {}", array.name, report.epoch),
                  "a smaller train.lr, or features of a smaller scale");
    }
    embeddings_.keep_best();
  }
  report.eval_seconds = to_seconds(Clock::now() - start);
  return true;
}

void Training::checkpoint(uint8_t wishes) {
  collect();
  rank_.learner.release_memory();
  Checkpoints::State state{.position = position_};
  if (rank_.number() == 0) {
    std::vector<NamedArray> arrays = rank_.learner.weights();
    std::ranges::move(rank_.learner.moments(), std::back_inserter(arrays));
    for (const NamedArray& best : best_) {
      arrays.push_back({strf("{}{}", best_prefix, best.name), best.shape, best.values});
    }
    state.model = to_safetensors(std::move(arrays), {{"graph", rank_.member.job.graph_id}});
  }
  Saved saved = checkpoints_.save(std::move(state), embeddings_.holdings(position_.best.epoch > 0));
  saved.asked = (wishes & asked) != 0;
  saved.stopping = (wishes & stop) != 0;
  saved_ = saved.failure.empty();
  next_checkpoint_ = after(rank_.train().checkpoint_every);
  if (rank_.number() == 0 || saved.stopping) rank_.link.send(saved);
}

Finished Training::save_results() {
  rank_.progress.set({.activity = Activity::saving});
  Finished finished{.best = position_.best, .checkpointed = saved_, .files = embeddings_.results()};
  Hasher digest;
  for (const NamedArray& array : best_) {
    digest.add(array.name);
    digest.add(std::as_bytes(std::span(array.values)));
  }
  constexpr size_t digits = 16;
  std::vector<uint8_t> hashes(digits * rank_.data.manifest.parts.size());
  for (const ResultFile& file : finished.files) {
    std::copy_n(file.hash.begin(), digits, hashes.data() + digits * file.piece);
  }
  if (rank_.train().embedding_dim > 0) {
    rank_.group.bitwise_or(hashes, Activity::reducing_evaluation);
    digest.add(std::as_bytes(std::span(hashes)));
  }
  finished.weights_digest = digest.digest();

  if (rank_.number() == 0) {
    if (!position_.best.warning.empty()) finished.warnings = {position_.best.warning};
    const std::string bytes = to_safetensors(
        best_, {{"model", rank_.train().architecture.model},
                {"graph", rank_.member.job.graph_id},
                {"epoch", std::to_string(position_.best.epoch)},
                {"normalize_features", rank_.train().normalize_features ? "true" : "false"}});
    const fs::path path = fs::path(rank_.member.self.results_path) / weights_file;
    write_file(path, bytes);
    finished.files.push_back(
        {.name = weights_file, .path = path, .size = bytes.size(), .hash = hash_bytes(bytes)});
  }
  const Assignment& self = rank_.member.self;
  hand_over(finished.files, saved_ ? self.outgoing_path : self.kept_path);
  rank_.progress.set({.activity = Activity::finished});
  return finished;
}

}  // namespace drover

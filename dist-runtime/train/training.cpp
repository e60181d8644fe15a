#include "dist-runtime/train/training.hpp"

#include <cmath>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "budget/footprint.hpp"
#include "dist-runtime/client/checkpoint/safetensors.hpp"
#include "dist-runtime/client/outgoing.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"
#include "dist-runtime/train/load_model.hpp"
#include "dist-runtime/train/tasks/task.hpp"
#include "protocol/fault.hpp"

namespace drover::train {
namespace {

constexpr std::string_view best_prefix = "best.";

}  // namespace

Training::Training(const Rank& rank)
    : rank_(rank),
      evaluation_(rank, {graph::Split::valid, graph::Split::test}),
      embeddings_(rank.session),
      state_(rank.session, rank.collectives,
             {.batch_size = rank.train().batch_size,
              .checkpoint_every = rank.train().checkpoint_every,
              .checkpoint_steps = rank.train().checkpoint_steps}) {
  restore();
  rank.learner.release_memory();
}

void Training::restore() {
  std::vector<std::string> warnings;
  auto model = state_.restore(embeddings_.shards(true), warnings);
  if (!model) {
    // A user's model may begin differently on hosts of different kinds.
    std::string first =
        rank_.number() == 0 ? client::to_safetensors(rank_.learner.weights(), {}) : "";
    rank_.collectives.broadcast(first, 0, protocol::Activity::reducing_checkpoint);
    rank_.learner.load(client::from_safetensors(first), 0);
    rank_.task.initialise(rank_);
    embeddings_.initialise();
    load_model(rank_);  // New nodes keep their first embeddings, which needs no warning.
    return;
  }

  std::vector<client::NamedArray> arrays = client::from_safetensors(std::exchange(*model, {}));
  rank_.learner.load(arrays, position_.steps);
  for (const client::NamedArray& weight : rank_.learner.weights()) {
    const auto best = std::ranges::find(arrays, strf("{}{}", best_prefix, weight.name),
                                        &client::NamedArray::name);
    if (best != arrays.end()) best_.push_back({weight.name, best->shape, std::move(best->values)});
  }
  if (position_.epochs >= rank_.train().epochs && position_.best.epoch == 0) {
    throw protocol::Fault(
        protocol::Cause::bad_data,
        strf("the checkpoint is past train.epochs, with {} done and none evaluated",
             position_.epochs),
        strf("train.epochs = {}, or more", position_.epochs + 1));
  }
  if (const int patience = rank_.train().patience; patience > 0 && position_.stale >= patience) {
    warnings.emplace_back("training had stopped early; to train on, raise train.patience");
  }
  state_.report_restored(std::move(warnings));
}

void Training::open_stream() {
  const catalog::TrainSpec& train = rank_.train();
  const data::SeedSpec seeds = data::training_seeds(train, rank_.data.manifest);
  data::BatchSpec batch = rank_.batch_spec(train.fanout);
  if (rank_.gpu != nullptr) batch = HotRows::for_gpu(std::move(batch));
  if (seeds.kind == data::SeedSpec::Kind::nodes) batch.labelled_type = train.task.target;
  const uint64_t steps = rank_.session.schedule(seeds, train.batch_size).steps_per_epoch();
  uint64_t ring_bytes = rank_.info.host().ring_bytes;
  data::StreamArrays arrays;
  if (rank_.gpu != nullptr && HotRows::suit(batch)) {
    const graph::Manifest& graph = rank_.data.manifest;
    const std::vector<graph::NodeId> nodes = choose_training_nodes(rank_, batch);
    arrays.hot = hot_.emplace(rank_, batch, nodes).set();
    // Every page of a ring is pinned, and is faulted in by each sampler.
    if (nodes.size() == graph.nodes() && !train.ring_size) {
      ring_bytes =
          budget::default_ring_bytes(train, graph, budget::PartSums(graph), rank_.info.job.samplers,
                                     budget::Gathering::from_gpu_cache);
    }
  }
  batches_ = rank_.session.open_stream({.seeds = seeds,
                                        .batch = std::move(batch),
                                        .batch_size = train.batch_size,
                                        .epochs = train.epochs,
                                        .first_batch = steps * position_.epochs + position_.step,
                                        .steps_before = position_.steps},
                                       ring_bytes, arrays);
  if (rank_.gpu != nullptr) batches_->copy_to(*rank_.gpu);
}

void Training::run() {
  open_stream();
  train_and_save();
  batches_->close();  // The samplers have more to do if it has stopped early.
}

void Training::train_and_save() {
  const catalog::TrainSpec& train = rank_.train();
  const auto stop = [&] {
    checkpoint(client::TrainingState::stop_asked);
    state_.end();
  };
  state_.begin();
  if (!rescore_best()) return stop();
  while (position_.epochs < train.epochs &&
         (train.patience == 0 || position_.stale < train.patience)) {
    protocol::EpochReport report{.epoch = position_.epochs + 1};
    const bool evaluated = report.epoch % train.eval_every == 0 || report.epoch == train.epochs;
    if (!train_epoch(report) || (evaluated && !evaluate(report))) return stop();
    if (rank_.number() == 0) rank_.session.channel().send(report);
    state_.count_epoch();
  }
  // Lets training continue later, and covers a failed download of the results.
  if (train.has_checkpoints() && !state_.is_saved())
    checkpoint(client::TrainingState::checkpoint_due);
  rank_.session.channel().send(save_results());
  // If the launcher exits before it has the model, a checkpoint lets another job download it.
  if (!state_.is_saved() && rank_.session.channel().await_stop())
    checkpoint(client::TrainingState::stop_asked);
  state_.end();
}

void Training::collect() {
  const Totals latest = rank_.learner.take_totals();
  position_.loss += latest.loss;
  position_.correct += latest.score;
  if (std::isfinite(position_.loss)) return;
  throw protocol::Fault(
      protocol::Cause::exit,
      strf("the loss became {} in epoch {}", std::abs(position_.loss), position_.epochs + 1),
      "a smaller train.lr, or features of a smaller scale");
}

bool Training::train_epoch(protocol::EpochReport& report) {
  Instant start = Clock::now();
  const double seconds_before = position_.seconds;
  const uint64_t collective_microseconds = rank_.progress.page().collective_microseconds;
  const data::Schedule& schedule = batches_->schedule();
  const uint32_t steps = schedule.steps_per_epoch();

  double examples = 0;
  for (uint32_t done = 0; done < position_.step; ++done) {
    examples += static_cast<double>(schedule.global_batch(done));
  }

  uint64_t checkpoint_microseconds = 0;
  while (position_.step < steps) {
    examples += static_cast<double>(schedule.global_batch(position_.step));
    const uint8_t reasons = step();
    position_.seconds = seconds_before + to_seconds(Clock::now() - start);
    if (rank_.number() == 0 && Clock::now() >= next_report_) {
      next_report_ = Clock::now() + 250ms;
      collect();
      rank_.session.channel().send(
          protocol::StepReport{.epoch = report.epoch,
                               .step = static_cast<int>(position_.step),
                               .steps = static_cast<int>(steps),
                               .loss = position_.loss / examples,
                               .samples_per_second = examples / position_.seconds});
    }
    if ((reasons & client::TrainingState::stop_asked) != 0) return false;

    if (reasons == 0) continue;
    // An epoch's time is that of training alone.
    const Instant paused = Clock::now();
    checkpoint_microseconds -= rank_.progress.page().collective_microseconds;
    checkpoint(reasons);
    checkpoint_microseconds += rank_.progress.page().collective_microseconds;
    start += Clock::now() - paused;
  }
  collect();
  report.costs = sum_costs(start, collective_microseconds + checkpoint_microseconds);
  report.seconds = seconds_before + to_seconds(Clock::now() - start);
  report.loss = position_.loss / examples;
  report.train = rank_.task.train_metric(position_.correct / examples);
  report.samples_per_second = examples / report.seconds;
  return true;
}

protocol::EpochCosts Training::sum_costs(Instant start, uint64_t collective_microseconds) {
  const data::Traffic traffic = std::exchange(traffic_, {});
  const auto count = [](uint64_t value) { return static_cast<int64_t>(value); };
  std::array<int64_t, 6> sums{
      (Clock::now() - start) / 1us,
      std::exchange(waited_, {}) / 1us,
      count(rank_.progress.page().collective_microseconds - collective_microseconds),
      count(traffic.remote_rows),
      count(traffic.cached_rows),
      count(traffic.bytes)};
  rank_.group.sum(sums, protocol::Activity::reducing_gradients);
  // The host waits for a GPU's compute and for its all-reduce as one.
  if (rank_.info.host().on_gpus) sums[2] = 0;
  const auto [all, waiting, reducing, remote, cached, bytes] = sums;
  const auto mean = [&](int64_t microseconds) {
    return static_cast<double>(microseconds) / 1e6 / rank_.info.ranks();
  };
  return {.waiting_seconds = mean(waiting),
          .compute_seconds = mean(all - waiting - reducing),
          .all_reduce_seconds = mean(reducing),
          .remote_rows = static_cast<uint64_t>(remote),
          .cached_rows = static_cast<uint64_t>(cached),
          .network_bytes = static_cast<uint64_t>(bytes)};
}

uint8_t Training::step() {
  const Instant start = Clock::now();
  const data::Batch batch = batches_->next();
  waited_ += Clock::now() - start;
  const uint64_t exchanged = rank_.session.embeddings().bytes();
  rank_.learner.compute_gradient(
      batch, data::batch_key(rank_.train().seed, Purpose::dropout, batch.header().tag),
      rank_.session.embeddings().pull(batches_->inputs()), state_.take_reasons());
  batches_->done();
  if (rank_.train().embedding_dim > 0) {
    data::RowExchange& rows = rank_.session.embeddings();
    rows.push(position_.steps + 1, rank_.train().embedding_lr, rows.pulled(),
              rank_.learner.embedding_gradient());
  }
  const uint8_t voted = rank_.learner.update();
  traffic_.remote_rows += batch.header().traffic.remote_rows;
  traffic_.cached_rows += batch.header().traffic.cached_rows;
  traffic_.bytes += batch.header().traffic.bytes + rank_.session.embeddings().bytes() - exchanged;
  state_.count_step();
  // Nobody may read an embedding until every rank's gradients are in.
  if (rank_.train().embedding_dim > 0) rank_.group.barrier(protocol::Activity::reducing_embeddings);
  return voted | state_.scheduled_reasons();
}

bool Training::evaluate(protocol::EpochReport& report) {
  const Instant start = Clock::now();
  std::optional<catalog::Score> score = evaluation_.evaluate();
  if (!score) return false;
  report.valid = score->valid;
  report.test = score->test;
  report.directions = catalog::by_direction(score->metric, score->all_valid);
  // Among equals, and with no validation split, the latest wins.
  const std::optional<double> best = position_.best.valid;
  const double gain =
      score->valid && best ? catalog::improvement(score->metric, *score->valid, *best) : 1;
  position_.stale = gain > 0 ? 0 : position_.stale + 1;
  if (gain >= 0) {
    score->epoch = report.epoch;
    score->train = report.train;
    position_.best = *score;
    best_.clear();
    best_ = rank_.learner.weights();
    for (const client::NamedArray& array : best_) {
      if (std::ranges::all_of(array.values, [](float value) { return std::isfinite(value); }))
        continue;
      throw protocol::Fault(protocol::Cause::exit,
                            strf("{} is not finite after epoch {}", array.name, report.epoch),
                            "a smaller train.lr, or features of a smaller scale");
    }
    embeddings_.keep_best();
  }
  report.eval_seconds = to_seconds(Clock::now() - start);
  return true;
}

bool Training::rescore_best() {
  if (position_.best.epoch > 0 && position_.eval_fanout != rank_.train().eval_fanout) {
    const auto swap_with_best = [&] {
      rank_.learner.load_weights(std::exchange(best_, rank_.learner.weights()));
      // Other ranks read these embeddings.
      rank_.group.barrier(protocol::Activity::reducing_embeddings);
      embeddings_.swap_with_best();
      rank_.group.barrier(protocol::Activity::reducing_embeddings);
    };
    swap_with_best();
    std::optional<catalog::Score> score = evaluation_.evaluate();
    swap_with_best();
    if (!score) return false;
    score->epoch = position_.best.epoch;
    score->train = position_.best.train;
    position_.best = *score;
  }
  position_.eval_fanout = rank_.train().eval_fanout;
  return true;
}

void Training::checkpoint(uint8_t reasons) {
  collect();
  rank_.learner.release_memory();
  std::string model;
  if (rank_.number() == 0) {
    std::vector<client::NamedArray> arrays = rank_.learner.weights();
    std::ranges::move(rank_.learner.moments(), std::back_inserter(arrays));
    for (const client::NamedArray& best : best_) {
      arrays.push_back({strf("{}{}", best_prefix, best.name), best.shape, best.values});
    }
    model = client::to_safetensors(std::move(arrays), {{"graph", rank_.info.job.graph_id}});
  }
  state_.save(reasons, std::move(model), embeddings_.shards(position_.best.epoch > 0));
}

protocol::Finished Training::save_results() {
  rank_.progress.set({.activity = protocol::Activity::saving});
  protocol::Finished finished{
      .best = position_.best, .checkpointed = state_.is_saved(), .files = embeddings_.results()};
  Hasher digest;
  for (const client::NamedArray& array : best_) {
    digest.add(array.name);
    digest.add(std::as_bytes(std::span(array.values)));
  }
  constexpr size_t digits = 16;
  std::vector<uint8_t> hashes(digits * rank_.data.manifest.parts.size());
  for (const protocol::ResultFile& file : finished.files) {
    std::copy_n(file.hash.begin(), digits, hashes.data() + digits * file.piece);
  }
  if (rank_.train().embedding_dim > 0) {
    rank_.collectives.bitwise_or(hashes, protocol::Activity::reducing_evaluation);
    digest.add(std::as_bytes(std::span(hashes)));
  }
  finished.weights_digest = digest.digest();
  std::ranges::move(embeddings_.write_keys(), std::back_inserter(finished.files));

  if (rank_.number() == 0) {
    if (!position_.best.warning.empty()) finished.warnings = {position_.best.warning};
    const std::string bytes = client::to_safetensors(
        best_, {{"model", rank_.train().model},
                {"graph", rank_.info.job.graph_id},
                {"epoch", std::to_string(position_.best.epoch)},
                {"normalize_features", rank_.train().normalize_features ? "true" : "false"}});
    const fs::path path = fs::path(rank_.info.self.results_path) / protocol::weights_file;
    write_file(path, bytes);
    finished.files.push_back({.name = protocol::weights_file,
                              .path = path,
                              .size = bytes.size(),
                              .hash = hash_bytes(bytes)});
  }
  const protocol::Assignment& self = rank_.info.self;
  client::move_to_outgoing(finished.files, state_.is_saved() ? self.outgoing_path : self.kept_path);
  rank_.progress.set({.activity = protocol::Activity::finished});
  return finished;
}

}  // namespace drover::train

#include "dist-runtime/client/training_state.hpp"

#include "base/text.hpp"

namespace drover::client {

TrainingState::TrainingState(Session& session, Collectives& group, Options options)
    : session_(session),
      options_(options),
      checkpoints_(session.info(), group, session.progress()),
      position_{.ranks = session.info().ranks(), .batch_size = options.batch_size} {}

std::optional<std::string> TrainingState::restore(std::span<const CheckpointShard> shards,
                                                  std::vector<std::string>& warnings) {
  auto state = checkpoints_.restore(std::bind_front(find_shard, shards), warnings);
  if (!state) return std::nullopt;
  Position& saved = state->position;
  if (saved.step > 0 &&
      (saved.ranks != position_.ranks || saved.batch_size != position_.batch_size)) {
    warnings.push_back(strf(
        "epoch {} begins again with the saved weights, since it was cut into batches of {} for {}",
        saved.epochs + 1, saved.batch_size, counted(saved.ranks, "trainer")));
    saved.rewind_epoch();
  }
  saved.ranks = position_.ranks;
  saved.batch_size = position_.batch_size;
  position_ = saved;
  saved_ = true;
  session_.progress().page().step = position_.steps;
  return std::move(state->model);
}

void TrainingState::report_restored(std::vector<std::string> warnings) const {
  if (!is_first()) return;
  session_.channel().send(protocol::Restored{
      .step = position_.steps, .epochs = position_.epochs, .warnings = std::move(warnings)});
}

void TrainingState::begin() {
  session_.progress().page().unsaved = true;
  session_.progress().set({.activity = protocol::Activity::computing});
  schedule_checkpoint();
}

void TrainingState::count_step() {
  ++position_.step;
  session_.progress().page().step = ++position_.steps;
  saved_ = false;
}

uint8_t TrainingState::take_reasons() {
  uint8_t reasons = session_.channel().take_save_request() ? checkpoint_asked : 0;
  if (session_.channel().stop_requested()) reasons |= stop_asked;
  if (is_first() && Clock::now() >= next_checkpoint_) {
    reasons |= checkpoint_due;
    next_checkpoint_ = Instant::max();
  }
  return reasons;
}

uint8_t TrainingState::scheduled_reasons() const {
  return options_.checkpoint_steps > 0 && position_.steps % options_.checkpoint_steps == 0
             ? checkpoint_due
             : 0;
}

void TrainingState::count_epoch() {
  ++position_.epochs;
  position_.rewind_epoch();
  saved_ = false;
}

void TrainingState::save(uint8_t reasons, std::string model,
                         std::span<const CheckpointShard> shards) {
  protocol::Saved saved =
      checkpoints_.save({.position = position_, .model = std::move(model)}, shards);
  saved.asked = (reasons & checkpoint_asked) != 0;
  saved.stopping = (reasons & stop_asked) != 0;
  saved_ = saved.failure.empty();
  schedule_checkpoint();
  if (is_first() || saved.stopping) session_.channel().send(saved);
}

void TrainingState::end() const {
  session_.progress().set({.activity = protocol::Activity::finished});
  session_.progress().page().unsaved = false;
}

void TrainingState::schedule_checkpoint() {
  next_checkpoint_ =
      options_.checkpoint_every ? Clock::now() + *options_.checkpoint_every : Instant::max();
}

}  // namespace drover::client

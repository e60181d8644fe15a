#include "launcher/job/process_messages.hpp"

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/job/tuning.hpp"

namespace drover::launcher {

namespace {

protocol::ProcessMessage read_message(const protocol::Relay& relay) {
  protocol::FrameReader reader;
  reader.feed(relay.body);
  try {
    return protocol::decode_process_message(reader.next().value_or(protocol::Frame{}));
  } catch (const std::exception& error) {
    return protocol::Failure{.message = error.what()};
  }
}

struct MessageHandler {
  void operator()(const protocol::CertificateRequest& request) const {
    std::optional<CertificateAuthority>& authority = job.attempt->authority;
    try {
      if (!authority) authority.emplace();
      job.actions.instruct(job.plan(), process,
                           protocol::Certificate{.own = authority->certify(request.public_key),
                                                 .authority = authority->certificate()});
    } catch (const Error& error) {
      job.actions.warn(error.what());  // The barrier then names the process.
    }
  }

  void operator()(const protocol::Reached& reached) const { lifecycle.arrive(process, reached); }

  void operator()(const protocol::KeySet& set) const {
    for (const size_t waiter : job.attempt->barrier.set(set.key, set.body))
      job.actions.instruct(job.plan(), waiter, protocol::KeyValue{set.body});
  }

  void operator()(const protocol::KeyGet& get) const {
    auto value = job.plan().spec->listing_piece(get.key);
    if (!value) value = job.attempt->barrier.get(process, get.key);
    if (value) job.actions.instruct(job.plan(), process, protocol::KeyValue{std::move(*value)});
  }

  void operator()(const protocol::StepReport& step) const {
    if (!std::exchange(job.attempt->stepped, true)) job.actions.record(FirstStep{});
    job.actions.add(step);
  }

  void operator()(const protocol::EpochReport& epoch) const {
    job.actions.record(EpochDone{.epoch = epoch.epoch,
                                 .loss = epoch.loss,
                                 .train = epoch.train,
                                 .valid = epoch.valid,
                                 .test = epoch.test,
                                 .directions = epoch.directions,
                                 .seconds = epoch.seconds,
                                 .eval_seconds = epoch.eval_seconds,
                                 .samples_per_second = epoch.samples_per_second,
                                 .costs = epoch.costs,
                                 .advice = tuning_advice(job.plan(), epoch),
                                 .logged = epoch.logged});
  }

  void operator()(const protocol::Restored& restored) const {
    for (const std::string& warning : restored.warnings) job.actions.warn(warning);
    if (!is_overtaken(restored.step)) {
      if (restored.warnings.empty() && restored.step < job.saved_step)
        job.actions.warn(strf("the checkpoint of step {} is gone", job.saved_step.value_or(0)));
      job.saved_step = restored.step;
    }
    job.restarts.note_step(restored.step);  // The hosts may have saved it with no launcher there.
    job.actions.record(Resumed{.step = restored.step, .epochs = restored.epochs});
    job.actions.notice(strf("going on from the checkpoint of step {}", restored.step));
  }

  void operator()(const protocol::Saved& saved) const {
    if (saved.stopping && std::exchange(job.attempt->saved_last, true)) return;
    if (saved.failure.empty()) {
      if (is_overtaken(saved.step)) return;
      job.saved_step = job.attempt->saved_step = saved.step;
      job.restarts.note_progress();
      job.actions.record(
          Checkpointed{.step = saved.step, .bytes = saved.bytes, .seconds = saved.seconds});
      if (saved.asked || saved.stopping)
        job.actions.notice(strf("wrote a checkpoint of step {}: {} in {}", saved.step,
                                format_size(saved.bytes), format_duration(saved.seconds)));
    } else if (!saved.stopping) {
      job.actions.warn(
          strf("the checkpoint of step {} was given up, and any earlier ones are kept: {}",
               saved.step, saved.failure));
    }
    if (saved.stopping && lifecycle.is<Saving>()) lifecycle.end_saving(saved.failure);
  }

  void operator()(const protocol::Finished& finished) const {
    Collect& results = job.attempt->results;
    results.best = finished.best;
    results.checkpointed = finished.checkpointed;
    if (!finished.weights_digest.empty()) results.weights_digest = finished.weights_digest;
    results.logged.insert(finished.logged.begin(), finished.logged.end());
    for (const protocol::ResultFile& file : finished.files)
      results.files.emplace_back(job.plan().processes[process].host, file);
    for (const std::string& warning : finished.warnings) job.actions.warn(warning);
    job.attempt->reported.insert(process);
    if (!job.plan().trainers().is_user_code) lifecycle.finish(process);
  }

  void operator()(const protocol::PassBegun& pass) const {
    auto fault = job.attempt->passes.note(process, pass);
    if (fault && !lifecycle.is<TearingDown>()) lifecycle.fail(std::move(*fault));
  }

  void operator()(const protocol::Warning& warning) const {
    job.actions.warn(printable(warning.text));
  }

  void operator()(const protocol::Failure& failure) const {
    lifecycle.fail(ReportedFailure{.process = process, .failure = failure});
  }

  /// Any rank's news of the last checkpoint may arrive before rank 0's of an earlier one.
  bool is_overtaken(uint64_t step) const { return step < job.attempt->saved_step; }

  JobContext& job;
  Lifecycle& lifecycle;
  size_t process;
};

}  // namespace

void handle_message(JobContext& job, Lifecycle& lifecycle, const protocol::Relay& relay) {
  if (lifecycle.is<Regrouping>()) return;
  std::visit(MessageHandler{job, lifecycle, relay.process.value_or(0)}, read_message(relay));
}

}  // namespace drover::launcher

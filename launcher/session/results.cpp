#include "launcher/session/results.hpp"

#include <unistd.h>

#include "base/hash.hpp"

namespace drover {

void prepare_output(const fs::path& output) {
  try {
    make_directories(output);
    if (access(output.c_str(), W_OK | X_OK) != 0) fail_errno("cannot write to {}", output.native());
  } catch (const Error& error) {
    throw error.within("job.output");
  }
}

Task<Collected> collect_results(Remote& remote, Collect what, const Status& status,
                                fs::path output) {
  const std::string job = status.created.job;
  const fs::path draft = output / strf(".{}.draft", job);
  const Trained trained{.best_epoch = what.finished.best_epoch,
                        .weights_digest = what.finished.weights_digest,
                        .output = output / job};
  LocalFault fault;
  try {
    // All of it first: while a slow disk holds up the loop, its host may give up on the launcher.
    std::string model;
    co_await remote.fetch(what.path, [&](std::string_view bytes) { model += bytes; });
    if (hash_bytes(model) != what.finished.model_hash) fail("the model was damaged on its way");
    make_directories(draft);
    write_file(draft / "model.safetensors", model, Durability::synced);
    write_file(draft / "metrics.json", metrics_json(status, trained), Durability::synced);
    if (rename(draft.c_str(), trained.output.c_str()) != 0) {
      fail_errno("cannot create {}", trained.output);
    }
    co_return Collected{trained};
  } catch (const HostError& error) {
    fault = {.cause = Cause::host_lost, .problem = {.what = error.what()}};
  } catch (const Error& error) {
    fault = {.cause = error.disk_full() ? Cause::disk_full : Cause::exit,
             .problem = {.what = error.what()}};
  }
  remove_tree(draft);
  fault.problem.what.insert(0, "training finished, but its results could not be saved: ");
  try {
    const std::string kept = co_await remote.keep(what.path, job + ".safetensors");
    fault.problem.advice =
        strf("the model is kept on {}: copy it from {}", status.created.hosts[0].name, kept);
  } catch (const Error& error) {
    fault.problem.advice =
        strf("run the job again, since the model could not be kept on its host either: {}",
             error.what());
  }
  co_return Collected{fault};
}

}  // namespace drover

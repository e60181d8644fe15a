#include "launcher/session/recorder.hpp"

#include <asio/post.hpp>

#include <atomic>
#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/record/tensorboard.hpp"

namespace drover::launcher {

/// What the writing thread uses. That thread may outlive the recorder, if the disk hangs.
struct Recorder::Shared {
  Shared(Created& created, const Planned& planned, WallTime time, const std::string& first_entry)
      : writer(created, planned, time, first_entry),
        tensorboard(results_here(writer.paths(), created), created.metric) {}

  RecordWriter writer;
  TensorBoardWriter tensorboard;
  bool plots = true;
  bool broken = false;
  std::string request;
  std::string failure;  ///< Of the last entry.
  std::atomic<bool> refreshing = false;

  std::mutex mutex;
  std::function<void(Event)> deliver;  ///< Empty once the recorder is gone.

  void send(Event event) {
    const std::scoped_lock lock(mutex);
    if (deliver) deliver(std::move(event));
  }

  /// The job goes on without this file.
  void plot(const Entry& entry) {
    try {
      if (plots) tensorboard.add(entry);
    } catch (const Error& error) {
      plots = false;
      writer.log(launcher_log,
                 strf("drover: no events for TensorBoard: {}\n", printable(error.what())),
                 Screen::error);
    }
  }

  void report(const Error& error) {
    if (std::exchange(broken, true)) return;
    send(LocalFault{
        .cause = error.disk_full() ? protocol::Cause::disk_full : protocol::Cause::exit,
        .problem = {.what = strf("the launcher on {} cannot keep the job's record and logs: {}",
                                 host_name(), error.what()),
                    .advice = "free some space there, or point DROVER_STATE_DIR at another disk; "
                              "on a coordinator, cluster.scratch"}});
  }
};

Recorder::Recorder(Loop& loop, Created created, const Planned& planned,
                   const std::string& first_entry, std::function<void(const Event&)> deliver,
                   std::function<void()> relieved)
    : async_writer_(std::move(relieved)) {
  const WallTime now = wall_time();
  shared_ = std::make_shared<Shared>(created, planned, now, first_entry);
  shared_->deliver = [&loop, deliver = std::move(deliver)](Event event) {
    asio::post(loop, [deliver, event = std::move(event)] { deliver(event); });
  };
  status_.apply({.time = now, .fact = std::move(created)});
  status_.apply({.time = now, .fact = planned});
}

Recorder::~Recorder() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->deliver = nullptr;
}

const RecordPaths& Recorder::paths() const {
  return shared_->writer.paths();
}

void Recorder::post(size_t bytes, std::function<void(Shared&)> write) {
  async_writer_.post(bytes, [shared = shared_, write = std::move(write)] {
    try {
      write(*shared);
    } catch (const Error& error) {
      shared->report(error);
    }
  });
}

void Recorder::append(const Fact& fact) {
  const Entry entry{.time = wall_time(), .fact = fact};
  status_.apply(entry);
  post(0, [entry](Shared& shared) {
    shared.writer.append(entry);
    shared.plot(entry);
  });
}

void Recorder::log(const std::string& process, const std::string& text, Screen screen) {
  // After a failure, any room left on the disk is kept for the verdict.
  post(text.size(), [process, text, screen](Shared& shared) {
    if (!shared.broken) shared.writer.log(process, text, screen);
  });
}

void Recorder::refresh(Live live) {
  if (shared_->refreshing.exchange(true)) return;
  live.time = wall_time();
  post(0, [live = std::move(live)](Shared& shared) {
    shared.refreshing = false;
    const std::string request = try_read_file(shared.writer.paths().kill_request()).value_or("");
    const std::string requested = contains(request, "now") ? "now" : "stop";
    // An empty file is a request too: it may be all that a full disk allows.
    if (path_exists(shared.writer.paths().kill_request()) && shared.request != requested &&
        shared.request != "now") {
      shared.request = requested;
      shared.send(Interrupted{.now = requested == "now"});
    }
    if (!shared.broken) shared.writer.replace(live);
  });
}

bool Recorder::flush(Duration patience) const {
  return async_writer_.drain(patience);
}

std::optional<std::string> Recorder::finish(const Ended& ended, Live live) {
  const Entry entry{.time = wall_time(), .fact = ended};
  live.time = entry.time;
  status_.apply(entry);
  status_.live = live;
  post(0, [live = std::move(live)](Shared& shared) {
    if (!shared.broken) shared.writer.replace(live);
  });
  post(0, [entry](Shared& shared) {
    try {
      shared.writer.finish(entry);
    } catch (const Error& error) {
      shared.failure = error.what();
    }
  });
  if (!flush()) return strf("{} does not answer", paths().directory.native());
  return shared_->failure.empty() ? std::nullopt : std::optional(shared_->failure);
}

}  // namespace drover::launcher

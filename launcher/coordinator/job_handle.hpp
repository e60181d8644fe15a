#pragma once

// How the commands read and steer a job, whether its launcher runs here or on a coordinator.

#include "launcher/coordinator/client.hpp"
#include "launcher/record/reader.hpp"

namespace drover::launcher {

/// The job's coordinator stays out of reach, so nothing is known of how the job ends.
struct OutOfReach : Error {
  using Error::Error;
};

/// A job, and the files of its record on this machine.
class JobHandle {
 public:
  /// How much of the record must be current.
  enum class Detail { state, logs, screen };

  explicit JobHandle(RecordPaths paths) : paths_(std::move(paths)) {}
  virtual ~JobHandle() = default;

  const RecordPaths& paths() const { return paths_; }
  /// Gives the last known state, marked as stale, if a coordinator does not answer.
  virtual const Status& refresh(Detail detail) = 0;
  /// For a loop that waits for the job's end: like refresh(), after a pause if nothing is new. It
  /// rides out a broken link, and throws OutOfReach after timeouts.reconnect.
  virtual const Status& follow(Detail detail) = 0;
  /// Whether, at the last of those calls, the launcher had exited and all of the detail was here.
  bool is_done() const { return done_; }

  /// False if the request could not be delivered.
  virtual bool request_stop(bool now) = 0;
  // These are for a job that is over, and return a sentence for each thing that they could not do.
  virtual std::vector<std::string> sweep(bool now) = 0;
  /// Brings the results and outputs that are not here. With `again`, also those that were removed.
  virtual std::vector<std::string> fetch(bool again) = 0;

  /// Gets the lines about the link to a coordinator.
  std::function<void(std::string_view)> print;

 protected:
  RecordPaths paths_;
  RecordReader reader_{paths_};
  bool done_ = false;
};

/// `coordinator` is a connection to use, if there is one already.
std::unique_ptr<JobHandle> open_job(const RecordPaths& paths,
                                    std::shared_ptr<Coordinator> coordinator = nullptr);

/// How a job was handed to its coordinator; none if it has none.
std::optional<Coordinated> read_coordinated(const RecordPaths& paths);

/// The current states of the named jobs. Says so if any is only the last known one.
std::vector<Status> read_jobs(const std::vector<std::string>& names);

/// Opens jobs, with one connection for each coordinator.
class JobDirectory {
 public:
  std::unique_ptr<JobHandle> open(const RecordPaths& paths);
  std::shared_ptr<Coordinator> coordinator_at(const CoordinatorAddress& address);

 private:
  std::map<std::string, std::shared_ptr<Coordinator>> coordinators_;
};

}  // namespace drover::launcher

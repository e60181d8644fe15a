#pragma once

#include "launcher/job/job.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// Receives a job's events, for the screen and the record.
class JobObserver {
 public:
  virtual ~JobObserver() = default;

  virtual void note(const Fact& /*fact*/) {}
  virtual void note(const Notice& /*notice*/) {}
  virtual void note(const protocol::StepReport& /*step*/) {}
  virtual void note(const protocol::Output& /*output*/) {}
  /// Called a few times a second.
  virtual void look_at(const Job& /*job*/) {}
  /// Whether the hosts should hold their output back.
  virtual bool congested() const { return false; }
  virtual Task<Collected> collect(std::vector<Remote*> /*hosts*/, Collect /*what*/) {
    co_return Collected{};
  }
  /// The last thing that is done. `hosts` may have files in DROVER_OUTPUT; with `others`, so may
  /// some that the job has lost. Returns how the job has ended after all.
  virtual Task<Ended> conclude(Ended ended, std::vector<Remote*> /*hosts*/, bool /*others*/) {
    co_return ended;
  }
};

}  // namespace drover::launcher

#pragma once

#include <exception>
#include <functional>
#include <mutex>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/mapping.hpp"
#include "protocol/progress.hpp"
#include "protocol/runtime.hpp"

namespace drover::data {

/// A runtime process's channel to the launcher, and its progress page. Any thread may send; only
/// the main one receives. Waits have no deadline here: the launcher holds it, and ends the process.
class ControlChannel {
 public:
  /// Takes over the inherited descriptors.
  ControlChannel();
  /// Fetches them from the supervisor's socket.
  explicit ControlChannel(const fs::path& handover);

  /// This process's descriptor for one of protocol::inherited.
  int descriptor(int number) const {
    return fetched_.empty() ? number : fetched_.at(number - protocol::inherited::channel).get();
  }
  pid_t supervisor_pid() const { return supervisor_pid_; }

  void send(const protocol::ProcessMessage& message);

  template <class Expected>
  Expected receive() {
    protocol::Instruction instruction = next();
    auto* expected = std::get_if<Expected>(&instruction);
    if (expected == nullptr) fail("the launcher sent something other than {}", Expected::tag);
    return std::move(*expected);
  }

  /// Waits at the gate until every process of the job has reached it.
  protocol::Release pass(protocol::Gate gate, const std::string& address = "");

  /// These two poll without waiting: whether a checkpoint has been requested since the last call,
  /// and whether a stop has ever been requested.
  bool take_save_request();
  bool stop_requested();
  /// Waits until a stop is asked for, and returns true, or until the process is dismissed.
  bool await_stop();
  bool dismissed() const { return dismissed_; }

  protocol::Progress main_progress() const { return {page(), page().main}; }
  protocol::Progress sampling_progress() const { return {page(), page().sampling}; }

  /// Tells the launcher why this process cannot go on, and prints it.
  void report(const std::exception_ptr& failure) noexcept;

 private:
  void map_page();
  protocol::Instruction next();
  /// Returns the instruction, unless it is one that may come at any time.
  std::optional<protocol::Instruction> set_aside(protocol::Frame frame);
  void read_channel();
  void read_requests();
  protocol::ProgressPage& page() const {
    return *reinterpret_cast<protocol::ProgressPage*>(page_.bytes().data());
  }

  std::vector<Fd> fetched_;
  pid_t supervisor_pid_ = 0;
  Mapping page_;
  protocol::FrameReader reader_;
  std::mutex sending_;
  bool save_requested_ = false;
  bool stop_requested_ = false;
  bool dismissed_ = false;
};

}  // namespace drover::data

#pragma once

#include "launcher/transport/queries.hpp"

namespace drover::launcher {

/// The supervisor's file on the launch machine.
struct SupervisorBuild {
  static SupervisorBuild load();
  /// Where hosts keep the supervisor, under their scratch directory.
  std::string copy_path() const { return "bin/drover-supervisor-" + hash; }

  std::string path;
  std::string hash;
};

/// Opens connections to hosts, and holds what one launcher's connections share.
class Dialer {
 public:
  /// sshd and jump hosts drop bursts.
  static constexpr int most_at_once = 64;

  Dialer(Loop& loop, Access access, Duration patience);

  Task<std::shared_ptr<Connection>> connect(HostSpec host);
  /// Hosts may share a home, so one gets the supervisor ahead of the others. The first caller gets
  /// true at once, and must call end_first_upload(). The others wait for that, for a few seconds.
  Task<bool> begin_first_upload();
  void end_first_upload();

  /// Tells the user of a host key that was accepted unseen. By default it writes to stderr.
  std::function<void(const std::string&)> notice;

  Loop& loop() const { return loop_; }
  const Access& access() const { return access_; }
  const SupervisorBuild& build() const { return build_; }

 private:
  Loop& loop_;
  Access access_;
  Duration patience_;
  SupervisorBuild build_ = SupervisorBuild::load();
  int connecting_ = 0;
  Signal slot_freed_;
  enum class Upload { awaited, under_way, over } first_upload_ = Upload::awaited;
  Signal uploaded_{loop_};
  Alarm upload_deadline_{loop_};
  SharedQueries queries_{loop_};
};

}  // namespace drover::launcher

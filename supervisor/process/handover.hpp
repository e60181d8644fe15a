#pragma once

#include <span>
#include <vector>

#include "base/async.hpp"
#include "base/files.hpp"

namespace drover::supervisor {

/// Gives descriptors to the first process that connects to a socket in the job's directory, which
/// only the user can enter.
class Handover {
 public:
  Handover(Loop& loop, fs::path path, std::span<const int> descriptors);

  /// The object must then last as long as the loop.
  void begin(Loop& loop) { start(loop, serve()); }
  const fs::path& path() const { return path_; }
  /// Lets go of the descriptors, if nobody has come for them.
  void close();

 private:
  Task<> serve();

  fs::path path_;
  Descriptor listener_;
  std::vector<Fd> descriptors_;
};

}  // namespace drover::supervisor

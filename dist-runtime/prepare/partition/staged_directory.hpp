#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/files.hpp"

namespace drover::prepare {

/// A directory that appears whole under its name on commit(), or not at all. It is built as
/// NAME.partial, which the next run clears if this one is killed. On SIGINT, SIGTERM or SIGHUP it
/// is cleared at once and the program exits, so a program makes one, before it starts any thread.
class StagedDirectory {
 public:
  /// Refuses if something is there already. With `replace` it refuses only what lacks the file
  /// `marker`, so that a mistyped name cannot cost a folder of something else.
  StagedDirectory(const fs::path& path, bool replace, const std::string& marker);
  StagedDirectory(const StagedDirectory&) = delete;
  StagedDirectory& operator=(const StagedDirectory&) = delete;
  ~StagedDirectory();

  /// Where to write.
  const fs::path& draft() const { return draft_; }
  void commit();

 private:
  struct State {
    std::mutex mutex;
    bool settled = false;
  };

  void clear_when_interrupted();

  std::shared_ptr<State> state_ = std::make_shared<State>();
  fs::path path_;
  fs::path workspace_;
  fs::path draft_;
  Fd lock_;
  bool replace_;
};

}  // namespace drover::prepare

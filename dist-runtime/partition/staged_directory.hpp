#pragma once

#include <string>

#include "base/files.hpp"

namespace drover {

/// A directory that appears whole under its name on commit(), or not at all. It is built as
/// NAME.partial, which the next run clears if this one is killed.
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
  fs::path path_;
  fs::path workspace_;
  fs::path draft_;
  Fd lock_;
  bool replace_;
};

}  // namespace drover

#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/units.hpp"

namespace drover::prepare {

/// What every stage of partitioning is given: a memory limit, a disk for what exceeds it, and a way
/// to tell the user things.
class Workspace {
 public:
  /// Callbacks for messages and progress. Either may be left empty.
  struct Reporter {
    std::function<void(const std::string&)> say;
    std::function<void(std::string_view doing, uint64_t done, uint64_t total)> progress;
  };
  struct SummaryLine {
    std::string subject;
    std::string text;
    bool operator==(const SummaryLine&) const = default;
  };

  Workspace(fs::path directory, uint64_t memory, Reporter reporter = {})
      : directory_(std::move(directory)), memory_(memory), reporter_(std::move(reporter)) {}

  uint64_t memory() const { return memory_; }
  /// Throws if `what` needs more than the limit.
  void require_memory(uint64_t bytes, std::string_view what) const;
  /// A file with no name, which vanishes however this process ends.
  Fd scratch_file() const;
  const fs::path& directory() const { return directory_; }

  void say(const std::string& line) const;
  void progress(std::string_view doing, uint64_t done, uint64_t total) const;
  /// Gives each distinct warning once, however often its file is read.
  void warn(const std::string& text);
  /// Warns that a table's values are unlike a model's training rows. The graph keeps the `text`.
  void warn_of_drift(const std::string& table, std::string text);
  const std::vector<std::string>& drift() const { return drift_; }
  /// Adds a line to the final summary of how the input was interpreted.
  void note(std::string subject, std::string text);
  const std::vector<SummaryLine>& findings() const { return summary_; }

 private:
  fs::path directory_;
  uint64_t memory_;
  Reporter reporter_;
  std::set<std::string> warnings_;
  std::vector<std::string> drift_;
  std::vector<SummaryLine> summary_;
};

}  // namespace drover::prepare

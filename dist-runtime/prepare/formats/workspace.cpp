#include "dist-runtime/prepare/formats/workspace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace drover::prepare {

void Workspace::require_memory(uint64_t bytes, std::string_view what) const {
  if (bytes <= memory_) return;
  fail("{} need {} of memory, and the limit is {}; raise --memory, or use a larger machine", what,
       format_size(bytes), format_size(memory_));
}

Fd Workspace::scratch_file() const {
  // O_TMPFILE is missing from the network file systems on which graphs often live.
  const std::string path = directory_ / ("scratch-" + random_hex(12));
  Fd file = open_file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  unlink(path.c_str());
  return file;
}

void Workspace::say(const std::string& line) const {
  if (reporter_.say) reporter_.say(line);
}

void Workspace::progress(std::string_view doing, uint64_t done, uint64_t total) const {
  if (reporter_.progress) reporter_.progress(doing, done, total);
}

void Workspace::warn(const std::string& text) {
  constexpr size_t most = 40;  // A thousand shards may each have the same to say.
  if (warnings_.size() > most || !warnings_.insert(text).second) return;
  say("warning: " + (warnings_.size() > most ? "further warnings are left out" : text));
}

void Workspace::warn_of_drift(const std::string& table, std::string text) {
  warn(strf("{}: {}", table, text));
  if (std::ranges::count(drift_, text) == 0) drift_.push_back(std::move(text));
}

void Workspace::note(std::string subject, std::string text) {
  SummaryLine finding{.subject = std::move(subject), .text = std::move(text)};
  if (std::ranges::count(summary_, finding) == 0) summary_.push_back(std::move(finding));
}

}  // namespace drover::prepare

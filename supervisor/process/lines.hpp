#pragma once

#include <string>
#include <string_view>

namespace drover::supervisor {

/// Cuts a process's output into whole lines, in bounded memory. A carriage return ends a line too,
/// so that a progress bar is seen as it goes.
class LineCutter {
 public:
  /// A longer line is cut into pieces of this length.
  static constexpr size_t max_line = 65536;

  /// The lines that these bytes complete, each ended by "\n".
  std::string feed(std::string_view bytes);
  /// The unfinished line, if there is one, ended by "\n".
  std::string finish();
  std::string_view unfinished() const { return line_; }

 private:
  std::string line_;
  bool just_broken_ = false;  ///< By a carriage return or by length: a "\n" now adds no line.
};

/// The last lines of a stream, enough for a deep Python traceback.
class Tail {
 public:
  static constexpr size_t max_bytes = 65536;

  void add(std::string_view lines);
  std::string text() const;

 private:
  std::string text_;
};

}  // namespace drover::supervisor

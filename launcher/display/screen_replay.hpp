#pragma once

#include <deque>

#include "base/terminal.hpp"
#include "launcher/record/reader.hpp"

namespace drover::launcher {

/// Shows what a job's launcher has shown, or would have, from its record: each line once, in order.
class ScreenReplay {
 public:
  /// With `only_stderr`, stdout is left alone. With `from_tail`, a long history is cut to its end.
  ScreenReplay(RecordPaths paths, bool only_stderr, bool from_tail)
      : paths_(std::move(paths)), only_stderr_(only_stderr), from_tail_(from_tail) {}

  /// Prints what is new, as far as the logs have it. `progress` stays at the bottom of a terminal.
  void show_new(const std::string& progress);
  /// For anything else that goes to stderr meanwhile.
  void print(std::string_view text);

 private:
  struct Piece {
    Screen screen = Screen::none;
    off_t offset = 0;
    size_t bytes = 0;
    std::string process;
  };

  void read_index();
  void cut_history();
  /// False if its log does not have it yet.
  bool show_piece(const Piece& piece);
  void set_progress(std::string line);

  RecordPaths paths_;
  bool only_stderr_;
  bool from_tail_;
  Terminal terminal_{2};
  off_t offset_ = 0;
  std::deque<Piece> pending_;
  std::string progress_;
};

}  // namespace drover::launcher

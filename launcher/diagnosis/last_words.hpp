#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::launcher {

/// What a process's last output says about its end.
struct LastWords {
  /// The closing Python tracebacks, whole; or else the last few lines.
  std::vector<std::string> lines;
  /// The first real error in `lines`; empty if no line looks like one.
  std::string error;
  /// Whether a traceback is the last thing that the process wrote.
  bool ends_in_traceback = false;
  /// Whether the error only says that another process went away.
  bool lost_peer = false;
  /// Whether that error comes from the library that connects the job's processes, not any socket.
  bool lost_peer_for_certain = false;
  bool no_space = false;
  bool port_taken = false;
};

LastWords read_last_words(std::string_view output);

/// Whether an error only says that another process went away.
bool tells_of_lost_peer(std::string_view error);

/// Whether the line has any of the phrases, which are in lower case, in any case.
bool mentions(std::string_view line, std::initializer_list<std::string_view> phrases);
/// PyTorch puts "[rank3]: " before each line of a traceback.
std::string_view without_rank(std::string_view line);

}  // namespace drover::launcher

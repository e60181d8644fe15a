#include "launcher/diagnosis/last_words.hpp"

#include <algorithm>
#include <span>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/devices.hpp"

namespace drover::launcher {
namespace {

constexpr size_t plain_lines = 10;
constexpr size_t traceback_lines = 400;
constexpr size_t line_bytes = 500;

struct Traceback {
  size_t first = 0;
  size_t error = 0;  ///< The line that names the exception.
};

std::vector<Traceback> find_tracebacks(std::span<const std::string> output) {
  std::vector<Traceback> found;
  for (size_t at = 0; at < output.size(); ++at) {
    // If two threads print tracebacks at once, the first goes on after the second's error.
    const bool resumed = !found.empty() && at <= found.back().error + 3 &&
                         without_rank(output[at]).starts_with("  File \"");
    if (!resumed && !contains(output[at], "Traceback (most recent call last):")) continue;
    Traceback traceback{.first = at};
    const auto continues = [&](std::string_view line) {
      return without_rank(line).starts_with(' ') || contains(line, "Traceback (most recent");
    };
    while (at + 1 < output.size() && continues(output[at])) ++at;
    traceback.error = at;
    found.push_back(traceback);
  }
  return found;
}

void quote(std::span<const std::string> output, LastWords& words) {
  for (size_t at = 0; at < output.size(); ++at) {
    if (output.size() > traceback_lines && at == traceback_lines / 2) {
      words.lines.push_back(strf("({} lines are left out)", output.size() - traceback_lines));
      at += output.size() - traceback_lines;
    }
    words.lines.push_back(output[at]);
  }
}

/// The last error of NCCL's in the output, with its cause.
std::string last_nccl_error(std::string_view output) {
  const size_t at = std::min(output.rfind("NCCL error"), output.size());
  const std::string error = with_nccl_cause(output.substr(output.rfind('\n', at) + 1));
  return printable(error.substr(0, 2 * line_bytes));
}

bool tells_of_taken_port(std::string_view error) {
  return mentions(error, {"address already in use"});
}

}  // namespace

bool mentions(std::string_view line, std::initializer_list<std::string_view> phrases) {
  const std::string text = lowercase(line);
  return std::ranges::any_of(phrases,
                             [&](std::string_view phrase) { return contains(text, phrase); });
}

std::string_view without_rank(std::string_view line) {
  const size_t end = line.find("]:");
  if (!line.starts_with("[rank") || end == std::string_view::npos) return line;
  return line.substr(std::min(end + 3, line.size()));
}

// The phrases of Gloo, NCCL, c10d's store, gRPC and Python's sockets.
bool tells_of_lost_peer(std::string_view error) {
  if (tells_of_taken_port(error)) return false;  // That is a DistNetworkError too.
  return mentions(error, {"connection closed by", "connection reset", "connection refused",
                          "broken pipe", "remote process exited", "ncclremoteerror",
                          "socket closed", "distnetworkerror", "connection was likely closed",
                          "failed to recv", "connectfullmesh failed", "socket unexpectedly closed",
                          "gloo/transport/tcp/pair.cc", "caught collective operation timeout"});
}

LastWords read_last_words(std::string_view output) {
  std::vector<std::string> all;
  for (const std::string_view line : lines(output)) {
    // LibTorch follows an error with dozens of C++ frames.
    const std::string_view bare = without_rank(line);
    if (trim(bare).empty() || bare.starts_with("frame #") ||
        bare.starts_with("Exception raised from")) {
      continue;
    }
    all.push_back(printable(line.substr(0, line_bytes)) + (line.size() > line_bytes ? "..." : ""));
  }
  const std::span<const std::string> kept = all;
  LastWords words;

  // One error leads to the next with a line or two between them. Further apart than that, the
  // earlier one was caught and the program went on.
  constexpr size_t gap = 4;
  const auto tracebacks = find_tracebacks(kept);
  if (!tracebacks.empty() && kept.size() - tracebacks.back().error <= 2 * plain_lines) {
    size_t first = tracebacks.size() - 1;
    while (first > 0 && tracebacks[first].first - tracebacks[first - 1].error <= gap) --first;
    quote(kept.subspan(tracebacks[first].first), words);
    words.error = trim(without_rank(kept[tracebacks[first].error]));
    words.ends_in_traceback = kept.size() - tracebacks.back().error <= gap;
  } else {
    quote(kept.last(std::min(kept.size(), plain_lines)), words);
    const auto error =
        std::find_if(words.lines.rbegin(), words.lines.rend(), [](std::string_view line) {
          return tells_of_lost_peer(line) ||
                 mentions(line, {"error", "fatal", "what():", "assert", "fail", "cannot",
                                 "not found", "no such", "no space"});
        });
    if (error != words.lines.rend()) words.error = trim(without_rank(*error));
    // PyTorch follows a GPU's error with lines of advice, which mention errors too.
    const auto device = std::ranges::find_if(words.lines, is_device_error);
    if (device != words.lines.end() && (is_nccl_error(*device) || !tells_of_lost_peer(words.error)))
      words.error = trim(without_rank(*device));
  }
  if (is_nccl_error(words.error) && contains(output, "NCCL error"))
    words.error = last_nccl_error(output);
  words.lost_peer = tells_of_lost_peer(words.error);
  words.lost_peer_for_certain =
      words.lost_peer && mentions(words.error, {"gloo", "nccl", "c10d", "distnetwork",
                                                "distbackend", "closed by peer"});
  words.no_space = mentions(words.error, {"no space left on device", "disk quota exceeded"});
  words.port_taken = tells_of_taken_port(words.error);
  return words;
}

}  // namespace drover::launcher

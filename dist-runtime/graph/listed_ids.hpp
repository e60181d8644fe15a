#pragma once

// The rows of `predict --ids` and `--pairs`, as drover-graph reads them for the trainers.

#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "dist-runtime/graph/times.hpp"

namespace drover::graph {

struct ListedIds {
  uint64_t line = 0;
  Time time = timeless;
  std::array<std::string_view, 2> ids;  ///< The second only for a pair.

  void append_to(std::string& bytes) const {
    const Header header{line, time, {ids[0].size(), ids[1].size()}};
    bytes.append(reinterpret_cast<const char*>(&header), sizeof header)
        .append(ids[0])
        .append(ids[1]);
  }

  /// Takes the first row off `bytes`, into which it points. None if they are empty.
  static std::optional<ListedIds> take(std::string_view& bytes) {
    if (bytes.empty()) return std::nullopt;
    Header header{};
    std::memcpy(&header, cut(bytes, sizeof header).data(), sizeof header);
    return ListedIds{
        header.line, header.time, {cut(bytes, header.sizes[0]), cut(bytes, header.sizes[1])}};
  }

 private:
  struct Header {
    uint64_t line;
    Time time;
    std::array<uint64_t, 2> sizes;
  };

  static std::string_view cut(std::string_view& bytes, size_t size) {
    if (size > bytes.size()) fail("the list of ids is cut short");
    return std::exchange(bytes, bytes.substr(size)).substr(0, size);
  }
};

}  // namespace drover::graph

// Seeded, and quick. `./dev fuzz` searches the same targets for longer.

#include "dist-runtime/formats/fields.hpp"
#include "dist-runtime/kernels/random.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

std::string mutate(std::string bytes, Key key) {
  constexpr std::string_view telling = "\"',;\t \r\n#-09()[]{}:\xff\x01";
  for (uint64_t change = 0; change <= key.at(0).below(3) && !bytes.empty(); ++change) {
    const Key draw = key.at(1).at(change);
    // Most of a graph.dgl is padding at its start.
    const size_t first = bytes.size() > 4096 && draw.at(4).below(8) > 0 ? 4096 : 0;
    const size_t at = first + draw.at(0).below(bytes.size() - first);
    const size_t length = 1 + draw.at(1).below(12);
    const char letter = telling[draw.at(2).below(telling.size())];
    switch (draw.at(3).below(6)) {
      case 0:
        bytes[at] = letter;
        break;
      case 1:
        bytes[at] = static_cast<char>(bytes[at] ^ 1 << length % 8);
        break;
      case 2:
        bytes.insert(at, length, letter);
        break;
      case 3:
        bytes.insert(at, bytes.substr(at, length));
        break;
      case 4:
        bytes.erase(at, length);
        break;
      default:
        bytes.resize(at);
    }
  }
  return bytes;
}

TEST_CASE("Each parser takes its seeds, and gives a sound graph or an error for damaged ones") {
  const TemporaryDirectory files;
  for (const FuzzTarget& target : fuzz_targets()) {
    const Words seeds = target.seeds();
    INFO(target.name);
    for (const std::string& seed : seeds) REQUIRE_NOTHROW(target.run(files, seed));
    int refused = 0;
    for (uint64_t trial = 0; trial < 200; ++trial) {
      const std::string bytes = mutate(seeds[trial % seeds.size()], Key(trial, Purpose::trial));
      CAPTURE(trial);
      refused += accepts(target, files, bytes) ? 0 : 1;
    }
    CHECK(refused > 20);
  }
}

TEST_CASE("Any fields come back as they were written, with any separator and line end") {
  constexpr std::string_view alphabet = "ab0 ,;\t\"#\r\n";
  for (uint64_t trial = 0; trial < 300; ++trial) {
    const Key key(trial, Purpose::trial);
    const char separator = std::string_view(",;\t |")[trial % 5];
    const std::string line_end = std::array{"\n", "\r\n", "\r"}[trial % 3];
    // One long first line moves the rest across the reader's buffer.
    std::string text = "#" + std::string(65'500 + trial % 40, 'x') + line_end;
    std::vector<Words> rows(4);
    for (size_t cell = 0; cell < 12; ++cell) {
      std::string& field = rows[cell / 3].emplace_back();
      std::string quoted = "\"";
      for (uint64_t left = key.at(cell).below(6); left > 0; --left) {
        field += alphabet[key.at(cell).at(left).below(alphabet.size())];
        quoted.append(field.back() == '"' ? 2 : 1, field.back());
      }
      const bool plain = !field.empty() && field.find_first_not_of("ab0") == std::string::npos;
      text +=
          (plain ? field : quoted + '"') + (cell % 3 == 2 ? line_end : std::string(1, separator));
    }
    std::vector<Words> found;
    for (Fields fields(bytes_of_text("text", text), separator); fields.next();) {
      found.emplace_back(fields.fields().begin(), fields.fields().end());
    }
    REQUIRE(found == rows);
  }
}

}  // namespace
}  // namespace drover::testing

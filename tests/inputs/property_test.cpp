// Seeded, and quick. `./dev fuzz` searches the same targets for longer.

#include "base/random.hpp"
#include "dist-runtime/prepare/formats/fields.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

using namespace prepare;

TEST_CASE("Each parser takes its seeds, and gives a sound graph or an error for damaged ones") {
  for (const FuzzTarget& target : file_targets()) {
    INFO(target.name);
    CHECK(count_refusals(target, 200) > 20);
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

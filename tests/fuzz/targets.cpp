#include "tests/fuzz/targets.hpp"

#include "base/error.hpp"
#include "base/random.hpp"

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

}  // namespace

bool accepts(const FuzzTarget& target, const TemporaryDirectory& files, std::string_view bytes) {
  try {
    target.run(files, bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

int count_refusals(const FuzzTarget& target, int trials) {
  const TemporaryDirectory files;
  const Words seeds = target.seeds();
  for (const std::string& seed : seeds) target.run(files, seed);
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const std::string bytes = mutate(seeds[trial % seeds.size()], Key(trial, Purpose::trial));
    refused += accepts(target, files, bytes) ? 0 : 1;
  }
  return refused;
}

}  // namespace drover::testing

// libFuzzer's entry points. $DROVER_FUZZ names the target, and the last argument is its corpus.

#include <algorithm>
#include <cstdio>

#include "base/format.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

using namespace drover;
using namespace drover::testing;

std::vector<FuzzTarget> fuzz_targets() {
  std::vector<FuzzTarget> all;
  for (const auto some : {file_targets(), control_targets(), request_targets()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

const FuzzTarget* chosen() {
  static const std::vector<FuzzTarget> all = fuzz_targets();
  static const auto found =
      std::ranges::find(all, environment_variable("DROVER_FUZZ").value_or(""), &FuzzTarget::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  if (chosen() == nullptr) {
    for (const FuzzTarget& target : fuzz_targets()) std::puts(std::string(target.name).c_str());
    std::fflush(stdout);
    std::_Exit(0);
  }
  const fs::path corpus = (*argv)[*argc - 1];
  if (!fs::is_directory(corpus)) return 0;  // One input is being run again.
  int number = 0;
  for (const std::string& seed : chosen()->seeds())
    write_file(corpus / strf("seed-{}", number++), seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const TemporaryDirectory files;
  accepts(*chosen(), files, {data, size});
  return 0;
}

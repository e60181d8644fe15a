#include <catch2/catch_test_macros.hpp>

#include "tests/pipeline/stress.hpp"
#include "tests/pipeline/threaded_device.hpp"

namespace drover::testing {
namespace {

TEST_CASE("DGL 5526: compute sees every batch intact, however the streams are delayed",
          "[intact]") {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    CHECK(count_corrupt_batches(*make_threaded_device(seed), 150) == 0);
  }
}

TEST_CASE("Without any one of the pipeline's waits, batches are corrupted") {
  for (const Wait wait : {Wait::compute_for_copy, Wait::copy_for_compute, Wait::ring_for_copy}) {
    CAPTURE(static_cast<int>(wait));
    int corrupt = 0;
    for (uint64_t seed = 0; seed < 10 && corrupt == 0; ++seed) {
      const auto device = make_threaded_device(seed);
      corrupt = count_corrupt_batches(*without(wait, *device), 150);
    }
    CHECK(corrupt > 0);
  }
}

}  // namespace
}  // namespace drover::testing

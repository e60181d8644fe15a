#include "dist-runtime/data/batch/ring.hpp"

#include <thread>

#include "base/mapping.hpp"
#include "base/random.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

using namespace data;

TEST_CASE(
    "Batches of any size up to the whole ring come out intact and in order, from several "
    "producers",
    "[intact]") {
  const Fd file = make_memfd("ring");
  reserve(file.get(), {.bytes = 64 * kib}, "ring");
  const Mapping memory(file.get(), Mapping::Access::write, "ring");
  Ring ring(memory.bytes());
  constexpr uint64_t batches = 3000;
  const auto size_of = [&](uint64_t number) {
    const Key key = Key().at(number);
    return 64 * (1 + key.at(1).below(key.below(10) == 0 ? ring.capacity() / 64 : 20));
  };
  std::vector<std::jthread> producers;
  producers.reserve(3);
  for (uint64_t first = 0; first < 3; ++first) {
    producers.emplace_back([&, first] {
      for (uint64_t number = first; number < batches; number += 3) {
        ring.await_turn(number);
        std::ranges::fill(ring.reserve(number, size_of(number)), static_cast<std::byte>(number));
        ring.publish(number);
      }
    });
  }
  uint64_t intact = 0;
  for (uint64_t number = 0; number < batches; ++number) {
    const auto bytes = ring.take(number);
    intact +=
        std::cmp_equal(std::ranges::count(bytes, static_cast<std::byte>(number)), size_of(number))
            ? 1
            : 0;
    ring.release(number);
  }
  CHECK(intact == batches);
}

}  // namespace
}  // namespace drover::testing

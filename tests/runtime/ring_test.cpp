#include "dist-runtime/batch/ring.hpp"

#include <thread>

#include "base/mapping.hpp"
#include "dist-runtime/kernels/kernels.hpp"
#include "dist-runtime/kernels/random.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

TEST_CASE(
    "Batches of any size up to the whole ring come out intact and in order, from several "
    "producers") {
  const Fd file = make_memfd("ring");
  reserve(file.get(), 64 * kib, "ring");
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

TEST_CASE("Every instruction set gives the same bits") {
  for (const size_t width : {1, 7, 16, 100, 131}) {
    std::vector<float> matrix(9 * width);
    for (size_t at = 0; at < matrix.size(); ++at) {
      matrix[at] = static_cast<float>(Key().at(at).unit() - 0.3);
    }
    const std::vector<int32_t> offsets{0, 0, 1, 8};
    const std::vector<int32_t> sources{4, 0, 8, 8, 3, 5, 6, 1};
    std::vector<const float*> rows;
    for (const int32_t row : {0, 1, 2, 4, 0, 8, 8, 3, 5, 6, 1}) {
      rows.push_back(&matrix[row * width]);
    }
    const Targets targets{.offsets = offsets.data(), .end = 3};
    const auto compute = [&](const Kernels& set) {
      std::vector<float> out((6 + 6 + 9) * width);
      set.self_and_mean({.matrix = matrix.data(), .sources = sources.data()}, targets, width,
                        out.data());
      set.self_and_mean_scattered({.targets = rows.data(), .sources = &rows[3], .normalize = true},
                                  targets, width, &out[6 * width]);
      set.self_and_mean_backward(out.data(), sources.data(), targets, width, 0, width,
                                 &out[12 * width]);
      set.relu_dropout(out.data(), 0, 3 * width, Dropout::with_rate(0.3, 5));
      return out;
    };
    for (const Kernels* set : supported_kernels()) {
      CHECK((compute(*set) == compute(*supported_kernels().back())));
    }
  }
}

TEST_CASE("Dropout drops its share, and scales the rest") {
  std::vector<float> values(100'000, 1);
  kernels().relu_dropout(values.data(), 0, values.size(), Dropout::with_rate(0.75, 99));
  const auto kept = std::ranges::count(values, 4.0F);
  CHECK(kept + std::ranges::count(values, 0.0F) == 100'000);
  CHECK(std::abs(kept - 25'000) < 600);
}

}  // namespace
}  // namespace drover::testing

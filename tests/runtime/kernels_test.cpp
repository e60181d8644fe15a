// Each fast kernel against plain loops, on every instruction set that this CPU has, at odd widths.

#include <cmath>
#include <numeric>

#include "dist-runtime/data/kernels/row_kernels.hpp"
#include "dist-runtime/train/kernels/activation.hpp"
#include "dist-runtime/train/kernels/dense.hpp"
#include "dist-runtime/train/kernels/products.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {
namespace {

using namespace data;
using namespace train;

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

Floats random_floats(size_t count, uint64_t seed) {
  Floats values(count);
  for (size_t at = 0; at < count; ++at) {
    values[at] = static_cast<float>(Key(seed, Purpose::trial).at(at).unit() - 0.3);
  }
  return values;
}

/// The largest difference, over the reference's largest value.
double error(std::span<const float> ours, const Doubles& reference) {
  REQUIRE(ours.size() == reference.size());
  double worst = 0;
  double largest = 1e-30;
  for (size_t at = 0; at < ours.size(); ++at) {
    worst = std::isnan(ours[at]) ? INFINITY : std::max(worst, std::abs(ours[at] - reference[at]));
    largest = std::max(largest, std::abs(reference[at]));
  }
  return worst / largest;
}

TEST_CASE(
    "The kernels that gather match plain loops, and every instruction set gives the same bits") {
  const std::vector<int32_t> offsets{0, 0, 1, 8};
  const std::vector<int32_t> sources{4, 0, 8, 8, 3, 5, 6, 1};
  const Targets targets{.offsets = offsets.data(), .end = 3};
  for (const size_t width : {1, 7, 16, 100, 131}) {
    const Floats matrix = random_floats(9 * width, width);
    std::vector<const float*> rows{matrix.data(), &matrix[width], &matrix[2 * width]};
    for (const int32_t row : sources) rows.push_back(&matrix[row * width]);

    Doubles means(6 * width);
    Doubles sums(3 * width);
    Doubles gradient(9 * width);  // With the first six rows of the matrix as that of the means.
    for (size_t at = 0; at < 3 * width; ++at) {
      const size_t target = at / width;
      const size_t self = at + target * width;
      means[self] = matrix[at];
      gradient[at] += matrix[self];
      for (int32_t edge = offsets[target]; edge < offsets[target + 1]; ++edge) {
        const double degree = offsets[target + 1] - offsets[target];
        const size_t source = sources[edge] * width + at % width;
        sums[at] += matrix[source];
        means[self + width] += matrix[source] / degree;
        gradient[source] += matrix[self + width] / degree;
      }
    }
    Floats first;
    for (const RowKernels& set : supported_row_kernels()) {
      CAPTURE(width, set.instruction_set);
      Floats all(30 * width, 7);
      const auto part = [&](size_t row, size_t count) {
        return std::span(all).subspan(row * width, count * width);
      };
      set.self_and_mean({.matrix = matrix.data(), .sources = sources.data()}, targets, width,
                        all.data());
      CHECK(error(part(0, 6), means) < 1e-6);
      set.self_and_mean_scattered({.targets = rows.data(), .sources = &rows[3]}, targets, width,
                                  &all[6 * width]);
      CHECK(error(part(6, 6), means) < 1e-6);
      set.sum_rows(&rows[3], targets, width, &all[12 * width]);
      CHECK(error(part(12, 3), sums) < 1e-6);
      set.self_and_mean_backward(matrix.data(), sources.data(), targets, width, 0, width,
                                 part(15, 9));
      CHECK(error(part(15, 9), gradient) < 1e-6);
      set.self_and_mean_scattered({.targets = rows.data(), .sources = &rows[3], .normalize = true},
                                  targets, width, &all[24 * width]);
      CHECK(
          std::abs(std::transform_reduce(part(24, 1).begin(), part(24, 1).end(), 0.0F, std::plus(),
                                         [](float value) { return std::abs(value); }) -
                   1) < 1e-4);

      if (first.empty()) first = all;
      CHECK((all == first));
    }
  }
}

TEST_CASE("Dropout drops its share, and scales the rest") {
  Floats values(100'000, 1);
  activation_kernels().relu_dropout(values.data(), 0, values.size(), Dropout::with_rate(0.75, 99));
  for (const ActivationKernels& set : supported_activation_kernels()) {
    CAPTURE(set.instruction_set);
    Floats others(values.size(), 1);
    set.relu_dropout(others.data(), 0, others.size(), Dropout::with_rate(0.75, 99));
    CHECK((others == values));
  }
  const auto kept = std::ranges::count(values, 4.0F);
  CHECK(kept + std::ranges::count(values, 0.0F) == 100'000);
  CHECK(std::abs(kept - 25'000) < 600);
}

void check_dense(const DenseKernels& set, size_t count, size_t inputs, size_t outputs,
                 bool activated) {
  CAPTURE(set.instruction_set, count, inputs, outputs, activated);
  const double tolerance = set.bf16 ? 2e-2 : 1e-5;
  Floats rows = random_floats(count * inputs, 1);
  for (size_t at = 0; at < rows.size(); ++at) {
    if (at % inputs < 140 && rows[at] < 0.45F) rows[at] = 0;  // As after ReLU and dropout.
  }
  const Floats weights = random_floats(inputs * outputs, 2);
  const Floats bias = random_floats(outputs, 3);
  const Floats of_out = random_floats(count * outputs, 4);
  const DenseLayer layer{rows.data(), weights.data(), inputs,
                         outputs,     activated,      Dropout::with_rate(0.25, 7)};
  Floats out(count * outputs, NAN);
  set.forward(layer, bias.data(), 0, count / 3, out.data());
  set.forward(layer, bias.data(), count / 3, count, out.data());

  Doubles expected(out.size());
  Doubles of_rows(rows.size());
  Doubles of_weights(weights.size());
  Doubles of_bias(outputs);
  for (size_t at = 0; at < out.size(); ++at) {
    const size_t row = at / outputs;
    const size_t column = at % outputs;
    // The kernel's own mask, since a sum near 0 may fall on either side.
    const double gradient = of_out[at] * (!activated ? 1 : out[at] > 0 ? 1 / 0.75 : 0);
    double sum = bias[column];
    of_bias[column] += gradient;
    for (size_t input = 0; input < inputs; ++input) {
      sum += double{rows[row * inputs + input]} * weights[input * outputs + column];
      of_rows[row * inputs + input] += gradient * weights[input * outputs + column];
      of_weights[input * outputs + column] += gradient * rows[row * inputs + input];
    }
    const bool kept = element_bits(7, static_cast<uint32_t>(at)) >= 1U << 30;
    expected[at] = !activated ? sum : kept ? std::max(sum, 0.0) / 0.75 : 0;
  }
  CHECK(error(out, expected) < tolerance);

  for (const bool rows_wanted : {true, false}) {
    std::array ours{Floats(rows.size(), NAN), Floats(weights.size(), NAN), Floats(outputs, NAN)};
    set.backward(layer,
                 {out.data(), of_out.data(), rows_wanted ? ours[0].data() : nullptr, ours[1].data(),
                  ours[2].data()},
                 0, count);
    if (rows_wanted) CHECK(error(ours[0], of_rows) < tolerance);
    CHECK(error(ours[1], of_weights) < tolerance);
    CHECK(error(ours[2], of_bias) < 1e-5);
  }
}

/// The tiles and words of AVX-512 in plain arithmetic, so that a CPU without it checks them too.
template <bool Bf16>
struct Imitation {
  using Vector = std::array<float, 16>;
  static constexpr size_t panel_vectors = 4;
  static constexpr bool bf16 = Bf16;
  static constexpr bool skips_zeros = false;

  [[gnu::noinline]] static void add_product(Vector& sum, float left, const Vector& right) {
    const auto half = [](float word, int shift) {
      return std::bit_cast<float>(std::bit_cast<uint32_t>(word) << shift & 0xffff0000);
    };
    for (size_t lane = 0; lane < sum.size(); ++lane) {
      sum[lane] +=
          bf16 ? half(left, 0) * half(right[lane], 0) + half(left, 16) * half(right[lane], 16)
               : left * right[lane];
    }
  }
  static DenseKernels kernels() {
    using Products = tiles::Products<Imitation>;
    return {bf16 ? "imitated avx512-bf16" : "imitated avx512", bf16, Products::forward,
            Products::backward};
  }
};

TEST_CASE("The dense kernels match plain loops, forward and backward") {
  std::vector sets{Imitation<false>::kernels(), Imitation<true>::kernels()};
  for (const DenseKernels& set : supported_dense_kernels()) sets.push_back(set);
  for (const DenseKernels& set : sets) {
    for (const auto [count, inputs, outputs] : {std::array<size_t, 3>{0, 3, 5},
                                                {1, 1, 1},
                                                {7, 2, 16},
                                                {97, 19, 47},
                                                {211, 33, 17},
                                                {401, 70, 131},
                                                {61, 213, 9},
                                                {130, 213, 65},
                                                {100, 128, 64},
                                                {99, 63, 70}}) {
      for (const bool activated : {false, true})
        check_dense(set, count, inputs, outputs, activated);
    }
  }
}

}  // namespace
}  // namespace drover::testing

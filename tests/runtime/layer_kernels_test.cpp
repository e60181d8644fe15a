// The layers' kernels against their formulas, on every instruction set that this CPU has.

#include <numeric>

#include "dist-runtime/kernels/activation.hpp"
#include "dist-runtime/kernels/attention.hpp"
#include "dist-runtime/kernels/products.hpp"
#include "dist-runtime/kernels/sum_gradient.hpp"
#include "tests/runtime/kernel_checks.hpp"

namespace drover::testing {
namespace {

using namespace kernels;

/// The gradient of the sum of `function`'s values times `of_out`, by central differences.
template <class Function>
Doubles differences(Doubles& inputs, const Floats& of_out, Function function) {
  constexpr double step = 1e-7;
  Doubles gradient;
  for (double& input : inputs) {
    const auto at = [&](double value) {
      const double before = std::exchange(input, value);
      const Doubles out = function();
      input = before;
      return std::inner_product(out.begin(), out.end(), of_out.begin(), 0.0);
    };
    gradient.push_back((at(input + step) - at(input - step)) / (2 * step));
  }
  return gradient;
}

TEST_CASE("The layer norm matches its formula, forward and backward") {
  constexpr size_t count = 4;
  for (const size_t width : {3, 16, 37}) {
    const std::array given{random_floats(count * width, 1), random_floats(width, 2),
                           random_floats(width, 3)};
    const NormLayer layer{given[0].data(), given[1].data(), given[2].data(), width,
                          Dropout::with_rate(0.25, 7)};
    std::array<Doubles, 3> inputs;
    for (size_t at = 0; at < 3; ++at) inputs[at].assign(given[at].begin(), given[at].end());
    const auto formula = [&] {
      Doubles out = inputs[0];
      for (size_t at = 0; at < out.size(); ++at) {
        const double* row = &inputs[0][at / width * width];
        const auto size = static_cast<double>(width);
        const double mean = std::accumulate(row, row + width, 0.0) / size;
        const double variance = std::inner_product(row, row + width, row, 0.0) / size - mean * mean;
        out[at] = std::max((out[at] - mean) / std::sqrt(variance + 1e-5) * inputs[1][at % width] +
                               inputs[2][at % width],
                           0.0) *
                  layer.dropout.activate(1, static_cast<uint32_t>(at));
      }
      return out;
    };
    const Floats of_out = random_floats(count * width, 4);
    std::array<SameBits, 2> same;
    for (const ActivationKernels& set : supported_activation_kernels()) {
      CAPTURE(width, set.instruction_set);
      Floats out(count * width, NAN);
      set.norm(layer, 0, count, out.data());
      CHECK(error(out, formula()) < 1e-5);
      std::array ours = given;
      set.norm_backward(layer,
                        {out.data(), of_out.data(), ours[0].data(), ours[1].data(), ours[2].data()},
                        0, count);
      for (size_t at = 0; at < 3; ++at)
        CHECK(error(ours[at], differences(inputs[at], of_out, formula)) < 1e-4);
      same[0].check(out);
      same[1].check(ours[0]);
    }
  }
}

/// More targets than go through at a time, and heads that are no multiple of four.
struct PlainAttention {
  static constexpr size_t targets = 100;
  static constexpr size_t heads = 5;
  static constexpr size_t width = 17;

  /// A head has one output.
  Doubles operator()() const {
    const auto along = [&](size_t row, const double* vector) {
      return std::inner_product(vector, vector + width, &inputs[0][row * width], 0.0);
    };
    Doubles out(targets * heads);
    for (size_t at = 0; at < out.size(); ++at) {
      const size_t target = at / heads;
      const size_t head = at % heads * width;
      double total = 1e-300;
      for (int32_t edge = edges.offsets[target]; edge < edges.offsets[target + 1]; ++edge) {
        const double logit = along(edges.sources[edge], &inputs[2][head]) +
                             along(target, &inputs[2][heads * width + head]);
        const double weight = std::exp(std::max(logit, 0.1 * logit));
        total += weight;
        out[at] += weight * along(edges.sources[edge], &inputs[1][head]);
      }
      out[at] /= total;
    }
    return out;
  }

  RandomEdges edges{targets};
  std::array<Doubles, 3> inputs;  ///< The rows, the weights and the scoring.
};

TEST_CASE("Attention matches its formula, forward and backward") {
  PlainAttention plain;
  constexpr size_t targets = PlainAttention::targets;
  constexpr size_t heads = PlainAttention::heads;
  constexpr size_t width = PlainAttention::width;
  std::array given{random_floats((targets + 6) * width, 1), random_floats(heads * width, 2),
                   random_floats(2 * heads * width, 3)};
  for (float& value : given[2]) value = 3 * value - 0.6F;  // For logits of both signs.
  for (size_t at = 0; at < 3; ++at) plain.inputs[at].assign(given[at].begin(), given[at].end());
  const Floats of_out = random_floats(targets * heads, 4);
  std::array<Doubles, 3> expected;
  for (size_t at = 0; at < 3; ++at)
    expected[at] = differences(plain.inputs[at], of_out, std::cref(plain));

  std::array<Floats, 3> by_edge;
  by_edge.fill(Floats(plain.edges.sources.size() * heads));
  const AttentionLayer layer{{given[0].data(), plain.edges.sources.data()},
                             plain.edges.offsets.data(),
                             width,
                             heads,
                             1,
                             given[1].data(),
                             given[2].data(),
                             0.1F,
                             by_edge[0].data(),
                             by_edge[1].data()};
  for (const AttentionKernels& set : supported_attention_kernels()) {
    CAPTURE(set.dense.instruction_set);
    const double tolerance = set.dense.bf16 ? 3e-2 : 1e-5;
    Floats out(of_out.size(), NAN);
    set.forward(layer, {0, 2}, out.data());
    set.forward(layer, {2, targets}, out.data());
    CHECK(error(out, plain()) < tolerance);

    std::array ours = given;
    Floats of_sums(targets * heads * width, NAN);
    set.backward(layer,
                 {of_out.data(), by_edge[2].data(), of_sums.data(), ours[1].data(), ours[2].data()},
                 {.end = targets});
    sum_gradient(layer.rows.sources,
                 {.offsets = layer.offsets,
                  .count = heads,
                  .weights = layer.coefficients,
                  .share_edges = true},
                 targets, of_sums.data(), {.end = targets + 6}, width, ours[0].data(), set.rows);
    Floats of_scores((targets + 6) * 2 * heads, NAN);
    for (const Targets rows : {Targets{0, 9}, Targets{9, targets + 6}})
      score_gradient(layer, targets, by_edge[2].data(), rows, of_scores.data());
    for (size_t at = 0; at < ours[0].size(); ++at) {
      for (size_t score = 0; score < 2 * heads; ++score)
        ours[0][at] +=
            of_scores[at / width * 2 * heads + score] * given[2][score * width + at % width];
    }
    for (size_t at = 0; at < 3; ++at) CHECK(error(ours[at], expected[at]) < tolerance);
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
    set.dropout(Floats(values.size(), 1).data(), 0, others.size(), Dropout::with_rate(0.75, 99),
                others.data());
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

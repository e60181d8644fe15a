// The loops over rows against plain ones, on every instruction set that this CPU has.

#include <numeric>

#include "base/half_floats.hpp"
#include "dist-runtime/kernels/sum_gradient.hpp"
#include "tests/runtime/kernel_checks.hpp"

namespace drover::testing {
namespace {

using namespace kernels;

constexpr std::array<size_t, 7> widths{1, 3, 7, 16, 100, 131, 300};

/// Calls `visit` with the row, the slot and the weight of each term of the sums.
template <class Visit>
void for_each_term(const RandomEdges& edges, const Sums& sums, size_t targets, Visit visit) {
  for (size_t slot = 0; slot < targets * sums.slots(); ++slot) {
    const size_t target = slot / sums.slots();
    if (sums.with_own && slot % sums.slots() == 0) {
      visit(target, slot, 1.0);
      continue;
    }
    const size_t number = slot % sums.slots() - (sums.with_own ? 1 : 0);
    const size_t run = sums.share_edges ? target : target * sums.count + number;
    for (int32_t edge = edges.offsets[run]; edge < edges.offsets[run + 1]; ++edge) {
      const double plain = sums.means ? 1.0 / (edges.offsets[run + 1] - edges.offsets[run]) : 1;
      visit(edges.sources[edge], slot,
            sums.weights == nullptr
                ? plain
                : sums.weights[sums.share_edges ? edge * sums.count + number : edge]);
    }
  }
}

TEST_CASE(
    "Sums of rows and their gradients match plain loops, with the same bits on every instruction "
    "set") {
  const RandomEdges edges;
  const Floats weights = random_floats(5 * edges.sources.size(), 9);
  for (Sums sums : {Sums(), Sums{.means = true, .with_own = true},
                    Sums{.count = 5, .weights = weights.data(), .with_own = true},
                    Sums{.count = 5, .weights = weights.data(), .share_edges = true}}) {
    sums.offsets = edges.offsets.data();
    const size_t targets = sums.share_edges ? 25 : 25 / sums.count;
    for (const size_t width : widths) {
      const Floats matrix = random_floats(31 * width, width);
      const Floats of_sums = random_floats(targets * sums.slots() * width, 2);
      Doubles expected(of_sums.size());
      Doubles of_matrix(matrix.size());
      for_each_term(edges, sums, targets, [&](size_t row, size_t slot, double weight) {
        for (size_t at = 0; at < width; ++at) {
          expected[slot * width + at] += weight * matrix[row * width + at];
          of_matrix[row * width + at] += weight * of_sums[slot * width + at];
        }
      });
      std::array<SameBits, 2> same;
      for (const RowKernels& set : supported_row_kernels()) {
        CAPTURE(sums.slots(), width, set.instruction_set);
        Floats out(of_sums.size(), NAN);
        set.sum({matrix.data(), edges.sources.data()}, sums, {0, 2}, width, out.data());
        set.sum({matrix.data(), edges.sources.data()}, sums, {2, targets}, width,
                &out[2 * sums.slots() * width]);
        CHECK(error(out, expected) < 1e-6);
        same[0].check(out);
        out.assign(matrix.size(), NAN);
        for (const Targets rows : {Targets{0, 9}, Targets{9, 31}})
          sum_gradient(edges.sources.data(), sums, targets, of_sums.data(), rows, width,
                       &out[rows.begin * width], set);
        CHECK(error(out, of_matrix) < 1e-6);
        same[1].check(out);
      }
    }
  }
}

TEST_CASE("Scattered rows of each type give the sums of their values in fp32") {
  const RandomEdges edges;
  const Sums sums{.offsets = edges.offsets.data(), .means = true, .with_own = true};
  for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::bf16}) {
    for (const size_t width : widths) {
      Floats matrix = random_floats(31 * width, width);
      matrix[0] = 1e-6F;  // Below f16's normal numbers.
      std::vector<uint16_t> halves;
      for (float& value : type == ElementType::f32 ? std::span<float>() : matrix)
        value = from_half(halves.emplace_back(to_half(value, type)), type);
      std::vector<const float*> rows(31);
      for (size_t row = 0; row < rows.size(); ++row)
        rows[row] = halves.empty() ? &matrix[row * width]
                                   : reinterpret_cast<const float*>(&halves[row * width]);
      std::vector<const float*> sources(edges.sources.size());
      std::ranges::transform(edges.sources, sources.begin(),
                             [&](int32_t row) { return rows[row]; });
      for (const RowKernels& set : supported_row_kernels()) {
        CAPTURE(name(type), width, set.instruction_set);
        Floats expected(50 * width);
        set.sum({matrix.data(), edges.sources.data()}, sums, {.end = 25}, width, expected.data());
        Floats out(expected.size(), NAN);
        set.sum_scattered({rows.data(), sources.data(), type}, sums, {.end = 25}, width,
                          out.data());
        CHECK((out == expected));
        out.assign(matrix.size(), NAN);
        set.copy(rows, type, width, out.data());
        CHECK((out == matrix));
      }
    }
  }
}

TEST_CASE("Edges' dot products, normalised rows and Adam match plain loops") {
  const RandomEdges edges;
  for (const size_t width : widths) {
    const Floats matrix = random_floats(31 * width, 1);
    const Floats left = random_floats(size_t{25} * 5 * width, 2);
    Doubles products(5 * edges.sources.size());
    for (size_t target = 0; target < 25; ++target) {
      for (size_t at = 5UL * edges.offsets[target]; at < 5UL * edges.offsets[target + 1]; ++at) {
        const float* row = &matrix[edges.sources[at / 5] * width];
        products[at] =
            std::inner_product(row, row + width, &left[(5 * target + at % 5) * width], 0.0);
      }
    }
    // From no moments, a step moves each value by its size times 0.1 / sqrt(0.001).
    Doubles stepped(3 * width);
    for (size_t at = 0; at < width; ++at) {
      stepped[at] = -std::copysign(0.05 / std::sqrt(0.001), left[at]);
      stepped[width + at] = 0.1 * left[at];
      stepped[2 * width + at] = 0.001 * left[at] * left[at];
    }
    std::array<SameBits, 3> same;
    for (const RowKernels& set : supported_row_kernels()) {
      CAPTURE(width, set.instruction_set);
      Floats out(products.size(), NAN);
      set.dot_edges({matrix.data(), edges.sources.data()}, edges.offsets.data(), {.end = 25},
                    {left.data(), 5, width, 5 * width}, width, out.data());
      CHECK(error(out, products) < 1e-6);
      same[0].check(out);
      out = random_floats(width, 3);
      set.normalize(out);
      CHECK(std::abs(std::accumulate(out.begin(), out.end(), -1.0, [](double sum, float value) {
              return sum + std::abs(value);
            })) < 1e-5);
      same[1].check(out);
      out.assign(3 * width, 0);
      set.adam(out.data(), std::span(left).first(width), 0.5F);
      CHECK(error(out, stepped) < 1e-2);
      same[2].check(out);
    }
  }
}

}  // namespace
}  // namespace drover::testing

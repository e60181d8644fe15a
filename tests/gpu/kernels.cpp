#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/repeat_interleave.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include <iomanip>
#include <iostream>

#include "tests/gpu/checks.hpp"

namespace drover::testing {
namespace {

using namespace data;
using namespace train;

void expect_close(const at::Tensor& ours, const at::Tensor& reference, const std::string& what) {
  const double tolerance = ours.scalar_type() == at::kFloat ? 1e-5 : 1e-2;
  expect(ours.sizes() == reference.sizes() &&
             ours.cpu().to(at::kDouble).allclose(reference.to(at::kDouble), tolerance, tolerance),
         what + " matches, at width " + std::to_string(reference.size(1)) + " in " +
             c10::toString(ours.scalar_type()));
}

Block moved(const Block& block, at::Device device) {
  return {.offsets = block.offsets.to(device), .sources = block.sources.to(device)};
}

void check_aggregation(at::Device device, at::ScalarType type, int64_t width) {
  const Block block = random_block(301, 700, 11, false, at::kCPU);
  const at::Tensor rows = at::randn({700, width}).to(type);
  const at::Tensor out_gradient = at::randn({301, 2 * width}).to(type);
  const at::Tensor exact = rows.to(at::kDouble).requires_grad_();
  const at::Tensor expected = AtenAggregation(block)(exact);
  expected.backward(out_gradient.to(at::kDouble));

  const at::Tensor input = rows.to(device).clone().requires_grad_();
  const at::Tensor out = as_on_gpu([&] { return self_and_mean(input, moved(block, device)); });
  out.backward(out_gradient.to(device));
  expect_close(out.detach(), expected.detach(), "the aggregation");
  expect_close(input.grad(), exact.grad(), "its gradient");

  // The same rows, of which the first 200 are hot.
  const auto refer = [&](const at::Tensor& row) {
    return at::where(row.lt(200), row, (row - 200).bitwise_not()).to(device, at::kInt);
  };
  const at::Tensor hot = rows.slice(0, 0, 200).to(device);
  const at::Tensor cold = rows.slice(0, 200).to(device, at::kFloat);
  const at::Tensor selves = refer(at::full({301}, 1, at::kLong).cumsum(0) - 1);
  const Block references{.offsets = block.offsets.to(device), .sources = refer(block.sources)};
  expect_close(gather(hot, cold, selves, &references), expected.detach(),
               "the aggregation from two tables");
  expect_close(gather(hot, cold, references.sources, nullptr), rows.index_select(0, block.sources),
               "the gather");
}

void check_dropout(at::Device device, at::ScalarType type, int64_t width) {
  const at::Tensor values = at::randn({97, width}).to(type);
  const auto apply = [&](const at::Tensor& copy) {
    const at::Tensor input = copy.clone().requires_grad_();
    const at::Tensor out = relu_dropout(input * 1, 0.3, 4);
    out.backward(copy);
    return at::cat({out.detach(), input.grad()});
  };
  expect_close(as_on_gpu([&] { return apply(values.to(device)); }), apply(values.to(at::kFloat)),
               "dropout, with its gradient,");
}

void check_attention(at::Device device, int64_t heads, int64_t width) {
  const Block block = random_block(301, 700, 11, false, at::kCPU);
  const at::Tensor rows = at::randn({700, heads * (width + 2)});
  const at::Tensor out_gradient = at::randn({301, heads * width});
  const at::Tensor reference = rows.clone().requires_grad_();
  const at::Tensor expected = attend(reference, block, heads);
  expected.backward(out_gradient);
  const at::Tensor input = rows.clone().to(device).requires_grad_();
  const at::Tensor out = as_on_gpu([&] { return attend(input, moved(block, device), heads); });
  out.backward(out_gradient.to(device));
  expect_close(out.detach(), expected.detach(), "attention");
  expect_close(input.grad(), reference.grad(), "attention's gradient");
}

void check_weighted_sums(at::Device device, int64_t sums, int64_t width) {
  const Block block = random_block(301, 700, 11, false, at::kCPU);
  const at::Tensor rows = at::randn({700, width});
  const at::Tensor weights = at::randn({block.sources.size(0), sums});
  const auto apply = [&](at::Device on) {
    const std::array inputs{rows.clone().to(on).requires_grad_(),
                            weights.clone().to(on).requires_grad_()};
    const at::Tensor out = weighted_sums(inputs[0], moved(block, on), inputs[1]);
    out.backward(out.detach());
    return at::cat({out.detach().flatten(), inputs[0].grad().flatten(), inputs[1].grad().flatten()})
        .unsqueeze(0);
  };
  expect_close(as_on_gpu([&] { return apply(device); }), apply(at::kCPU),
               "weighted sums, with their gradients,");
}

/// A regression's outputs need more than bf16's eight bits.
void check_wide_sums(at::Device device) {
  const at::Tensor rows = at::randn({33, 40}).to(at::kBFloat16);
  const at::Tensor weight = at::randn({40, 3}).to(at::kBFloat16).to(at::kFloat);
  const at::Tensor bias = at::full({3}, 1000.25);
  const at::Tensor out = dense(rows.to(device), weight.to(device), bias.to(device), {.bf16 = true});
  expect(out.cpu().allclose(bias.addmm(rows.to(at::kFloat), weight), 0, 1e-3),
         "a last layer's sums are not rounded to bf16");
}

/// Milliseconds: the least of several rounds.
double time_of(Stream& stream, const std::function<void()>& work) {
  constexpr int calls = 20;
  double best = 1e9;
  for (int round = 0; round < 6; ++round) {
    stream.record()->synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    stream.record()->synchronize();
    best = std::min(
        best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
                      .count() /
                  calls);
  }
  return best;
}

}  // namespace

Block random_block(int64_t targets, int64_t rows, int64_t most, bool exact, at::Device device) {
  const at::Tensor degrees = at::randint(exact ? most : 0, most + 1, {targets}, at::kLong);
  return moved({.offsets = at::cat({at::zeros({1}, at::kLong), degrees.cumsum(0)}).to(at::kInt),
                .sources = at::randint(rows, {degrees.sum().item<int64_t>()}, at::kInt)},
               device);
}

AtenAggregation::AtenAggregation(const Block& block) : sources(block.sources.to(at::kLong)) {
  const at::Tensor counts = block.offsets.diff().to(at::kLong);
  targets = at::repeat_interleave(counts);
  degrees = counts.clamp_min(1).unsqueeze(1);
}

at::Tensor AtenAggregation::operator()(const at::Tensor& rows) const {
  const at::Tensor sums = at::zeros({degrees.size(0), rows.size(1)}, rows.options())
                              .index_add_(0, targets, rows.index_select(0, sources));
  return at::cat({rows.slice(0, 0, degrees.size(0)), sums / degrees}, 1);
}

void check_kernels(const Subject& subject) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    for (const int64_t width : {1, 6, 7, 100, 128, 1433}) {
      check_aggregation(subject.device(), type, width);
      check_dropout(subject.device(), type, width);
    }
  }
  for (const int64_t heads : {1, 3, 4}) {
    for (const int64_t width : {1, 6, 47, 64}) check_attention(subject.device(), heads, width);
  }
  for (const int64_t width : {1, 6, 64}) check_weighted_sums(subject.device(), 5, width);
  check_wide_sums(subject.device());
  const Block nothing = random_block(0, 5, 3, false, subject.device());
  expect(self_and_mean(at::zeros({5, 4}, subject.device()), nothing).size(0) == 0,
         "no targets give no rows");
}

void time_kernels(const Subject& subject) {
  constexpr int64_t rows = 2'000'000;  // Far more than the GPU's cache holds.
  constexpr int64_t targets = 200'000;
  constexpr int64_t fanout = 10;
  Stream& stream = subject.gpu->compute_stream();
  const at::Tensor from = at::empty({int64_t{1} << 28}, subject.device());
  const at::Tensor to = at::empty({int64_t{1} << 28}, subject.device());
  const double bandwidth =
      2.0 * static_cast<double>(from.nbytes()) / time_of(stream, [&] { to.copy_(from); });
  std::cout << std::fixed << std::setprecision(2) << "a copy moves " << bandwidth / 1e6
            << " GB/s. Targets: 2x ATen's index_select and index_add, and 60% of that.\n";

  const Block block = random_block(targets, rows, fanout, true, subject.device());
  const AtenAggregation aten(block);
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    for (const int64_t width : {100, 256}) {
      const at::Tensor table =
          at::randn({rows, width}, at::TensorOptions(type).device(subject.device()))
              .requires_grad_();
      const auto report = [&](const char* kernel, int64_t rows_moved,
                              const std::function<void()>& ours,
                              const std::function<void()>& theirs) {
        const double time = time_of(stream, ours);
        std::cout << kernel << ", " << c10::toString(type) << ", width " << width << ": " << time
                  << " ms, " << time_of(stream, theirs) / time << "x ATen, "
                  << 100 * static_cast<double>(rows_moved * width * table.element_size()) / time /
                         bandwidth
                  << "% of a copy's bandwidth\n";
      };
      const at::Tensor fixed = table.detach();
      report(
          "gather", 2 * targets * fanout,
          [&] { gather(fixed, fixed.slice(0, 0, 0), block.sources, nullptr); },
          [&] { fixed.index_select(0, aten.sources); });
      report(
          "aggregation", targets * (fanout + 3), [&] { self_and_mean(fixed, block); },
          [&] { aten(fixed); });
      const auto backward = [&](const at::Tensor& out) {
        return [&table, out] {
          table.mutable_grad().reset();
          out.backward(out.detach(), true);
        };
      };
      // The output's gradient is read. In fp32 the gradient is zeroed, each share reads and writes
      // a row of it, and for bf16 it is converted.
      const int64_t wide_rows = rows + 2 * targets * (fanout + 1);
      report("its backward pass",
             2 * targets + (type == at::kFloat ? wide_rows : 2 * wide_rows + 3 * rows),
             backward(self_and_mean(table, block)), backward(aten(table)));
    }
  }
}

}  // namespace drover::testing

#include "dist-runtime/train/collectives/gradient_buckets.hpp"

#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>

namespace drover::train {

GradientBuckets::GradientBuckets(const std::vector<at::Tensor>& parameters, int64_t extras,
                                 size_t bytes, at::Device device, Group& group)
    : group_(group) {
  using torch::autograd::variable_list;
  int64_t size = extras;
  for (const at::Tensor& parameter : parameters) size += parameter.numel();
  buffer_ = at::zeros({size}, at::TensorOptions(at::kFloat).device(device));
  extras_ = buffer_.narrow(0, 0, extras);

  if (parameters.empty()) buckets_.push_back({.values = buffer_});

  int64_t begin = 0;
  int64_t end = extras;
  size_t members = 0;
  for (size_t at = parameters.size(); at-- > 0;) {
    const at::Tensor& parameter = parameters[at];
    parameter.mutable_grad() = buffer_.narrow(0, end, parameter.numel()).view_as(parameter);
    end += parameter.numel();
    ++members;
    const auto accumulator = torch::autograd::impl::grad_accumulator(parameter);
    // On a GPU this runs on autograd's own thread, while ours waits for the backward pass.
    hooks_.emplace_back(
        accumulator,
        accumulator->add_post_hook(std::make_unique<torch::autograd::utils::LambdaPostHook>(
            [this, bucket = buckets_.size()](const variable_list& outputs, const variable_list&) {
              note_gradient(bucket);
              return outputs;
            })));
    if (at > 0 && (end - begin) * sizeof(float) < bytes) continue;
    buckets_.push_back(
        {.values = buffer_.narrow(0, begin, end - begin), .parameters = std::exchange(members, 0)});
    begin = end;
  }
}

GradientBuckets::~GradientBuckets() {
  for (const auto& [accumulator, key] : hooks_) accumulator->del_post_hook(key);
}

void GradientBuckets::begin_step() {
  buffer_.zero_();
  for (Bucket& bucket : buckets_) {
    bucket.awaited = bucket.parameters;
    group_.expect_sum(bucket.values);
  }
  sent_ = 0;
}

void GradientBuckets::note_gradient(size_t bucket) {
  --buckets_[bucket].awaited;
  while (sent_ < buckets_.size() && buckets_[sent_].awaited == 0) {
    group_.start_sum(buckets_[sent_++].values);
  }
}

void GradientBuckets::finish_step() {
  while (sent_ < buckets_.size()) group_.start_sum(buckets_[sent_++].values);
  group_.finish_sums();
}

}  // namespace drover::train

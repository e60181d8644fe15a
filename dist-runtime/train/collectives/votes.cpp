#include "dist-runtime/train/collectives/votes.hpp"

#include <ATen/ops/empty.h>

#include "dist-runtime/train/collectives/group.hpp"

namespace drover::train {
namespace {

uint8_t flags_in(const at::Tensor& sums) {
  uint8_t flags = 0;
  for (int64_t flag = 0; flag < Votes::flag_count; ++flag) {
    if (sums.const_data_ptr<float>()[flag] > 0) flags |= 1U << flag;
  }
  return flags;
}

}  // namespace

Votes::Votes(at::Tensor sums, Gpu* gpu) : sums_(std::move(sums)), gpu_(gpu) {}

void Votes::cast(uint8_t flags) {
  for (int64_t flag = 0; flag < flag_count; ++flag) {
    if ((flags >> flag & 1) != 0) sums_[flag].fill_(1);
  }
}

uint8_t Votes::count() {
  if (gpu_ == nullptr) return flags_in(sums_);
  const at::Tensor on_host =
      at::empty({flag_count}, at::TensorOptions().pinned_memory(sums_.is_cuda()));
  on_host.copy_(sums_, /*non_blocking=*/true);
  copies_.push_back({.sums = on_host, .done = gpu_->compute_stream().record()});
  if (copies_.size() <= Group::steps_ahead) return 0;
  const Copy oldest = std::move(copies_.front());
  copies_.pop_front();
  oldest.done->synchronize();
  return flags_in(oldest.sums);
}

}  // namespace drover::train

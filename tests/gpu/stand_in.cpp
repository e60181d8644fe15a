// Takes the place of cuda/gpu.cpp, so that a trainer takes its whole path for GPUs on the CPU: the
// kernels, hot rows, the pipeline, evaluation through the samplers, and late votes. Its ranks must
// share a machine.

#include <ATen/ops/empty.h>

#include <cstring>

#include "dist-runtime/train/collectives/gloo.hpp"
#include "dist-runtime/train/cuda/gpu.hpp"
#include "dist-runtime/train/operators/internal.hpp"

namespace drover::train {
namespace {

struct PassedEvent final : data::Event {
  void synchronize() override {}
};

/// Does its work at once.
struct PromptStream final : data::Stream {
  void copy(std::byte* to, std::span<const std::byte> from) override {
    std::memcpy(to, from.data(), from.size());
  }
  std::shared_ptr<data::Event> record() override { return std::make_shared<PassedEvent>(); }
  void wait(const std::shared_ptr<data::Event>& /*event*/) override {}
};

class StandIn final : public Gpu {
 public:
  c10::Device device() const override { return c10::kCPU; }
  void select() override {}
  data::Stream& copy_stream() override { return stream_; }
  data::Stream& compute_stream() override { return stream_; }
  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    const auto tensor =
        std::make_shared<at::Tensor>(at::empty({static_cast<int64_t>(bytes)}, at::kByte));
    return {tensor, static_cast<std::byte*>(tensor->data_ptr())};
  }
  uint64_t free_memory() override { return uint64_t{1} << 30; }
  void forbid_synchronising(bool /*on*/) override {}
  c10::intrusive_ptr<c10d::Backend> connect(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                            int size, std::chrono::milliseconds timeout) override {
    return connect_gloo(store, rank, size, "127.0.0.1", timeout);
  }

 private:
  PromptStream stream_;
};

}  // namespace

protocol::GpuSurvey survey_gpus() {
  return {.failures = std::vector<std::string>(4)};
}

std::unique_ptr<Gpu> open_gpu(int /*index*/) {
  use_cpu_kernels(false);
  return std::make_unique<StandIn>();
}

void run_on_gpu(const KernelJob& /*job*/) {
  throw std::logic_error("the stand-in for a GPU has no CUDA tensors");
}

}  // namespace drover::train

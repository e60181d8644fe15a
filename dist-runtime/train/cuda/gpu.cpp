#include "dist-runtime/train/cuda/gpu.hpp"

#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

namespace drover::train {
namespace {

class CudaEvent final : public data::Event {
 public:
  explicit CudaEvent(cudaStream_t stream) {
    // A thread that waits for it sleeps, and leaves its core to the samplers.
    C10_CUDA_CHECK(
        cudaEventCreateWithFlags(&event_, cudaEventDisableTiming | cudaEventBlockingSync));
    C10_CUDA_CHECK(cudaEventRecord(event_, stream));
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override { cudaEventDestroy(event_); }

  void synchronize() override { C10_CUDA_CHECK(cudaEventSynchronize(event_)); }
  cudaEvent_t get() const { return event_; }

 private:
  cudaEvent_t event_ = nullptr;
};

class CudaStream final : public data::Stream {
 public:
  explicit CudaStream(c10::cuda::CUDAStream stream) : stream_(stream) {}

  void copy(std::byte* to, std::span<const std::byte> from) override {
    C10_CUDA_CHECK(cudaMemcpyAsync(to, from.data(), from.size(), cudaMemcpyDefault, stream_));
  }
  std::shared_ptr<data::Event> record() override { return std::make_shared<CudaEvent>(stream_); }
  void wait(const std::shared_ptr<data::Event>& event) override {
    C10_CUDA_CHECK(cudaStreamWaitEvent(stream_, static_cast<const CudaEvent&>(*event).get()));
  }
  c10::cuda::CUDAStream get() const { return stream_; }

 private:
  c10::cuda::CUDAStream stream_;
};

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(c10::DeviceIndex index)
      : index_(index),
        copy_(c10::cuda::getStreamFromPool(false, index)),
        compute_(c10::cuda::getDefaultCUDAStream(index)) {}

  c10::Device device() const override { return {c10::kCUDA, index_}; }
  void select() override { c10::cuda::set_device(index_); }
  data::Stream& copy_stream() override { return copy_; }
  data::Stream& compute_stream() override { return compute_; }

  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    // The caching allocator keeps a pool for each stream. A block from the compute stream's might
    // still be in use by queued work, which a copy would not wait for.
    const c10::cuda::CUDAStreamGuard on_copy_stream(copy_.get());
    const auto tensor = std::make_shared<at::Tensor>(at::empty(
        {static_cast<int64_t>(bytes)}, at::TensorOptions(at::kByte).device(at::kCUDA, index_)));
    return {tensor, static_cast<std::byte*>(tensor->data_ptr())};
  }

  uint64_t free_memory() override {
    size_t free = 0;
    size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return free;
  }

  std::shared_ptr<void> pin(std::span<std::byte> memory) override {
    C10_CUDA_CHECK(cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterDefault));
    return {memory.data(), cudaHostUnregister};
  }

  void forbid_synchronising(bool on) override {
    using Mode = c10::cuda::SyncDebugMode;
    c10::cuda::warning_state().set_sync_debug_mode(on ? Mode::L_ERROR : Mode::L_DISABLED);
  }

  c10::intrusive_ptr<c10d::Backend> connect(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                            int size, std::chrono::milliseconds timeout) override {
    // At high priority, the all-reduce of one layer's gradient overtakes the next layer's kernels.
    auto options = c10d::ProcessGroupNCCL::Options::create(true);
    options->timeout = timeout;
    return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, size, options);
  }

 private:
  c10::DeviceIndex index_;
  CudaStream copy_;
  CudaStream compute_;
};

/// Runs one of our kernels, since a GPU can be open to use and still have no code in this build.
std::string try_gpu(int index) {
  void* memory = nullptr;
  cudaError_t error = cudaSetDevice(index);
  if (error == cudaSuccess) error = cudaMalloc(&memory, 16);
  std::string failure;
  try {
    if (error == cudaSuccess) {
      items::launch(items::ReluDropout{.extent = {.rows = 1, .width = 4}, .values = memory},
                    nullptr);
    }
  } catch (const std::runtime_error& refusal) {
    failure = refusal.what();
  }
  if (error == cudaSuccess) error = cudaDeviceSynchronize();
  cudaFree(memory);
  cudaGetLastError();  // So that this GPU's error is not taken for the next one's.
  return failure.empty() && error != cudaSuccess ? cudaGetErrorString(error) : failure;
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace

protocol::GpuSurvey survey_gpus() {
  using Obstacle = protocol::GpuSurvey::Obstacle;
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return {.obstacle = Obstacle::no_driver};
  }
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorStubLibrary) return {.obstacle = Obstacle::no_driver};
  if (error == cudaErrorInsufficientDriver) {
    return {.obstacle = Obstacle::old_driver,
            .detail = "it supports CUDA " + version_text(driver) + ", and this build needs " +
                      version_text(CUDART_VERSION)};
  }
  if (error != cudaSuccess && error != cudaErrorNoDevice) {
    return {.obstacle = Obstacle::broken, .detail = cudaGetErrorString(error)};
  }
  protocol::GpuSurvey survey;
  for (int index = 0; index < count; ++index) survey.failures.push_back(try_gpu(index));
  return survey;
}

std::unique_ptr<Gpu> open_gpu(int index) {
  const auto device = static_cast<c10::DeviceIndex>(index);
  c10::cuda::set_device(device);
  at::globalContext().lazyInitDevice(at::kCUDA);
  return std::make_unique<CudaGpu>(device);
}

void run_on_gpu(const KernelJob& job) {
  std::visit(
      [](const auto& held) { items::launch(held, c10::cuda::getCurrentCUDAStream().stream()); },
      job);
}

}  // namespace drover::train

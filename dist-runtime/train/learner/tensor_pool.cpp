#include "dist-runtime/train/learner/tensor_pool.hpp"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <malloc.h>
#include <sys/mman.h>

#include <map>
#include <mutex>
#include <utility>

namespace drover::train {
namespace {

class TensorPool final : public c10::Allocator {
 public:
  /// Never destroyed, since tensors may outlive main().
  static TensorPool& instance() {
    static auto* const pool = new TensorPool();
    return *pool;
  }

  at::DataPtr allocate(size_t bytes) override {
    void* block = bytes < least_bytes ? c10::alloc_cpu(bytes) : take(bytes);
    return {block, block, release, at::Device(at::kCPU)};
  }

  at::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void unmap_idle() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [size, block] : std::exchange(idle_, {})) {
      munmap(block, size);
      sizes_.erase(block);
    }
  }

 private:
  static constexpr size_t least_bytes = 128 << 10;

  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    auto fitting = idle_.lower_bound(bytes);
    if (fitting != idle_.end() && fitting->first <= 2 * bytes)
      return idle_.extract(fitting).mapped();
    // A block that is a little too small has been outgrown.
    if (fitting != idle_.begin() && 2 * std::prev(fitting)->first > bytes) {
      --fitting;
      munmap(fitting->second, fitting->first);
      sizes_.erase(idle_.extract(fitting).mapped());
    }
    const size_t size = bytes + bytes / 4;  // What is never touched costs nothing.
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    madvise(block, size, MADV_HUGEPAGE);
    sizes_[block] = size;
    return block;
  }

  static void release(void* block) {
    TensorPool& pool = instance();
    const std::scoped_lock lock(pool.mutex_);
    const auto pooled = pool.sizes_.find(block);
    if (pooled == pool.sizes_.end()) return c10::free_cpu(block);
    pool.idle_.emplace(pooled->second, block);
  }

  std::mutex mutex_;
  std::map<void*, size_t> sizes_;
  std::multimap<size_t, void*> idle_;
};

}  // namespace

void release_idle_tensors() {
  TensorPool::instance().unmap_idle();
  malloc_trim(0);
}

void pool_large_tensors() {
  c10::SetCPUAllocator(&TensorPool::instance(), 1);
}

}  // namespace drover::train

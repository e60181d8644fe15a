#pragma once

namespace drover::train {

/// Makes LibTorch keep the memory of large tensors on the CPU for the next ones, in huge pages.
/// Every step frees many megabytes and takes about as many, and the kernel would charge a fault for
/// each page of them. Telling malloc to keep them instead fragments its heap to twice the size.
void pool_large_tensors();
/// Returns what the pool and the heap hold unused to the kernel.
void release_idle_tensors();

}  // namespace drover::train
